import re
from fractions import Fraction

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from fa_eg2 import to_digits
from fa_eg2.data.corpora.spoken_numbers import generate_number_sentences
from fa_eg2.text.numbers import list_verbalizations, normalize_numbers, spell_digits, spell_integer
from fa_eg2.text.numbers.names import NAMES, SCALES, to_colloquial


def parse_table(table):
    return [line.strip().split(" = ") for line in table.strip().splitlines()]


SPELLED = """
    1403 = هزار و چهارصد و سه
    2001000 = دو میلیون و هزار
    ۱۲٬۰۰۰ = دوازده هزار
    ۱۲۰،۰۰۰ = صد و بیست هزار
    1.500.000 = یک میلیون و پانصد هزار
    ۲۵/۰۰۰ ریال = بیست و پنج هزار ریال
    ۲/۵ = دو ممیز پنج
    ۰۵/۰ = صفر ممیز صفر پنج
    2,5 درصد = دو ممیز پنج درصد
    ٪۲٫۵ = دو ممیز پنج درصد
    -۵ درجه = منفی پنج درجه
    ۱۴۰۲/۵/۳ = سوم مرداد هزار و چهارصد و دو
    1/01/1390 = اول فروردین هزار و سیصد و نود
    2020-03-21 = بیست و یکم مارس دو هزار و بیست
    ۱۰:۳۰ = ده و سی دقیقه
    ۱۰:۳۰ دقیقه = ده و سی دقیقه
    8:00-9:00 = هشت تا نه
    ۱۰–۱۵ = ده تا پانزده
    ۱۳۹۸/۹۹ = هزار و سیصد و نود و هشت تا نود و نه
    ۱،۲،۳ = یک دو سه
    ۱۰۰،۲۰۰،۳۰۰ = صد دویست سیصد
    ۳ام = سوم
    ۳۰مین = سی‌امین
    091 = صفر نه یک
    ۰۹۱۲ ۱۲۳ ۴۵۰۶ = صفر نهصد و دوازده صد و بیست و سه چهل و پنج صفر شش
"""
CONVERTED = """
    سی و دو صندلی = ۳۲ صندلی
    شش صد و ده = ۶۱۰
    پونصد و شیش = ۵۰۶
    هفتاد‌و‌شش‌ساله = ۷۶ ساله
    هزاروچهارصدو دو = ۱۴۰۲
    بيست و يك = ۲۱
    هشت‌تا سیب = ۸ تا سیب
    صد پنجاه تومن = ۱۵۰ تومن
    سال دو هزار = سال ۲۰۰۰
    دو هزار نفر = ۲ هزار نفر
    پنجاه هزار و پانصد = ۵۰ هزار و ۵۰۰
    یه میلیارد و نیم = ۱٫۵ میلیارد
    یک‌ونیم میلیون = ۱٫۵ میلیون
    دو میلیون ونیم = ۲٫۵ میلیون
    دو سینه = ۲ سینه
    سه و نیم کیلو = ۳٫۵ کیلو
    سی و یک و هفت دهم درصد = ۳۱٫۷ درصد
    صفر ممیز صفر پنج = ۰٫۰۵
    بیست و نه و سی و یک = ۲۹ و ۳۱
    دو هزار و سه هزار = ۲ هزار و ۳ هزار
    از ده تا بیست = از ۱۰ تا ۲۰
    یک درصد = ۱ درصد
    نه اردیبهشت = ۹ اردیبهشت
    یک مهر = ۱ مهر
    بعد از نه ماه = بعد از ۹ ماه
    سی دی ماه = ۳۰ دی ماه
    ساعت یک و ربع = ساعت ۱ و ربع
    ساعت پنج یه جلسه دارم = ساعت ۵ یه جلسه دارم
    صفر بیست و یک هشتاد و هشت هفتاد و هفت شصت و شش پنجاه = ۰۲۱۸۸۷۷۶۶۵۰
    صفر نه صد و سی و پنج صد و ده بیست صفر یک = ۰۹۳۵۱۱۰۲۰۰۱
    صفر نهصد و سی و پنج صد و ده بیست صفر یک = ۰۹۳۵۱۱۰۲۰۰۱
    رمزش هفت یک دو چهار است = رمزش ۷۱۲۴ است
    بین پانصد هزار و یک میلیون تومان = بین ۵۰۰ هزار و ۱ میلیون تومان
    بین هشتصد هزار و یک و نیم میلیون = بین ۸۰۰ هزار و ۱٫۵ میلیون
    بین نهصد میلیون و دو میلیارد = بین ۹۰۰ میلیون و ۲ میلیارد
    بین دو و سه میلیون = بین ۲ و ۳ میلیون
    بین بیست و پنج هزار تا سی هزار = بین ۲۵ هزار تا ۳۰ هزار
    دو تا سه میلیون و نیم = ۲ تا ۳٫۵ میلیون
    دو و نیم تا سه میلیون = ۲٫۵ تا ۳ میلیون
    پونصد تا هزار تومن = ۵۰۰ تا ۱۰۰۰ تومن
    از دو و نیم تا چهار باز است = از دو و نیم تا ۴ باز است
    دو هزار و پانصد میلیارد = ۲۵۰۰ میلیارد
    دو هزار و سه میلیارد = ۲ هزار و ۳ میلیارد
    دویست پنجاه هزار تومن = ۲۵۰ هزار تومن
    هر سال سی و پنج میلیون نفر = هر سال ۳۵ میلیون نفر
    سال هزار و سیصد و نود و هشت و نود و نه = سال ۱۳۹۸ و ۹۹
    سال هزار و چهارصد و دو تیم ملی = سال ۱۴۰۲ تیم ملی
    سه ممیز یک چهار = ۳٫۱۴
    صفر نهصد و دوازده سه تا هفت بیست و یک سی و دو = ۰۹۱۲۷۷۷۲۱۳۲
    صفر نهصد و دوازده سه‌تا صفر دوتا هشت چهل = ۰۹۱۲۰۰۰۸۸۴۰
    صفحه سه تا هفت = صفحه ۳ تا ۷
    «بیست و سه»،  (چهل)؟ = «۲۳»،  (۴۰)؟
"""
UNCHANGED = """
    ده پانزده نفر | یکی دو روز | بیست، سی تا | سیصد چهارصد هزار | هزار دو هزار تومن | پنجاه پنجاه | یک دو سه
    چند ده هزار | صدها هزار نفر | نیم میلیون | بیست و چند سال | صد و خرده‌ای | سی واندی | ۵ هزار و دویست
    بیست و سوم مهر | صد و بیستمین | سی ام مهر | دو سوم | یک دهم | سه ربع | دو و سه چهارم | بیست و پنج صدم
    هفتاد و | هفتاد و ... | بیست و پنجه | سال نود دو بار | ساعت بیست و پنج دقیقه | دو و نیم میام
    سه شنبه | بیست و یک شنبه | چهار راه | سیزده به در | سی و سه پل | هزار و یک شب | چهل ستون | دو دل بود
    صد در صد | صد رحمت | صفر تا صد | هر دو آمدند | دو و میدانی | دو صد متر | یک تیر و دو نشان | هزار بار
    یک کتاب | یک ساعت | هر ساعت یک بار | نه بیست و نه سی | نه پول نه ساعت | سه و نه بیشتر | از ده تا شهر
    تا نه تنها او | نه گرم است | صد و سینه | یک مهر قرمز | نه مهم نیست
    هفت تیر | هر دو نفر | صد سال به این سال‌ها
    بی بی سی | ویتامین سی | یک دی وی دی | ده ما سرد است | صفر نهصد و دوازده سه تا صفر
    پونصد هزار یه میلیون | پانصد یک میلیون تومان | پانصد هزار دو میلیارد | دو میلیون و پونصد سه میلیون
    هزار و دویست میلیون | هزار و دویست هزار و سیصد | دو هزار و پانصد و سه هزار | بین هفتصد و یک میلیون تومان
    سال هزار و چهارصد پنج میلیون نفر | سال هزار و چهارصد و پنج میلیارد تومان | سال نود و هشت هزار نفر
    سال نود و هشت صد هزار تومان | سال دو هزار و بیست میلیون نفر | سال هزار و چهارصد و پنج نفر
    ساعت هشت صد نفر آمدند | بین ساعت دو و نیم و سه | سه ممیز بیست پنج | دو ممیز پنج سه میلیون
    سال هزار و چهارصد بیست و پنج مدرسه ساختند | سال دو هزار ده کارخانه بسته شد
    تو کارتم پونصد ششصد هست | صفر نهصد و دوازده سه تا هفت بیست و یک | رمزش یک دو سه تا هفت
    صفر نهصد و دوازده، سه تا هفت، بیست و یک، سی و دو | دو تا هشت هفتاد و هفت شصت و شش
"""


