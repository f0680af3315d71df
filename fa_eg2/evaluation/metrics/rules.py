"""The named scoring rules: how each normalises text, and what it counts. Importing this loads no runtime."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

from fa_eg2.text.numbers import normalize_numbers


class _TranslationTable(dict[int, str]):
    """A `str.translate` table that computes each entry on first use."""

    def __init__(self, map_character: Callable[[str], str]) -> None:
        self._map_character = map_character

    def __missing__(self, code: int) -> str:
        self[code] = self._map_character(chr(code))
        return self[code]


class Normaliser:
    """Turns a text into the words that are scored: NFKC, and then `map_character` on each character."""

    def __init__(self, map_character: Callable[[str], str]) -> None:
        self._table = _TranslationTable(map_character)

    def __call__(self, text: str) -> str:
        """The words that are scored, with one space between them."""
        return " ".join(self.split_words(text))

    def split_words(self, text: str) -> list[str]:
        return unicodedata.normalize("NFKC", text).translate(self._table).split()

    def tokenize(self, text: str) -> list[tuple[int, str, list[str]]]:
        """For each piece of `text.split()` that has words: its index, its text, and its scored words.

        A piece that is only punctuation is added to the text of its neighbour.
        """
        tokens: list[tuple[int, str, list[str]]] = []
        pieces, token_start = text.split(), 0
        for index, piece in enumerate(pieces):
            if words := self.split_words(piece):
                tokens.append((index, " ".join(pieces[token_start : index + 1]), words))
            elif tokens:
                tokens[-1] = tokens[-1][0], f"{tokens[-1][1]} {piece}", tokens[-1][2]
            token_start = index + 1 if tokens else 0
        return tokens

    def split_written_words(self, text: str) -> list[str]:
        """Return each word of `split_words` in its original spelling."""
        return [part for _, token, words in self.tokenize(text) for part in self._split_token(token, words)]

    def _split_token(self, token: str, words: list[str]) -> list[str]:
        if len(words) == 1:
            return [token]
        parts = [""]
        for is_separator, chars in groupby(token, lambda char: self._table[ord(char)] == " "):
            parts += [""] * (not is_separator and bool(self.split_words(parts[-1])))
            parts[-1] += "".join(chars)
        return parts if list(map(self, parts)) == words else words  # a ligature can hold several words


class _NumberNormaliser(Normaliser):
    """Gives each number one wording first, so that digits and their words become the same words."""

    def split_words(self, text: str) -> list[str]:
        return FOLDED.split_words(normalize_numbers(text))

    def split_written_words(self, text: str) -> list[str]:
        return FOLDED.split_written_words(normalize_numbers(text))


@dataclass(frozen=True)
class Measure:
    """One error rate. A plain one is an ordinary edit distance; the other kind forgives spacing."""

    key: str
    label: str
    normalise: Normaliser
    by_letter: bool = False
    plain: bool = True


def _invert_variants(variants: dict[str, str]) -> dict[str, str]:
    """Map each variant to its letter, given each letter's variants."""
    return {variant: letter for letter, group in variants.items() for variant in group}


_FOLDS = _invert_variants({"ی": "يىئ", "ک": "ك", "ه": "ةۀ", "ا": "أإآٱ", "و": "ؤ", "": "ـ"})
_PESTE_FOLDS = _invert_variants({"ی": "يىےۍ", "ک": "ك", "ه": "ةۀە", "ا": "أإٱ", "و": "ؤ", "": "ـ"})
_PESTE_MARKS = {*range(0x610, 0x61B), *range(0x64B, 0x660), 0x670, *range(0x6D6, 0x6EE)}


def _fold_character(char: str) -> str:
    """FA-EG2's form: letters folded, ZWNJ and marks deleted, punctuation as spaces."""
    category = unicodedata.category(char)
    if category in ("Mn", "Cf"):
        return ""
    if category == "Nd":
        return str(int(char))
    return _FOLDS.get(char, char.lower() if char.isalpha() else " ")


def _map_peste_character(char: str) -> str:
    """PESTE's `fa-v1`: ZWNJ is a space, and `آ`, `ئ` and Latin capitals are kept."""
    category = unicodedata.category(char)
    if ord(char) in _PESTE_MARKS:
        return ""
    if category.startswith(("P", "S", "Z", "Cf", "Cc")):
        return " "
    if "٠" <= char <= "٩" or "۰" <= char <= "۹":
        return str(int(char))
    return _PESTE_FOLDS.get(char, char)


FOLDED, PESTE = Normaliser(_fold_character), Normaliser(_map_peste_character)

WER = Measure("wer", "WER", FOLDED, plain=False)
STRICT_WER = Measure("strict_wer", "strict WER", FOLDED)
CER = Measure("cer", "CER", FOLDED, by_letter=True)
DEFAULT_MEASURES = (WER, STRICT_WER, CER)

RULES = {
    "wer": (WER,),
    "strict": (STRICT_WER,),
    "cer": (CER,),
    "peste": (
        Measure("peste_wer", "PESTE WER", PESTE),
        Measure("peste_cer", "PESTE CER", PESTE, by_letter=True),
    ),
    "numbers": (Measure("numbers_wer", "numbers WER", _NumberNormaliser(_fold_character), plain=False),),
}
