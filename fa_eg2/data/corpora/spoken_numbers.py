"""Template-generated sentences with spoken numbers, which are rare in written text."""

import random
import re
from collections.abc import Callable, Iterator

from fa_eg2.text.normalize import split_words
from fa_eg2.text.numbers import list_verbalizations, spell_integer
from fa_eg2.text.numbers.names import GREGORIAN_MONTHS, SOLAR_MONTHS, to_colloquial, to_ordinal

# In a template, {name} stands for a number of that kind, and (a|b) for one of its options.
_FORMAL_TEMPLATES = """
(او|پدرم|این نویسنده|مادربزرگش|استاد) در سال {year} (به دنیا آمد|درگذشت|ازدواج کرد|به تهران رفت|بازنشسته شد)
این (ساختمان|مدرسه|پل|کارخانه|بیمارستان) در سال {year} (ساخته|افتتاح|بازسازی|تعطیل) شد
از سال {year} (تا کنون|تا امروز|به بعد) در (این شهر|دانشگاه|همین اداره) (کار|تدریس|زندگی) می‌کند
(بودجه‌ی|آمار|گزارش|نتایج کنکور) سال {year} (منتشر|اعلام|بررسی) شد
(در|تا|از) (بهار|تابستان|پاییز|زمستان|اوایل|اواخر|پایان سال) {year} (ادامه داشت|آغاز شد|تغییری نکرد)
(قیمت|بهای|هزینه‌ی) (آن|هر متر|این کالا|بلیت|هر گرم طلا|سکه) به {price} (رسید|افزایش یافت|کاهش یافت)
مبلغ {price} (به حساب شما واریز|از حساب شما کسر|پرداخت|دریافت|به این طرح اختصاص داده) شد
(حقوق|درآمد|اجاره‌ی|قسط) ماهانه‌ی (او|کارگران|آنها) (حدود|کمتر از|بیش از|نزدیک به) {price} است
(دولت|بانک|شهرداری|این شرکت) {price} (وام می‌دهد|هزینه کرده است|بدهی دارد|سود کرد)
(جلسه|کلاس|مراسم|مسابقه|برنامه|نمایش) (امروز|فردا|هر روز|امشب) ساعت {time} (آغاز|برگزار|تمام) می‌شود
(قطار|اتوبوس|پرواز) (مشهد|تبریز|شیراز|بعدی) ساعت {time} (حرکت می‌کند|می‌رسد|به مقصد رسید)
(اداره|کتابخانه|فروشگاه|درمانگاه) از ساعت {time} تا {time} (باز|تعطیل) است
(حادثه|زلزله|آتش‌سوزی) (حدود|رأس|حوالی) ساعت {time} (صبح|بامداد|شب|بعد از ظهر) رخ داد
(امروز|فردا) (شنبه|یکشنبه|دوشنبه|سه‌شنبه|چهارشنبه|پنجشنبه|جمعه) {date} است
(مهلت ثبت نام|نمایشگاه|این قرارداد|تعطیلات) تا {date} (ادامه دارد|تمدید شد|برقرار است)
(انتخابات|آزمون|همایش|دادگاه) (روز|در|در تاریخ) {date} برگزار (شد|می‌شود|خواهد شد)
(او|وی|این بازیکن) متولد {date} (است|در اصفهان است|بود)
(یک مرد|یک زن|این بیمار|راننده‌ی) {age} ساله (نجات یافت|به بیمارستان منتقل شد|اهل کرمان است)
(او|پدرش|این هنرمند) در (سن|) {age} سالگی (درگذشت|ازدواج کرد|کارش را آغاز کرد|مهاجرت کرد)
(نرخ تورم|نرخ بیکاری|سود بانکی|میزان مشارکت|رشد اقتصادی) به {percent} (رسید|رسیده است|می‌رسد)
(قیمت‌ها|صادرات|بارندگی|مصرف آب|دستمزدها) نسبت به سال (گذشته|قبل) {percent} (افزایش|کاهش) (یافت|داشته است)
(حدود|بیش از|تنها|نزدیک به) {percent} (مردم|دانشجویان|جمعیت|خانواده‌ها) (موافق بودند|در شهرها زندگی می‌کنند)
(لطفا|برای اطلاعات بیشتر|در صورت نیاز) با شماره‌ی {phone} تماس بگیرید
شماره‌ی (تلفن|همراه|تماس) (من|ما|دفتر|ایشان) {phone} است
(بیش از|حدود|دست کم|در مجموع) {count} نفر (شرکت کردند|حضور داشتند|ثبت نام کرده‌اند|زخمی شدند)
این (شهر|روستا|منطقه) {count} (نفر جمعیت|واحد مسکونی|هکتار زمین) دارد
(فاصله‌ی آن تا شهر|طول این مسیر|ارتفاع آن) {count} (متر|کیلومتر) است
(لطفا|) (صفحه‌ی|ماده‌ی|بند|شماره‌ی) {small} را (ببینید|بخوانید|باز کنید)
دمای هوا (امروز|فردا|در تهران) به {age} درجه (می‌رسد|رسید)
(این کار|سفر|دوره|درمان) {age} (روز|ماه|دقیقه|ساعت|هفته) طول (کشید|می‌کشد)
""".strip().splitlines()
_COLLOQUIAL = """
(دوستم|داداشم|خواهرم|بابام|دخترم) سال {year} (به دنیا اومد|رفت دانشگاه|خونه خرید|عروسی کرد)
(ما|ما هم) از سال {year} (اینجاییم|تو این محله زندگی می‌کنیم|همدیگه رو می‌شناسیم)
(فکر کنم|یادمه|آره|همون) سال {year} بود (که اومدیم تهران|که دیدمش|دیگه|که درسم تموم شد)
من متولد {year} هستم
ماشینش مدل {year} (بود|هست)
(اینو|این گوشی رو|کفشا رو|ماشینو|بلیطو) {price} (خریدم|گرفتم|فروختم|می‌ده|حساب کرد)
(قیمتش|کرایه‌ش|اجاره‌ش|همه‌ش|جمعش|پولش) (شد|می‌شه|شده) {price}
(می‌تونی|می‌شه|لطفا|بی‌زحمت) {price} (برام بریزی|بهم قرض بدی|بزنی به کارتم|واریز کنی)
(ماهی|روزی|کیلویی|متری|نفری|شبی|دونه‌ای) {price} (می‌گیره|می‌دیم|درمیاد|می‌شه|خرج داره)
(من|دیروز|الان|تا حالا) {price} (ریختم به حسابت|خرج کردم|بهش دادم|بدهکارم|بیشتر ندارم)
(دلار|طلا|گوشت|مرغ|برنج) (شده|رسیده به|الان) {price}
(فردا|امشب|امروز|شنبه|پس‌فردا|جمعه) ساعت {time} (میام|می‌بینمت|زنگ می‌زنم|راه می‌افتیم|جلسه داریم|اونجام)
(ما|همه‌مون|امروز) (تا|از|حدود|حدودای) ساعت {time} (سر کاریم|منتظر بودیم|خونه نیستیم|بیدار بودیم)
(الان|ببین|وای|تازه) ساعت {time} (شده|بود|شد)
(قرارمون|کلاسم|پروازم|نوبت دکترم) (ساعت|افتاد ساعت|باشه ساعت) {time} (صبح|شب|عصر|بعد از ظهر|)
ساعت {time} (بیا دنبالم|بیدارم کن|رسیدم خونه|خوبه|بهم زنگ بزن)
(تولدم|عروسیشون|امتحانم|مهلتش|چکش|سفرمون) {date} (بود|هست|می‌شه)
(قراره|می‌خوایم|باید) {date} (بریم شمال|برگردیم|اسباب‌کشی کنیم|تحویلش بدیم)
(تا|از) {date} (مرخصی دارم|وقت داریم|نیستم|شروع می‌شه)
(من|الان|اون موقع) {age} (سالمه|سالم بود|سال دارم)
(بابام|مامانم|پسرش|دوستم|خواهرش) {age} (سالشه|سالش بود|سالش شده)
{age} (ساله|سال|روزه|ماهه) (که اینجام|که ندیدمش|که کار می‌کنم|که منتظریم)
{age} (دقیقه|روز|ثانیه|سال) (دیگه می‌رسم|پیش بود|طول کشید|بیشتر نمونده|صبر کن)
(بهم|الان|روش|همه‌ی جنسا) {percent} تخفیف (داد|داره|خورده|می‌دن)
(شارژم|باتریش|سودش|احتمالش) {percent} (مونده|بود|بیشتر نیست|شده)
(حقوقا|قیمتا|اجاره‌ها) {percent} (رفته بالا|زیاد شده|اومده پایین|گرون شده)
(شماره‌م|شماره‌ش|شماره‌ی من|شماره‌ی خونه) (اینه|هست|) {phone}
(یادداشت کن|بنویس|زنگ بزن به|این شماره رو بگیر) {phone}
(حدود|تقریبا|فقط|یه چیزی حدود) {small} (نفر اومده بودن|تا مونده|تا سفارش دادیم|تا پیام داشتم|کیلومتر راهه)
(پلاک|واحد|اتاق|کوچه‌ی|خط|صفحه‌ی) {small} (بود|هستیم|رو پیدا کن|رو بیار)
(خونه‌ش|مغازه‌ش|زمینش) {small} (متره|متر بود|متر می‌شه)
(وزنم|وزنش|بارمون) {age} کیلو (شده|بود|می‌شه)
""".strip().splitlines()
_FORMAL_PROBABILITY = 0.4
_COLLOQUIAL_NAME_PROBABILITY = 0.6  # even in conversation, «چهل» is about as usual as «چل»


