"""Deciding from the surrounding words whether number words are meant as a number.

Many have another meaning («نه» no, «ده» village, «یک» a, «سی» the letter C, «دو» running), or stand in a
name or an idiom. The word lists here are in the spelling of `normalize_word`: without ZWNJ, and with ا for آ.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

from fa_eg2.text.numbers.grammar import Amount, Tokens, find_binary_splits, has_detached_digit, merge_hundreds
from fa_eg2.text.numbers.names import (
    AND,
    COLLOQUIAL_NAMES,
    GREGORIAN_MONTHS,
    HALF,
    SCALES,
    SOLAR_MONTHS,
    VALUES,
)
from fa_eg2.text.numbers.runs import ONE, NumberRun, normalize_word

WORDS_BEFORE, WORDS_AFTER = 4, 8  # the size of the context window


def _compile_prefix_pattern(choices: str) -> re.Pattern[str]:
    """A pattern for a text that starts with one of these words, with or without a suffix.

    The choices are separated by spaces, so `_` stands for a space inside one.
    """
    words = "|".join(choices.split()).replace("_", " ")
    return re.compile(f"({words})(ه|ی|ای|یی|ا?[متش]|[متش][او]ن|و|س|ست)?( |$)")


_PERCENT = _compile_prefix_pattern("درصد در_صد")
_MEASURES = _compile_prefix_pattern(
    "درصد در_صد تومان تومن ریال دلار یورو پوند درهم لیر نفر ساله سالگی ماهه روزه ساعته دقیقه ثانیه "
    "متر سانت سانتی سانتیمتر میلیمتر کیلومتر مایل اینچ هکتار کیلو کیلوگرم لیتر درجه برابر گیگ مگ عدد"
)
_PERIODS = _compile_prefix_pattern("سال ماه هفته روز شب ساعت قرن دهه")
_COUNT_NOUNS = _compile_prefix_pattern(
    "تا الی بار دفعه مرتبه تن دانه دونه جلد دستگاه واحد قطعه طبقه صفحه امتیاز نمره گل رای قدم کلمه سوال "
    "کتاب کشور شهر استان تیم عضو بچه فرزند مسافر سرباز کارگر دانشجو بازیکن قسمت جلسه سکه گرم افغانی"
)
_DAY_PARTS = _compile_prefix_pattern("صبح ظهر بعدازظهر بعد_از_ظهر عصر شب بامداد نصف_شب")
_MONTH = f"({normalize_word('|'.join([*SOLAR_MONTHS, *GREGORIAN_MONTHS]))}|جولای|اگوست)"
_MONTHS = re.compile(f"{_MONTH}(ماه)?( |$)")
_FULL_DATE = re.compile(f"{_MONTH} ?(ماه|سال|امسال|هزار|دو هزار)")
_LABELS = _compile_prefix_pattern(
    "شماره صفحه پلاک ماده بند فصل اتاق طبقه واحد خط کانال شبکه منطقه کلاس ردیف نمره عدد سال دهه"
)
_CODE_LABELS = _compile_prefix_pattern("شماره تلفن موبایل همراه تماس کد کدملی رمز پلاک حساب کارت داخلی")
_FUNCTION_WORDS = re.compile(r"(و|را|رو|از|به|با|در|که|هم|یا|است|بود|هست|شد|بر|برای)( |$)|\W|$")
_DURATION_QUANTIFIERS = {"هر", "این", "ان", "اون", "چند", "نیم", ONE, *VALUES}  # before «ساعت»

# Words that make an idiom, a name or a compound of the number before them.
_IDIOMS = {
    number: _compile_prefix_pattern(f"{words} گانه طرفه جانبه گوش ضلعی وجهی بعدی قلو پایه چرخه لا")
    for number, words in {
        # Before another word, these months may be an arrow, a seal, an avalanche or fog.
        "یک": r"دی_وی (تیر|مهر|بهمن|مه)_(?!(تا|از|در|است|بود)\b)\w+",
        "دو": "دل رو باره چندان دستی زبانه رگه جین قطبی پهلو زانو راهی نقطه تار به_هم به_شک "
        "و_میدانی میدانی ماراتن سرعت استقامت امدادی با_مانع نشان اتشه دوزه برره",
        "یک و دو": "نکن کرد میکن کن",
        "سه": "تار راه سوت تیغ نقطه کنج پیچ شاخه",
        "چهار": "راه چوب زانو دیواری پا پایان دست_و_پا چشمی نعل شانه محال باغ خانه قل فصل گاه ستون میخ سو",
        "پنج": "وارونه دری تن_ال",
        "شش": "دانگ دنگ و_بش لول",
        "هفت": "سین تیر خان خوان خط اسمان پشت جد قلم پیکر تپه حوض "
        "سنگ رنگ اقلیم کوتوله دریا کفن شهر_عشق پادشاه",
        "هشت": "پا بهشت",
        "ده": "فرمان",
        "دوازده": "امام",
        "سیزده": "بدر به_در",
        "چهارده": "معصوم",
        "بیست": "سوالی سیوالی",
        "شصت": "پا دست",
        "چهل": "ستون چراغ تکه تیکه گیس",
        "صد": "درصد در_صد سال_سیاه سال_به_این",
        "دو صد": "متر گفته چندان",
        "سی": "دی",
        "سی و سه": "پل",
        "صد هزار": "مرتبه_شکر بار_شکر",
    }.items()
}
# The same for the words before a number, which each of these ends with.
_IDIOM_PREFIXES = re.compile(
    " (در صد|صفر تا صد|(دو)?دو ?تا چهار|شب چهارده|(ویتامین|هپاتیت|بی|پی|ای|دی|ام) سی|خل و چهل|سرطان شش"
    "|(مسابقه|مسابقات|کفش|قهرمان|پیست|ورزش|رشته)ی? دو)$"
)
_BETWEEN, _RANGE_WORDS = frozenset({"بین", "مابین", "میان"}), frozenset({"تا", "الی"})
_NUMBER_NAMES = (*VALUES, *COLLOQUIAL_NAMES.values())
_RANGE_BOUNDS = frozenset({*_NUMBER_NAMES, "هزار"})
_RANGE_TOKEN = "|".join([*_NUMBER_NAMES, ONE, AND, HALF, r"\d+"])
_RANGE_END = re.compile(f"(تا|الی)( ساعت)?( ({_RANGE_TOKEN}))+( |$)")
_AMOUNT_PREPOSITIONS = ("حدود", "حدودا", "مدت", "طی", "از", "در", "تا", "به", "با", "هر")
_DETERMINERS = ("هر", "این", "ان", "اون", "همین", "ما", "شما")  # «هر دو» is "both"


@dataclass(frozen=True)
class Context:
    """The normalized words on either side of a run."""

    before: tuple[str, ...]
    after: str

    @classmethod
    def from_run(cls, words: Sequence[str], run: NumberRun) -> Self:
        before = map(normalize_word, words[max(run.start - WORDS_BEFORE, 0) : run.start])
        after = map(normalize_word, words[run.end : run.end + WORDS_AFTER])
        return cls(("", "", *before), " ".join([run.unit, *after]).strip(" "))

    @property
    def is_clock(self) -> bool:
        """Whether the number tells the time of day."""
        second, last = self.before[-2:]
        if last == "ساعت":
            return second not in _DURATION_QUANTIFIERS and not self.after.startswith("بار")
        return (second, last) in (("ربع", "به"), ("دقیقه", "به"))

    @property
    def is_year(self) -> bool:
        """Whether «سال» or a month stands before the number."""
        return self.before[-1] == "سال" or bool(_MONTHS.match(self.before[-1]))

    @property
    def has_day_part(self) -> bool:
        """Whether a word such as «صبح» follows."""
        return bool(_DAY_PARTS.match(self.after))

    @property
    def has_unit(self) -> bool:
        """Whether something that is measured or counted follows."""
        return any(units.match(self.after) for units in (_MEASURES, _PERIODS, _COUNT_NOUNS))

    def is_code(self, digits: str) -> bool:
        """Whether several numbers in a row are a code, and not counting or an approximation."""
        if self.before[-1] == "تا" or _MEASURES.match(self.after):
            return False
        if digits[0] == "0" or (len(digits) == 10 and digits[0] == "9"):
            return len(digits) >= 3 and not "0123456789".startswith(digits)
        return len(digits) >= 4 and any(map(_CODE_LABELS.match, self.before))

    def is_number(self, tokens: Tokens) -> bool:
        """Whether `tokens`, which parse as amounts, are meant as numbers and not as homographs or idioms."""
        text = " ".join(tokens)
        if self._is_idiom(text):
            return False
        if tokens[0] == "نه" and "نه" in (*self.before, *self.after.split()[:4]):  # "neither ... nor"
            return self.is_clock
        if text == "هزار و یک" or (tokens[-1] == ONE and len(tokens) > 1):
            return self.has_unit and not self.after.startswith("شب")
        # In «سه و نه بیشتر», the last word stands alone just as it does in «نه بیشتر».
        is_isolated = len(tokens) == 1 or (
            len(tokens) > 2 and tokens[-2] == AND and VALUES.get(tokens[-3], 20) < 20
        )
        return not is_isolated or self._is_isolated_number(tokens[-1])

    def is_ambiguous(self, tokens: Tokens, amounts: Sequence[Amount]) -> bool:
        """Whether `tokens` may have another value than `amounts`, which they parse as."""
        is_final_year = not self.after and self.is_year and _is_plausible_year(amounts[0]) and len(tokens) > 2
        if (has_detached_digit(tokens) and not is_final_year) or self._may_be_time(tokens, amounts):
            return True
        if len(amounts) == 1:
            return self._may_be_two_amounts(tokens, amounts[0])
        # In «سال دو هزار و بیست میلیون نفر», the end of the year is unclear.
        return self.is_year and amounts[-1].value >= 10**6

    def _is_idiom(self, text: str) -> bool:
        if _IDIOM_PREFIXES.search(" ".join([*self.before, text])) and not _MEASURES.match(self.after):
            return True
        idioms = _IDIOMS.get(text)
        is_listed = bool(idioms and idioms.match(self.after)) and not _FULL_DATE.match(self.after)
        return is_listed or self.after.startswith("شنبه")  # «بیست و یک شنبه» may end in a weekday

    def _may_be_time(self, tokens: Tokens, amounts: Sequence[Amount]) -> bool:
        """Whether «دو و نیم» may be 2:30 and not 2.5, or «ساعت بیست و پنج دقیقه» 20:05 and not 25."""
        if self.before[-1] == "ساعت" and tokens[0] == "بیست" and len(tokens) == 3:
            return self.after.startswith("دقیقه") and VALUES.get(tokens[2], 10) < 10
        if HALF not in tokens or not any(amount.decimals and amount.value < 25 for amount in amounts):
            return False
        if range_end := _RANGE_END.match(self.after):  # the unit of a range follows its second number
            context = replace(self, after=self.after[range_end.end() :])
            has_unit = context.has_unit or context.after.startswith(tuple(SCALES.values()))
        else:
            context, has_unit = self, self.has_unit or amounts[-1].value >= 1000
        return self.is_clock or context.has_day_part or not has_unit

    def _may_be_two_amounts(self, tokens: Tokens, amount: Amount) -> bool:
        """Whether the context suggests a boundary inside `tokens`, which also parse as one `amount`."""
        has_scale = tokens[-1] in SCALES.values() or amount.value >= 10**6
        if self.is_year and self.before[-2] != "هر":
            # «سال هزار و چهارصد و پنج نفر» may be the year 1400 and five people.
            # 1400 and 2000 are often named, so what follows them without «و» may count any noun.
            may_be_counted, suffix = self.has_unit, merge_hundreds(tokens)[-2:]
            if amount.value // 100 in (14, 20):
                may_be_counted, suffix = not _FUNCTION_WORDS.match(self.after), merge_hundreds(tokens)
            lacks_conjunction = any(AND not in pair and pair[1] in VALUES for pair in pairwise(suffix))
            if has_scale or _MEASURES.match(self.after) or (may_be_counted and lacks_conjunction):
                return any(_is_plausible_year(first) for first, _ in find_binary_splits(tokens))
        if self.is_clock and amount.value > 24:  # «ساعت هشت صد نفر آمدند»
            return any(first.value <= 24 for first, _ in find_binary_splits(tokens))
        if _BETWEEN.intersection(self.before[-2:]) and not _RANGE_WORDS.intersection(self.after.split()[:2]):
            # «بین پانصد و یک میلیون» is a range whose first scale is elided.
            return any(first.value < second.value > 1000 for first, second in find_binary_splits(tokens))
        return False

    def _is_isolated_number(self, name: str) -> bool:
        """The more often a name means something else, the more evidence it needs."""
        last, after = self.before[-1], self.after
        ends_clause = bool(_FUNCTION_WORDS.match(after))
        is_labelled = bool(_LABELS.match(last))
        opens_range = after.startswith(("تا ", "الی ")) and after.split()[1] in _RANGE_BOUNDS
        closes_range = last in _RANGE_WORDS and self.before[-2] in _RANGE_BOUNDS
        if name == "هزار":
            return opens_range or closes_range
        if self.is_clock or _PERCENT.match(after) or _MONTHS.match(after):
            return True
        match name:
            case "صفر":
                return bool(_MEASURES.match(after))
            case "یک":
                return opens_range or (is_labelled and ends_clause)
            case "نه":
                is_counted = bool(_MEASURES.match(after)) or (last in _AMOUNT_PREPOSITIONS and self.has_unit)
                return opens_range or (is_labelled and ends_clause) or is_counted
            case "ده" if last == "از" and after.startswith("تا "):  # "from the village to ..."
                return opens_range
            case "ده" | "سی" | "صد":
                is_whole_text = not any(self.before) and not after
                return self.has_unit or self.has_day_part or is_labelled or is_whole_text or closes_range
            case _ if last in _DETERMINERS and VALUES.get(name, 10) < 10:
                return bool(_MEASURES.match(after) or _PERIODS.match(after)) and not after.startswith("نفر")
        return True


def _is_plausible_year(amount: Amount) -> bool:
    """Whether it can be a solar, lunar or Gregorian year, in full or abbreviated."""
    return 30 <= amount.value < 100 or 300 < amount.value < 420 or 1000 < amount.value < 2100
