"""Pronunciations, in Persian letters, of text that contains digits or Latin words."""

import re
from itertools import islice, product

from fa_eg2.text.letters import has_persian
from fa_eg2.text.numbers import list_verbalizations
from fa_eg2.text.transliteration import transliterate

_LATIN = re.compile("([A-Za-zÀ-ÖØ-öø-ɏ](?:['’.-]?[A-Za-zÀ-ÖØ-öø-ɏ0-9])*)")
_TAG = re.compile(r"[<\[{][A-Za-z_ ]+[>\]}]")
_MAX_PRONUNCIATIONS = 24
_MAX_NAME_WORDS = 3


def list_pronunciations(text: str) -> list[str]:
    """Return the usual pronunciations of a word or short phrase, most probable first.

    Text without digits or Latin letters has one pronunciation: itself. Other characters are kept.
    """
    variants = (
        variant
        for parts in product(*_split_alternatives(text))
        for variant in list_verbalizations("".join(parts))
    )
    return list(islice(variants, _MAX_PRONUNCIATIONS))


def transliterate_latin_words(text: str) -> str:
    """Replace each Latin word of a Persian transcript with its most probable pronunciation.

    Text with a tag such as `<unk>` or `[noise]`, or a sentence in another language, is returned unchanged.
    """
    if _TAG.search(text) or (len(text.split()) > _MAX_NAME_WORDS and not has_persian(text)):
        return text
    return "".join(variants[0] for variants in _split_alternatives(text))


def _split_alternatives(text: str) -> list[list[str]]:
    """Split `text` at Latin words, and return the alternative pronunciations of each part."""
    parts = enumerate(_LATIN.split(text))
    return [(transliterate(part) if index % 2 else []) or [part] for index, part in parts]
