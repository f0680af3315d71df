"""Transliteration of Latin-script words into Persian letters.

Rules of English spelling cover most words. Persian leaves short vowels unwritten and English spelling does
not show vowel length, so a word has several candidate spellings.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from fa_eg2.text.letters import WRITTEN_CHARACTERS, normalize_letters
from fa_eg2.text.normalize import split_words

MAX_TRANSLITERATIONS = 4
_MAX_ACRONYM_LENGTH = 5

_VOWEL, _CONSONANT = "[aeiouy]", "[b-df-hj-np-tv-xz]"
_LONG = "(?=[b-df-hj-np-tvz](?:e[sdr]?|ing)$)"  # a vowel before one consonant and a silent e, as in "drive"

# A pattern and its spellings, most probable first; `-` is the empty string. The first matching rule applies.
_RULES = [
    ("^s(?=[ptkmnlq]|c[^eiy])", "اس س"),
    ("tion", "شن"),
    (f"(?<={_VOWEL})sion", "ژن"),
    ("s?sion", "شن"),
    ("ture$", "چر"),
    ("[ct]ial", "شال"),
    ("ware$", "ور"),
    ("(?<=f)y$", "ای"),
    ("(?<=...)age$", "یج ج اژ"),
    ("(?<=..)um$", "وم م"),
    ("gue$", "گ"),
    ("que$", "ک"),
    ("qu", "کو"),
    ("t?ch(?=[rln])|ck|q", "ک"),
    ("tch", "چ"),
    ("ch", "چ ک ش"),
    ("sh", "ش"),
    ("kh", "خ"),
    ("zh", "ژ"),
    ("gh", "ق گ"),
    ("ph", "ف"),
    ("th", "ت د س"),
    ("^wr", "ر"),
    ("^kn", "ن"),
    ("wh", "و"),
    ("cc(?=[eiy])|xc(?=[eiy])", "کس"),
    ("s?c(?=[eiy])", "س"),
    ("cc?", "ک"),
    ("dg|g(?=e[sr]?$|y$)", "ج"),
    ("g(?=[eiy])", "گ ج"),
    ("^x", "ز"),
    (f"(?<={_VOWEL})s(?={_VOWEL})", "س ز"),
    ("(?<=[bdglmnrvwe])s$", "ز س"),
    ("^(?:ai|ay|ei)", "ای"),
    ("^(?:au|aw)", "او آ"),
    (f"^a{_LONG}", "ای ا"),
    ("^a", "ا آ"),
    ("^(?:ee|ea)", "ای"),
    ("^eu", "یو"),
    ("^e", "ا ای"),
    (f"^i(?={_CONSONANT}{_VOWEL})", "آی ای"),
    ("^i", "ای"),
    ("^ou", "او آو"),
    (f"^o(?={_CONSONANT}{_CONSONANT})", "آ او ا"),
    ("^o+", "او ا"),
    (f"^u(?={_CONSONANT}{_VOWEL})", "یو او"),
    ("^u", "آ او"),
    (f"^y|y(?={_VOWEL})", "ی"),
    ("igh", "ای"),
    (f"ay(?={_VOWEL})", "ی ای"),
    ("a[iy]", "ی ای"),
    ("a[uw]", "ا و"),
    ("aa|a$|a(?=ll|r[^aeiouyr]|r$)", "ا"),
    (f"a{_LONG}|a(?=tion)", "ی ا"),
    ("a(?=ck|st$|sh|[nx][dk]?$)", "- ا"),
    ("a", "ا - ی"),
    ("ea", "ی -"),
    ("e[eiy]|ie$", "ی"),
    ("e[uw]", "یو و"),
    ("e(?=o)", "ی"),
    (f"(?<={_VOWEL}{_CONSONANT})e$|(?<={_CONSONANT}{_CONSONANT})e$", "- ه"),
    ("e$", "ی"),
    (f"e(?={_CONSONANT}{_CONSONANT}|{_CONSONANT}$)", "-"),
    ("e", "- ی"),
    ("ie", "ی ای"),
    (f"[iy]{_LONG}", "ای ی"),
    (f"i(?=r{_CONSONANT}|r$)", "- ی"),
    (f"y(?={_CONSONANT})", "ای ی"),
    (f"i(?={_CONSONANT}r?{_VOWEL})", "ی ای"),
    ("i", "ی -"),
    ("o[oa]|oe$|o$|ow$|ow(?=s$)", "و"),
    ("o[iy]", "وی"),
    ("o[uw]", "و او ا"),
    (f"o{_LONG}", "و -"),
    (f"o(?=[nr]$|r{_CONSONANT})", "و -"),
    (f"o(?={_CONSONANT}$|{_CONSONANT}{_CONSONANT})", "ا و -"),
    ("o", "و - ا"),
    ("ue$|u$", "و یو"),
    (f"u(?=r{_CONSONANT}|r$)", "- و"),
    (f"u(?={_CONSONANT}$|{_CONSONANT}{_CONSONANT})", "ا و -"),
    ("u", "و یو"),
    ("x", "کس"),
    *(
        (f"{latin}+", persian)
        for latin, persian in zip("bdfghjklmnprstvwyz", "بدفگهجکلمنپرستوویز", strict=True)
    ),
]
_RULE = re.compile("|".join(f"({pattern})" for pattern, _ in _RULES))
_SPELLINGS = [[option.strip("-") for option in spellings.split()] for _, spellings in _RULES]


def _parse_table(text: str) -> dict[str, list[str]]:
    entries = (entry.strip().split(" ", 1) for entry in re.split("[,\n]", text) if entry.strip())
    return {name: spellings.split("/") for name, spellings in entries}


_LETTER_NAMES = _parse_table("""
    a ای, b بی, c سی, d دی, e ای, f اف, g جی, h اچ, i آی, j جی, k کی, l ال, m ام, n ان, o او, p پی, q کیو
    r آر, s اس, t تی, u یو, v وی, w دبلیو, x ایکس/اکس, y وای, z زد/زی, + پلاس, # شارپ, & اند, @ ات