@pytest.mark.parametrize(("text", "expected"), parse_table(SPELLED))
def test_digits_are_spelled_out(text, expected):
    assert spell_digits(text).split() == expected.split()


@given(st.text("0123۰۱۹٠ .,/:-٫،٪⁄ام", max_size=20))
def test_verbalizations_contain_no_digits(text):
    verbalizations = list_verbalizations(text)
    assert verbalizations[0].split() == spell_digits(text).split()
    assert not re.search(r"\d", " ".join(verbalizations))


@pytest.mark.parametrize(
    ("text", "variant"),
    [("۱۵۰۰", "هزار و پونصد"), ("۹:۱۵", "نه و ربع"), ("۲٫۵ میلیون", "دو میلیون و نیم"), ("۳/۴", "سه چهارم")],
)
def test_verbalizations_include_colloquial_forms(text, variant):
    assert variant in list_verbalizations(text)


@pytest.mark.parametrize(("spoken", "written"), parse_table(CONVERTED))
def test_numbers_are_converted_to_newspaper_style(spoken, written):
    assert to_digits(spoken) == written
    assert to_digits(written) == written


@pytest.mark.parametrize("spoken", [*map(str.strip, re.split("[|\n]", UNCHANGED.strip())), "هفتاد و\nشش"])
def test_ambiguous_numbers_stay_words(spoken):
    assert to_digits(spoken) == spoken


