"""Corpus statistics on phrase boundaries. `tools/build_phrase_statistics.py` creates the data file."""

import json
import lzma
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

DATA_FILE = "phrase_statistics.json.xz"


@dataclass(frozen=True)
class PhraseStatistics:
    """Words are in the spelling of `normalize_token`.

    Attributes:
        log_odds: For each frequent word, the log-odds that it starts a phrase and that it ends one.
            Adjectives rarely start one, and nouns that take an ezafe rarely end one.
        verbs: Finite verbs.
        collocations: Strongly associated word pairs, as «جمهوری اسلامی» or «آب و هوا».
    """

    log_odds: dict[str, list[float]]
    verbs: frozenset[str]
    collocations: frozenset[str]


@cache
def load_statistics() -> PhraseStatistics:
    data = json.loads(lzma.decompress((files(__package__) / DATA_FILE).read_bytes()))
    return PhraseStatistics(data["log_odds"], frozenset(data["verbs"]), frozenset(data["collocations"]))
