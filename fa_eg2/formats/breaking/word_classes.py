"""Closed classes of Persian words, formal and colloquial, in the spelling of `normalize_token`."""

import re

from fa_eg2.text.numbers.names import COLLOQUIAL_NAMES, GREGORIAN_MONTHS, SCALES, SOLAR_MONTHS, VALUES
from fa_eg2.text.numbers.runs import normalize_word


def normalize_token(text: str) -> str:
    """The lookup key of a word: its folded spelling, without punctuation."""
    return re.sub(r"\W", "", normalize_word(text))


def _parse_words(text: str) -> frozenset[str]:
    """Parse entries that are separated by whitespace. `_` stands for a space inside an entry."""
    return frozenset(" ".join(map(normalize_token, entry.split("_"))) for entry in text.split())


PREPOSITIONS = _parse_words(
    """از به با در بر برای بی بدون تا جز به‌جز درباره درباره‌ی توسط نزد مانند همانند مثل همچون طی علیه
    ضمن طبق توی روی واسه برا بین میان درون بابت پیرامون علی‌رغم برخلاف براساس به‌عنوان به‌خاطر به‌دلیل
    به‌جای به‌ویژه"""
)
# Nouns that act as prepositions when an ezafe follows them, often after a preposition: «در کنار».
RELATIONAL_NOUNS = _parse_words(
    """کنار زیر بالای پشت داخل سوی سمت مقابل برابر عنوان خاطر دلیل وسیله جای طریق دنبال مورد تحت قابل
    دارای اثر"""
)
# Words that form a unit with the following preposition: «پس از», «نسبت به».
PREPOSITION_HEADS = _parse_words(
    """پس_از پیش_از قبل_از بعد_از بیش_از بیشتر_از کمتر_از غیر_از خارج_از یکی_از یک_از کدام_از بسیاری_از
    برخی_از بعضی_از خیلی_از بخشی_از تعدادی_از ناشی_از اعم_از استفاده_از نقل_از پر_از نسبت_به راجع_به
    مربوط_به متعلق_به توجه_به اشاره_به نزدیک_به بنا_به رو_به منجر_به موسوم_به معروف_به مشغول_به قادر_به
    علاوه_بر بنا_بر مبنی_بر مبتنی_بر بالغ_بر همراه_با برابر_با همزمان_با رابطه_با مقایسه_با ارتباط_با
    مطابق_با واقع_در
    حاکی_از عبارت_از ربع_به دقیقه_به"""
)
COORDINATORS = _parse_words("و یا")
SUBORDINATORS = _parse_words(
    """که اما ولی اگر اگه چون زیرا بلکه وقتی گرچه اگرچه هرچند چنانچه یعنی آیا مگر مگه لذا بنابراین سپس
    وگرنه چراکه"""
)
# The first words of conjunctions that end in «که».
CONJUNCTION_HEADS = _parse_words(
    """چرا وقتی حالی صورتی زمانی هنگامی طوری همان‌طور همان‌طوری همین‌طور آنجا آنجایی این آن چون همین
    موقعی چنان"""
)
DETERMINERS = _parse_words(
    """این آن اون همین همان همون هر هیچ یک یه چند چندین چنین چنان کدام کدوم چه همه تمام تمامی برخی بعضی
    سایر اکثر اغلب بسیار خیلی حدود حتی فقط نوعی ده‌ها صدها هزاران نیم نه"""
)
INTENSIFIERS = _parse_words("بسیار خیلی کاملا نسبتا")
TITLES = _parse_words(
    """آقا آقای خانم خانوم دکتر مهندس استاد سید شیخ حاج حاجی امام حضرت آیت‌الله حجت‌الاسلام سردار شهید
    میرزا ملا بن"""
)
PREFIXES = _parse_words("می نمی غیر")
OBJECT_MARKERS = _parse_words("را رو")
ENCLITICS = OBJECT_MARKERS | _parse_words(
    "هم نیز ها های هایی تر ترین ای ی ام اش اند ایم اید مان تان شان است هست نیست هستند هستم هستیم جان"
)
PRONOUNS = _parse_words(
    "من تو او وی ما شما آنها آنان ایشان اونا اونها آن خود خویش خودش خودم خودت خودشان خودمان یکدیگر همدیگر"
)
ADVERBS = _parse_words(
    """امروز دیروز فردا امشب دیشب امروزه اکنون تاکنون حالا الان هنوز همیشه همواره گاهی هرگز دوباره شاید
    البته همچنین معمولا حتما واقعا اصلا تقریبا قبلا بعدا فورا ظاهرا احتمالا اخیرا لطفا متاسفانه ناگهان
    بالاخره"""
)
MONTHS = _parse_words(" ".join([*SOLAR_MONTHS, *GREGORIAN_MONTHS]))
NUMBER_WORDS = _parse_words(" ".join([*VALUES, *SCALES.values(), *COLLOQUIAL_NAMES.values(), "نیم ممیز"]))

_PERSON = "(م|ی|د|ه|یم|ید|ین|ند|ن)"
_PAST_SUFFIX = f"({_PERSON}|ه(ام|ای|ایم|اید|اند|است)|)"
LIGHT_VERB = re.compile(
    f"(ن?می|ن|ب)?((کرد|شد|داد|داشت|زد|گرفت|خورد|کشید|نمود|یافت|گردید|ی?اورد|ی?امد|برد|گذاشت|ی?افتاد|ی?انداخت"
    f"|ساخت|بود){_PAST_SUFFIX}|(کن|شو|ده|دار|زن|گیر|خور|کش|نمای|یاب|گرد|ی?اور|بر|گذار|باش){_PERSON})"
    f"|(ن?می|ن|ب)(ش|د|ای){_PERSON}"
)
# Auxiliaries and modals that precede the main verb.
AUXILIARY_VERB = re.compile(f"ن?خواه{_PERSON}|ن?باید|(ن?می|ن|ب)(توان|تون|خوا|خواه){_PERSON}?")
