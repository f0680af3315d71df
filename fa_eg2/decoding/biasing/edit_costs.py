"""The spotter's phonetic edit costs, in units of 1 / COST_SCALE nats, indexed by CTC class.

The values were tuned on the dev set and `course`. `benchmarks/search.py` measures their effect.
"""

import numpy as np
from numpy.typing import NDArray

from fa_eg2.decoding.biasing.sparse_frames import COST_SCALE
from fa_eg2.text.letters import ALPHABET, BLANK, SPACE

# Each phoneme's letters, and its information content: its negative log frequency, scaled to average 1.
_PHONEME_INFORMATION = {
    **{"اآ": 0.7, "ب": 1.1, "پ": 1.5, "تط": 0.9, "سصث": 1.0, "ج": 1.5, "چ": 1.7, "هح": 0.9},
    **{"خ": 1.4, "د": 0.9, "زذضظ": 1.2, "ر": 0.8, "ژ": 2.1, "ش": 1.2, "عء": 1.4, "قغ": 1.4},
    **{"ف": 1.4, "ک": 1.2, "گ": 1.4, "ل": 1.2, "م": 0.9, "ن": 0.9, "و": 1.0, "ی": 0.7},
}
_WEAK_PHONEMES = "اعهیو"  # vowels and glottals, which are often reduced
# The cost in nats of confusing any two phonemes of a group. A later entry overrides an earlier one.
_CONFUSION_GROUPS = (
    (5.1, "بد پتک دگ شس شچ جز هخ هف بو بم قگ فس فپ تچ دج نل ند قک خک خف دز قر ژز".split()),  # by articulation
    (4.2, [_WEAK_PHONEMES]),
    (3.9, "بپ دت گک جچ زس ژش وف خق جژ من لر".split()),  # mostly by voicing
    (0.6, [letters[0] for letters in _PHONEME_INFORMATION]),  # homophones
)
_OTHER_SUBSTITUTION, _FORBIDDEN = 8.0, 30.0


def _get_class_ids(phonemes: str) -> list[int]:
    """Return the classes of every letter that spells one of these phonemes."""
    groups = (letters for letters in _PHONEME_INFORMATION if letters[0] in phonemes)
    return [ALPHABET.index(letter) for letters in groups for letter in letters]


def _build_letter_costs(*, consonant: float, weak: float, space: float) -> NDArray[np.float64]:
    costs = np.full(BLANK, consonant)
    costs[_get_class_ids(_WEAK_PHONEMES)], costs[SPACE] = weak, space
    return costs


def _build_substitution_costs() -> NDArray[np.float64]:
    costs = np.full((BLANK + 1, 256), _FORBIDDEN)  # a column for each byte value, so no class id is invalid
    costs[:SPACE, :SPACE] = _OTHER_SUBSTITUTION
    for cost, groups in _CONFUSION_GROUPS:
        for class_ids in map(_get_class_ids, groups):
            costs[np.ix_(class_ids, class_ids)] = cost
    costs[BLANK, :BLANK] = _build_letter_costs(consonant=3.0, weak=3.0, space=0.8)
    np.fill_diagonal(costs, 0)
    return costs


def _build_information() -> NDArray[np.float64]:
    information = np.zeros(BLANK)
    for letters, value in _PHONEME_INFORMATION.items():
        information[_get_class_ids(letters)] = value
    return information


# [keyword class, observed class]. The row of BLANK holds the insertion costs.
SUBSTITUTION = np.rint(_build_substitution_costs() * COST_SCALE).astype(np.int16)
DELETION = np.rint(_build_letter_costs(consonant=8.0, weak=5.4, space=0.9) * COST_SCALE).astype(np.int64)
# For a keyword that starts or ends where there is no space. Persian attaches more suffixes than prefixes.
MID_WORD_START, MID_WORD_END = round(4.6 * COST_SCALE), round(2.5 * COST_SCALE)
INFORMATION = _build_information()