def generate_number_sentences(count: int, seed: int = 0) -> Iterator[list[str]]:
    """Yield `count` sentences with years, prices, times, dates, ages, percentages and phone numbers.

    The same `seed` gives the same sentences, which may repeat.
    """
    rng = random.Random(seed)
    for _ in range(count):
        yield _generate_sentence(rng, formal=rng.random() < _FORMAL_PROBABILITY)


def _generate_sentence(rng: random.Random, *, formal: bool) -> list[str]:
    def fill_slot(slot: re.Match[str]) -> str:
        phrase = _GENERATORS[slot[1]](rng, formal)
        return phrase if formal or rng.random() > _COLLOQUIAL_NAME_PROBABILITY else to_colloquial(phrase)

    template = rng.choice(_FORMAL_TEMPLATES if formal else _COLLOQUIAL)
    template = re.sub(r"\((.*?)\)", lambda choices: rng.choice(choices[1].split("|")), template)
    return split_words(re.sub(r"\{(\w+)\}", fill_slot, template))


def _generate_year(rng: random.Random, formal: bool) -> str:
    year = rng.randint(*rng.choice([(1300, 1399), (1350, 1410), (1390, 1410), (1900, 2030)]))
    if not formal and 1320 <= year < 1400 and rng.random() < 0.5:
        year %= 100
    return spell_integer(year)