def test_shared_cases(shared_directory):
    rows = [
        line.split("\t")
        for line in (shared_directory / "cases/numbers.tsv").read_text("utf-8").splitlines()[1:]
    ]
    assert [to_digits(spoken) for spoken, _ in rows] == [written for _, written in rows]


def parse_written_value(written):
    """Reads «۳ میلیارد و ۲۰۰ میلیون» and «۲ هزار و ۵ میلیارد» without the product's parser."""
    scales, terms = {name: scale for scale, name in SCALES.items()}, []
    for word in written.split():
        if scale := scales.get(word):
            terms = [*(t for t in terms if t >= scale), scale * sum(t for t in terms if t < scale)]
        elif word != "و":
            terms.append(Fraction(word.replace("٫", ".")))
    return sum(terms)


def omit_conjunctions(words):
    """Omit each «و» that is optional: not before a digit, nor among the thousands of billions."""
    billions = re.match("(.*هزار.*میلیارد)?", words)[0]
    digit_names = "|".join(NAMES[digit] for digit in range(10))
    return billions + re.sub(rf"(صد|هزار|میلیون) و (?!({digit_names})\b)", r"\1 ", words[len(billions) :])


VARIANTS = [
    str,
    to_colloquial,
    lambda words: re.sub("(چهار|شش|هفت|هشت|نه|سی)صد", r"\1 صد", words),
    lambda words: re.sub(r"\bصد\b", "یکصد", re.sub("^هزار", "یک هزار", words)),
    lambda words: words.replace(" و ", "و "),
    lambda words: words.replace(" ", "\u200c"),
    omit_conjunctions,
]
amounts = st.builds(lambda n, zeros: n * 10**zeros, st.integers(1, 10**7), st.sampled_from([0, 0, 2, 3, 6]))


@given(amounts.filter(lambda number: number not in (1, 1000)), st.sampled_from(VARIANTS))
def test_amounts_round_trip_in_each_variant(number, variant):
    spoken = f"{variant(spell_integer(number))} تومان"
    assert parse_written_value(to_digits(spoken).removesuffix(" تومان")) == number
    assert normalize_numbers(spoken) == normalize_numbers(f"{number:,} تومان")


