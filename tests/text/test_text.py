import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2.data.corpora.colloquial import ColloquialRewriter
from fa_eg2.text.letters import LETTERS, WRITTEN_CHARACTERS, ZWNJ, fold, normalize_letters, to_sounded_form
from fa_eg2.text.normalize import UNKNOWN, split_sentences, split_words
from fa_eg2.text.spelling import Speller


def with_zwnj(text):
    return text.replace("_", ZWNJ)


typed_text = st.text(WRITTEN_CHARACTERS + "  يكةۀَّٔـ.،؟12۳a\u200f", max_size=40)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("علي يك كتاب دارد", "علی یک کتاب دارد"),
        ("می روم و نمی دانم", "می_روم و نمی_دانم"),
        ("کتاب ها و کار ها", "کتاب_ها و کارها"),
        ("خانهٔ ما، خانۀ ما، خانه ی ما", "خانه_ی ما خانه_ی ما خانه_ی ما"),
        ("مُحَمَّد واقعاً خـــوب است", "محمد واقعاً خوب است"),
        ("ﻛﺘﺎﺏ", "کتاب"),
        (with_zwnj("رفته_است"), "رفته است"),
        ("گفت که ای دوست", "گفت که ای دوست"),
        ("۲۳ نفر با Python", f"بیست و سه نفر با {UNKNOWN}"),
    ],
)
def test_typed_text_becomes_spoken_words(text, expected):
    assert " ".join(split_words(text)) == with_zwnj(expected)


def test_a_decimal_point_does_not_end_a_sentence():
    assert list(split_sentences("۲.۵ متر. بله")) == [["دو", "ممیز", "پنج", "متر"], ["بله"]]


@given(typed_text)
def test_every_word_is_in_the_readers_alphabet(text):
    assert all(word == UNKNOWN or set(to_sounded_form(word)) <= set(LETTERS) for word in split_words(text))


@given(typed_text)
def test_folding_ignores_arabic_letter_variants(text):
    clean = normalize_letters(text)
    assert fold(normalize_letters(clean.replace("ی", "ي").replace("ک", "ك"))) == fold(clean)


@pytest.fixture(scope="module")
def speller():
    counts = {"می_کنم": 5, "میکنم": 9, "می_ساختم": 4, "میدان": 50, "آب": 100, "اب": 1, "کتاب": 30}
    counts |= {"نامه_ای": 20, "نام_های": 30, "رئیس": 20, "رییس": 5, "ریال": 9, "رئال": 20}
    return Speller.from_counts({with_zwnj(word): count for word, count in counts.items()})


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("میکنم", "می_کنم"),
        ("نمیساختیم", "نمی_ساختیم"),
        ("کتابهایش", "کتاب_هایش"),
        ("میدان", "میدان"),
        ("اب", "آب"),
        ("رییس", "رئیس"),
        ("ریال", "ریال"),
        ("نامه_ای", "نامه_ای"),
        ("نام_های", "نام_های"),
    ],
)
def test_one_spelling_for_each_word(speller, word, expected):
    assert speller(with_zwnj(word)) == with_zwnj(expected)


@given(st.text(LETTERS, min_size=1, max_size=12))
def test_spelling_never_changes_the_word(speller, word):
    assert fold(speller(word)) == fold(word)


def test_colloquial_forms_need_to_be_attested():
    colloquial = ColloquialRewriter({"میخواهم", "میخواد", "کتابو", "خوبه"})
    written = with_zwnj("کتاب را می_خواهد و خوب است و می_نویسد").split()
    assert (
        colloquial.rewrite_sentence(written, [2] * 9) == with_zwnj("کتابو می_خواد و خوبه و می_نویسد").split()
    )
    assert colloquial.rewrite_sentence(written, [0] * 9) == written