""")
_DIGITS = _parse_table("0 زیرو, 1 وان, 2 تو, 3 تری, 4 فور, 5 فایو, 6 سیکس, 7 سون, 8 ایت, 9 ناین, 10 تن")
# Common names and words that the rules get wrong.
_IRREGULAR = _parse_table("""
    adobe ادوبی/ادوب, android اندروید, app اپ, apple اپل, asus ایسوس, audi آئودی, bluetooth بلوتوث
    browser بروزر/براوزر, business بیزینس/بیزنس, cache کش, chat چت, chrome کروم, claude کلاد/کلود
    cloud کلاد/کلود, code کد, computer کامپیوتر, data دیتا, database دیتابیس, design دیزاین, django جنگو
    download دانلود, eitaa ایتا, email ایمیل, engine انجین, facebook فیسبوک, firefox فایرفاکس
    gemini جمینای/جمنای
    github گیت هاب, gitlab گیت لب, gmail جیمیل, huawei هواوی/هوآوی, hyundai هیوندای, ios آی او اس, ipad آیپد
    iphone آیفون, javascript جاوا اسکریپت, json جیسون, kubernetes کوبرنتیز/کوبرنتیس, laptop لپ تاپ
    learning لرنینگ, linkedin لینکدین, linux لینوکس, machine ماشین/مشین, macbook مک بوک, media مدیا
    microsoft مایکروسافت, mobile موبایل, my مای, nike نایک/نایکی, nokia نوکیا, nvidia انویدیا, of آو/آف
    office آفیس, one وان, online آنلاین, open اوپن/اپن, peugeot پژو, photoshop فتوشاپ/فوتوشاپ, power پاور
    powerpoint پاورپوینت, push پوش, python پایتون, react ری اکت, renault رنو, samsung سامسونگ, science ساینس
    service سرویس, snapp اسنپ, sql اس کیو ال/سیکوئل, the د/دی, ubuntu اوبونتو, update آپدیت, upload آپلود
    video ویدیو/ویدئو, website وب سایت, whatsapp واتس اپ/واتساپ, wifi وای فای, word ورد, wordpress وردپرس
    xbox ایکس باکس, xiaomi شیائومی, youtube یوتیوب/یوتوب
""")

_TOKEN = re.compile(
    f"[A-Za-z]+(?:-[A-Za-z]+)*|[{WRITTEN_CHARACTERS}]+|\\d+|[+#&@]|(?<!\\s)\\.(?=[A-Za-z]{{2}})|[^\\W_]"
)
_PIECE = re.compile("[A-Z]{2,}(?![a-z])|[A-Z]?[a-z]+|[A-Z]")  # Chat and GPT in ChatGPT


def transliterate(text: str) -> list[str]:
    """Return up to `MAX_TRANSLITERATIONS` Persian spellings of a word or phrase, most probable first.

    A spelling may contain spaces, as an acronym's does. Persian words are unchanged, and digits are spelt
    out. Text with letters of any other script gives an empty list.
    """
    text = re.sub("[\u0300-\u036f'’]", "", unicodedata.normalize("NFD", text))  # accents and apostrophes
    spellings = _combine_best(map(_transliterate_token, _TOKEN.findall(normalize_letters(text))), " ")
    return list(dict.fromkeys(" ".join(spelling.split()) for spelling in spellings if spelling.strip()))


@lru_cache(maxsize=10_000)
def _transliterate_token(token: str) -> list[str]:
    if known := _LETTER_NAMES.get(token.lower()) or _IRREGULAR.get(token.lower().replace("-", "")):
        return known
    if token == ".":
        return ["", "دات"]
    if token.isdecimal():
        return [" ".join(split_words(token)), *_DIGITS.get(str(int(token[:9])), [])]
    if not token.isascii():
        return [token] if token[0] in WRITTEN_CHARACTERS else []
    if len(pieces := _PIECE.findall(token)) > 1:
        return _combine_best(map(_transliterate_token, pieces), " ")
    as_letters = _combine_best((_LETTER_NAMES[letter] for letter in token.lower()), " ")
    as_word = _combine_best(_SPELLINGS[(match.lastindex or 1) - 1] for match in _RULE.finditer(token.lower()))
    if not re.search(_VOWEL, token.lower()):
        return as_letters
    if not token.isupper() or len(token) > _MAX_ACRONYM_LENGTH:
        return as_word
    # An upper-case token is pronounced as a word only if it is long enough and pronounceable: NASA, but not
    # HDMI.
    is_word = len(token) > 3 and not re.search(f"{_CONSONANT}{{3}}", token.lower())
    return (
        [as_word[0], as_letters[0], *as_word[1:]] if is_word else [*as_letters, *as_word[: len(token) == 3]]
    )


def _combine_best(choices: Iterable[Sequence[str]], separator: str = "") -> list[str]:
    """Join one option from each list in `choices`, and return the combinations with the lowest total rank."""
    best = [(0, "")]
    for options in choices:
        extended = [
            (cost + rank, text + separator + option)
            for cost, text in best
            for rank, option in enumerate(options)
        ]
        best = sorted(extended, key=lambda pair: pair[0])[:MAX_TRANSLITERATIONS]
    return [text.strip() for _, text in best]