round_amounts = st.builds(
    lambda significand, exponent: significand * 10**exponent,
    st.integers(1, 30) | st.integers(1, 2100),
    st.sampled_from([0, 0, 2, 3, 5, 6, 8]),
)


def is_one_amount(words):
    """Whether the words are one amount in its standard wording, apart from any «و» or a split hundred."""
    values = {name: str(value) for value, name in NAMES.items()}
    names = re.sub(r"\b(\w+) صد\b", join_hundred, words).replace(" و ", " ").split()
    written = " ".join(values.get(name, name) for name in names)
    number = int(parse_written_value(re.sub(r"(^|میلیون |میلیارد )هزار", r"\g<1>1 هزار", written)))
    return spell_integer(number).replace(" و ", " ").split() in (names, names[names[:2] == ["یک", "هزار"] :])


def join_hundred(match):
    counts = {name: value for value, name in NAMES.items() if 0 < value < 10} | {"سی": 3}
    return NAMES[100 * counts[match[1]]] if match[1] in counts else match[0]


@settings(max_examples=500)
@given(
    round_amounts, round_amounts, st.sampled_from([" ", " و ", " تا "]), st.sampled_from([str, to_colloquial])
)
def test_two_adjacent_amounts_never_become_a_third_value(first, second, connector, variant):
    assume(connector == " تا " or not is_one_amount(spell_integer(first) + connector + spell_integer(second)))
    assume(connector != " " or second != 1000)  # a lone «هزار» is the scale of the number before it
    first_words, second_words = variant(spell_integer(first)), variant(spell_integer(second))
    spoken = f"{first_words}{connector}{second_words} تومان"

    def is_valid_rendering(text, words, number):
        return text == words or (
            text[0].isdecimal()
            and not re.search(f"\\b({'|'.join(NAMES.values())})\\b", text)
            and parse_written_value(text) == number
        )

    converted = to_digits(spoken).removesuffix(" تومان")
    splits = [
        (converted[: match.start()], converted[match.end() :]) for match in re.finditer(connector, converted)
    ]
    assert any(
        is_valid_rendering(left, first_words, first) and is_valid_rendering(right, second_words, second)
        for left, right in splits
    )


@given(st.integers(1, 999), st.integers(1, 9), st.sampled_from(["درصد", "میلیون"]), st.data())
def test_a_decimal_round_trips_or_stays_words(integer, tenths, unit, data):
    written = f"{integer}٫{tenths} {unit}"
    spoken = data.draw(st.sampled_from(list_verbalizations(written)))
    converted = to_digits(spoken)
    assert converted == spoken or parse_written_value(converted.removesuffix(" درصد")) == parse_written_value(
        written.removesuffix(" درصد")
    )


@given(st.integers(0, 10**9 - 1), st.data())
def test_a_phone_number_round_trips_or_stays_words(number, data):
    digits = f"09{number:09}"
    spoken = data.draw(st.sampled_from(list_verbalizations(digits)))
    assert to_digits(spoken) in (spoken, digits.translate(str.maketrans("0123456789", "۰۱۲۳۴۵۶۷۸۹")))


@given(
    st.lists(st.sampled_from("یک دو نه بیست صد هزار صفر و نیم ممیز دهم یه چند ساعت کتاب ، . \n".split(" ")))
)
def test_other_words_and_punctuation_are_unchanged(words):
    def find_other_words(text):
        return re.findall("کتاب|ساعت|چند|[،.\n]", text)

    assert find_other_words(to_digits(" ".join(words))) == find_other_words(" ".join(words))


@pytest.mark.parametrize(
    "spoken", ["هزار و " * 5000, "یک و " * 5000 + "یک", "صفر " * 5000], ids=["thousands", "ones", "zeros"]
)
def test_an_overlong_run_stays_words(spoken):
    assert to_digits(spoken) == spoken


def test_synthetic_sentences_are_seeded_and_varied():
    sentences = [" ".join(words) for words in generate_number_sentences(300)]
    assert sentences == [" ".join(words) for words in generate_number_sentences(300)]
    assert len(set(sentences)) > 290
    assert all(word in " ".join(sentences) for word in ("پونصد", "پانصد", "تومن", "ربع", "صفر نهصد"))
