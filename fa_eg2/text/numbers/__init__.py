"""Conversion of numbers from digits to words and back.

`written` spells digits out. `spoken` converts words to digits in three steps: `runs` finds the runs of
number words, `grammar` and `codes` parse them, and `context` decides whether they are meant as numbers.
"""

from fa_eg2.text.numbers.names import spell_integer
from fa_eg2.text.numbers.spoken import find_numbers, normalize_numbers, to_digits
from fa_eg2.text.numbers.written import list_verbalizations, spell_digits

__all__ = [
    "find_numbers",
    "list_verbalizations",
    "normalize_numbers",
    "spell_digits",
    "spell_integer",
    "to_digits",
]
