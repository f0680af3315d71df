"""Rewriting standard Persian as it is spoken in Tehran, to make up for scarce colloquial text."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cache

from fa_eg2.text.letters import ZWNJ, fold

_WORDS = dict(
    pair.split(":")
    for pair in (
        "یک:یه آن:اون او:اون آنها:اونا اینها:اینا آنجا:اونجا دیگر:دیگه اگر:اگه مگر:مگه همان:همون "
        "چه:چی برایم:برام برایت:برات برایش:براش کدام:کدوم خانه:خونه تمام:تموم آرام:آروم دارد:داره "
        "دارید:دارین دارند:دارن ندارد:نداره ندارید:ندارین ندارند:ندارن کند:کنه باشد:باشه نباشد:نباشه "
        "شود:بشه شوم:بشم شوی:بشی شویم:بشیم شوید:بشین شوند:بشن دهد:بده دهم:بدم دهی:بدی دهیم:بدیم "
        "دهید:بدین دهند:بدن نان:نون جوان:جوون مهمان:مهمون خیابان:خیابون دانه:دونه کوچک:کوچیک "
        "را:رو یکهو:یهو "
        "باید:باید آسان:آسون گران:گرون باران:بارون آسمان:آسمون دندان:دندون نشان:نشون بیاید:بیاد بیایم:بیام"
    ).split()
)
_STEMS = dict(
    pair.split(":")
    for pair in (
        "رو:ر شو:ش گوی:گ ده:د خواه:خوا توان:تون دان:دون خوان:خون مان:مون آی:ا گذار:ذار آور:ار "
        "نشین:شین رسان:رسون توانست:تونست دانست:دونست خواند:خوند ماند:موند آمد:ومد"
    ).split()
)
STYLES = (0, 1, 2)
_CLITICS = {"است": "ه", "را": "و", "هم": "م"}
_PERSONS = {"یم": "یم", "ید": "ین", "ند": "ن", "م": "م", "ی": "ی", "د": "ه"}
_PREFIXED = re.compile(f"((?:بر|در)?ن?می{ZWNJ}|ب|ن)(.+)")
_PAST = ("کرد", "شد", "داد", "زد", "آمد", "بود")  # these end like a present tense
_ENDINGS = [
    (re.compile(pattern), spoken)
    for pattern, spoken in [
        ("^(ن?)آمد", r"\1اومد"),
        ("های([متش])(ان)$", r"ها\1ون"),
        ("های([متش])$", r"ها\1"),
        ("(?<=..)([شتب]|(?<=[^زرلسا])م)ان$", r"\1ون"),
        (f"(?<=[دت])ه{ZWNJ}ا(م|یم)$", r"\1"),
        (f"(?<=[دت])ه{ZWNJ}اند$", "ن"),
        ("(?<=[هی]ست)ند$", "ن"),
        ("(?<=[هی]ست)ید$", "ین"),
    ]
]


class ColloquialRewriter:
    """Applies a rule only if its result is among the `attested` words, given as folded keys."""

    def __init__(self, attested: Container[str]) -> None:
        self._attested = attested
        self.rewrite_word = cache(self._rewrite_word)

    def rewrite_sentence(self, words: Sequence[str], styles: Iterable[int]) -> list[str]:
        """Rewrite each word in its style: 0 is written, 1 is spoken, and 2 also attaches clitics to their
        hosts.
        """
        spoken: list[str] = []
        for word, style in zip(words, styles, strict=False):
            previous = spoken[-1] if spoken else "ه"
            clitic = _CLITICS.get(word, "") if style == 2 or (style == 1 and word == "است") else ""
            if clitic and previous[-1] not in "اوه" and fold(previous + clitic) in self._attested:
                spoken[-1] += clitic
            elif not (clitic == "ه" and previous.endswith(("ده", "ته"))):  # the perfect tense drops است
                spoken.append(self.rewrite_word(word) if style else word)
        return spoken

    def _rewrite_word(self, word: str) -> str:
        if listed := _WORDS.get(word.replace(ZWNJ, "")):
            return listed
        candidates = [
            *self._generate_verb_forms("", word),
            *(pattern.sub(spoken, word) for pattern, spoken in _ENDINGS),
        ]
        if prefixed := _PREFIXED.fullmatch(word):
            candidates = [*self._generate_verb_forms(*prefixed.groups()), *candidates]
        return next(
            (
                candidate
                for candidate in candidates
                if candidate != word and fold(candidate) in self._attested
            ),
            word,
        )

    def _generate_verb_forms(self, prefix: str, verb: str) -> Iterator[str]:
        for person, ending in _PERSONS.items():
            stem = verb.removesuffix(person)
            if stem == verb or len(stem) < 2 or fold(f"می{stem}م") not in self._attested:
                continue
            if person == "د" and (not prefix or verb in _PAST):
                continue
            spoken = _STEMS.get(stem, stem) if prefix else stem
            is_fused = spoken != stem and spoken[0] in "او"
            ending = "د" if person == "د" and spoken.endswith("ا") else ending
            yield (prefix.removesuffix(ZWNJ) if is_fused else prefix) + spoken + ending