def _generate_price(rng: random.Random, formal: bool) -> str:
    lead = rng.choice([rng.randint(1, 9), rng.randint(1, 99), 5 * rng.randint(2, 199)])
    scale = rng.choices(["هزار", "میلیون", "میلیارد"], [5, 4, 1])[0]
    phrase = f"{spell_integer(lead)} {scale}".removeprefix("یک " if scale == "هزار" else "")
    if lead < 100 and rng.random() < 0.5:
        lower_scale = (
            {"میلیون": "هزار", "میلیارد": "میلیون"}.get(scale, "") if formal or rng.random() < 0.5 else ""
        )
        remainder = f"{spell_integer(50 * rng.randint(1, 19))} {lower_scale}"
        phrase += " و نیم" if scale != "هزار" and rng.random() < 0.25 else f" و {remainder}"
    elif not formal and rng.random() < 0.25:
        phrase = spell_integer(lead)  # the scale is understood
    currencies = ["تومان", "ریال", "دلار", "یورو"] if formal else ["تومن", "تومان", "دلار", ""]
    return f"{phrase} {rng.choices(currencies, [12, 2, 2, 1])[0]}"


def _generate_time(rng: random.Random, formal: bool) -> str:
    hour = spell_integer(rng.randint(1, 23 if formal and rng.random() < 0.4 else 12))
    minutes = spell_integer(rng.choice([5 * rng.randint(1, 11), rng.randint(1, 59)]))
    variants = [hour, f"{hour} و نیم", f"{hour} و ربع", f"{hour} و {minutes} دقیقه", f"{hour} و {minutes}"]
    return rng.choices(
        [*variants, f"یه ربع به {hour}"], [4, 3, 1, 4, 0, 0] if formal else [4, 4, 2, 2, 1, 1]
    )[0]


def _generate_date(rng: random.Random, formal: bool) -> str:
    day, solar = spell_integer(rng.randint(1, 31)), rng.random() < 0.85
    if rng.random() < 0.65:
        day = "اول" if day == "یک" else to_ordinal(day)
    phrase = f"{day} {rng.choice(SOLAR_MONTHS if solar else GREGORIAN_MONTHS)}"
    if solar and rng.random() < 0.2:
        phrase += " ماه"
    if rng.random() < (0.5 if formal else 0.15):
        phrase += f" {spell_integer(rng.randint(1340, 1410) if solar else rng.randint(1940, 2030))}"
    return phrase


def _generate_percentage(rng: random.Random, formal: bool) -> str:
    if rng.random() < (0.3 if formal else 0.1):
        return rng.choice(list_verbalizations(f"{rng.randint(1, 60)}.{rng.randint(1, 9)}%"))
    return f"{spell_integer(rng.choice([rng.randint(1, 99), 5 * rng.randint(1, 19)]))} درصد"


def _generate_phone_number(rng: random.Random, formal: bool) -> str:
    prefix = rng.choice("0912 0912 0919 0910 0911 0913 0915 0917 0935 0936 0939 0901 0921 0218 0212".split())
    variants = list_verbalizations(f"{prefix}{rng.randrange(10**7):07}")
    return variants[0] if rng.random() < 0.7 else rng.choice(variants)


_GENERATORS: dict[str, Callable[[random.Random, bool], str]] = {
    "year": _generate_year,
    "price": _generate_price,
    "time": _generate_time,
    "date": _generate_date,
    "percent": _generate_percentage,
    "phone": _generate_phone_number,
    "age": lambda rng, _: spell_integer(rng.randint(2, rng.choice([45, 95]))),
    "small": lambda rng, _: spell_integer(rng.randint(2, rng.choice([99, 400, 999]))),
    "count": lambda rng, _: spell_integer(rng.randint(2, 999) * rng.choice([1, 10, 100, 1000])),
}
