import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2.text.letters import WRITTEN_CHARACTERS, fold
from fa_eg2.text.transliteration import MAX_TRANSLITERATIONS, transliterate

# None of these is in the table of irregular words.
BY_RULE = """Instagram اینستاگرام, Telegram تلگرام, Google گوگل, Windows ویندوز, Docker داکر, Twitter توییتر
    Skype اسکایپ, Spotify اسپاتیفای, Netflix نتفلیکس, Zoom زوم, Excel اکسل, Java جاوا, Amazon آمازون
    Tesla تسلا, Toyota تویوتا, server سرور, Slack اسلک, Figma فیگما, Bitcoin بیتکوین, podcast پادکست
    startup استارتاپ, filter فیلتر, PlayStation پلیاستیشن, Oracle اوراکل, Laravel لاراول, Discord دیسکورد
    drive درایو, game گیم, feedback فیدبک, marketing مارکتینگ, Digikala دیجیکالا, Aparat آپارات
    Sony سونی, Intel اینتل, Flutter فلاتر, Kotlin کاتلین, modem مودم, café کافه, notification نوتیفیکیشن"""


def make_key(spelling):
    return fold(spelling).replace(" ", "")


def test_the_rules_find_nearly_every_loanword():
    pairs = [pair.split() for pair in BY_RULE.replace("\n", ",").split(",")]
    missed = {
        latin: transliterate(latin)
        for latin, spelling in pairs
        if make_key(spelling) not in map(make_key, transliterate(latin))
    }
    assert len(missed) <= len(pairs) // 10, missed


@pytest.mark.parametrize(
    ("text", "spelling"),
    [
        ("Python", "پایتون"),
        ("WhatsApp", "واتس اپ"),
        ("iPhone 13", "آیفون سیزده"),
        ("GPS", "جی پی اس"),
        ("USB", "یو اس بی"),
        ("pdf", "پی دی اف"),
        ("NASA", "ناسا"),
        ("C++", "سی پلاس پلاس"),
        ("ChatGPT", "چت جی پی تی"),
        ("Wi-Fi", "وای فای"),
        ("Node.js", "نود جی اس"),
        ("آموزش Python", "آموزش پایتون"),
    ],
)
def test_names_acronyms_and_signs(text, spelling):
    assert transliterate(text)[0] == spelling


@pytest.mark.parametrize("text", ["Москва", "Python 中文", "", "..."])
def test_other_scripts_have_no_sound(text):
    assert transliterate(text) == []


@given(st.from_regex(r"[A-Za-z][A-Za-z0-9+#. -]{0,30}", fullmatch=True))
def test_any_latin_text_gets_a_few_sounds_in_persian_letters(text):
    spellings = transliterate(text)
    assert 1 <= len(spellings) <= MAX_TRANSLITERATIONS
    assert set("".join(spellings)) <= set(WRITTEN_CHARACTERS + " ")
