from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2 import InputError
from fa_eg2.decoding.biasing.hotwords import Hotwords
from tests.helpers import make_posteriors


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("ژاكلين", "ژاکلین"),
        ("Jacqueline = ژاکلین", "Jacqueline"),
        ("ژاکلین = Jacqueline", "Jacqueline"),
        ("Jacqueline = جکلین، ژاکلین", "Jacqueline"),
        ('"Jacqueline"\t"ژاکلین"', "Jacqueline"),
        ("مریم\tژاکلین", "ژاکلین"),
        ("Jack Lin = ژاک لین", "Jack Lin"),
    ],
)
def test_a_hotword_outscores_a_near_tie_and_has_its_written_form(decoder, entry, expected):
    posteriors = make_posteriors("او به ", {"ج": 0.8, "ژ": 0.2}, "اکلین رفت")
    assert decoder.decode_text([posteriors], Hotwords([entry])) == f"او به {expected} رفت"
    assert decoder.decode_text([posteriors]) == "او به جاکلین رفت"


def test_a_hotword_can_be_several_words(decoder):
    assert (
        decoder.decode_text([make_posteriors("او به نیو یورک رفت")], Hotwords(["New York = نیو یورک"]))
        == "او به New York رفت"
    )


def test_a_partial_hotword_match_is_not_replaced(decoder):
    assert (
        decoder.decode_text([make_posteriors("او به نیو یورش رفت")], Hotwords(["نیو یورک"]))
        == "او به نیو یورش رفت"
    )


def test_invalid_hotwords_are_refused(decoder):
    with pytest.raises(InputError, match="needs its sound in Persian letters"):
        Hotwords(["Москва"])
    with pytest.raises(InputError, match="the limit is"):
        Hotwords(["کتاب"] * 10_001)
    with pytest.raises(InputError, match="need the language model"):
        replace(decoder, name="words", lm=None).create_stream(Hotwords(["کتاب"]))


@pytest.mark.parametrize(
    ("entry", "spoken", "expected"),
    [
        ("امریکا", "به آمریکا رفت", "به امریکا رفت"),
        ("طهران", "به تهران رفت", "به طهران رفت"),
        ("هیئت مدیره", "هییت مدیره آمد", "هیئت مدیره آمد"),
        ("صد", "سد بزرگ", "سد بزرگ"),
        ("Python", "زبان پایتون", "زبان Python"),
        ("Man", "من رفتم", "من رفتم"),
    ],
)
def test_a_hotword_spelling_replaces_only_the_same_word(recognizer, entry, spoken, expected):
    assert recognizer.decoder.decode_text([make_posteriors(spoken + " ")], Hotwords([entry])) == expected


def test_a_short_hotword_does_not_split_a_frequent_phrase(recognizer):
    posteriors = make_posteriors({"ه": 0.5, "پ": 0.5}, "وش مصنوعی ")
    assert recognizer.decoder.decode_text([posteriors], Hotwords(["push = پوش"])) == "هوش مصنوعی"


@given(
    st.lists(
        st.sampled_from(["من ", "به ", "خانه ", "ژاک ", {"ب": 0.6, "پ": 0.4}, "ار "]), min_size=1, max_size=8
    )
)
def test_an_incomplete_phrase_match_changes_nothing(decoder, parts):
    posteriors = [make_posteriors(*parts)]
    wide_decoder = decoder.with_config(beam=500, beam_margin=40, word_head_weight=0)
    hotwords = Hotwords(["پار سال گذشته", "من به خانه برگشتم", "ژاک شیراک"])
    assert wide_decoder.decode_text(posteriors, hotwords) == wide_decoder.decode_text(posteriors)
