"""The Persian names of numbers and months."""

import re

from fa_eg2.text.letters import ZWNJ

NAMES = {
    **dict(enumerate("صفر یک دو سه چهار پنج شش هفت هشت نه".split())),
    **dict(enumerate("ده یازده دوازده سیزده چهارده پانزده شانزده هفده هجده نوزده".split(), 10)),
    **dict(zip(range(20, 100, 10), "بیست سی چهل پنجاه شصت هفتاد هشتاد نود".split(), strict=True)),
    **dict(zip(range(100, 600, 100), "صد دویست سیصد چهارصد پانصد".split(), strict=True)),
    **dict(zip(range(600, 1000, 100), "ششصد هفتصد هشتصد نهصد".split(), strict=True)),
}
COLLOQUIAL_NAMES = {
    **{4: "چار", 6: "شیش", 14: "چارده", 15: "پونزده", 16: "شونزده", 17: "هیفده", 18: "هیجده"},
    **{40: "چل", 400: "چارصد", 500: "پونصد", 600: "شیشصد"},
}
SCALES = {10**9: "میلیارد", 10**6: "میلیون", 1000: "هزار"}
VALUES = {name: value for value, name in NAMES.items()}
SCALE_VALUES = {name: scale for scale, name in SCALES.items()}
DECIMAL_PLACES = {"دهم": 1, "صدم": 2, "هزارم": 3}
AND, POINT, HALF, QUARTER = "و", "ممیز", "نیم", "ربع"
TIMES = "تا"  # the counter word, as in «سه تا هفت» for 777; also "to" in a range
SOLAR_MONTHS = "فروردین اردیبهشت خرداد تیر مرداد شهریور مهر آبان آذر دی بهمن اسفند".split()
GREGORIAN_MONTHS = "ژانویه فوریه مارس آوریل مه ژوئن ژوئیه اوت سپتامبر اکتبر نوامبر دسامبر".split()

_COLLOQUIAL = {NAMES[value]: name for value, name in COLLOQUIAL_NAMES.items()}
_LEADING_ONE = re.compile(f"^یک(?= (?:{'|'.join(SCALES.values())}))")


def spell_integer(number: int) -> str:
    """The formal words for a non-negative integer."""
    if number in NAMES:
        return NAMES[number]
    if scale := next((scale for scale in SCALES if number >= scale), 0):
        count, remainder = divmod(number, scale)
        head = SCALES[scale] if count * scale == 1000 else f"{spell_integer(count)} {SCALES[scale]}"
    else:
        remainder = number % (100 if number > 100 else 10)
        head = NAMES[number - remainder]
    return f"{head} و {spell_integer(remainder)}" if remainder else head


def to_ordinal(words: str) -> str:
    """Turn a number's words into its ordinal: «بیست و سه» becomes «بیست و سوم»."""
    return re.sub("سی$", f"سی{ZWNJ}ا", re.sub("سه$", "سو", words)) + "م"


def to_colloquial(words: str) -> str:
    """A number's formal words in colloquial pronunciation: «پانصد و چهل» becomes «پونصد و چل»."""
    return " ".join(_COLLOQUIAL.get(word, word) for word in _LEADING_ONE.sub("یه", words).split())


def spell_each_digit(digits: str) -> str:
    """The name of each digit in turn, as a code is read out."""
    return " ".join(NAMES[int(digit)] for digit in digits)
