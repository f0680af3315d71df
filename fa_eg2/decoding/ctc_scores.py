"""The CTC forward algorithm, for many label sequences at once."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fa_eg2._runtime.arrays import Floats
from fa_eg2.text.letters import ALPHABET, BLANK

_MIN_PROBABILITY = 1e-6  # bounds the cost of a letter that one acoustic model rules out
_SURE_BLANK = 1 - 1e-4


def compute_ctc_log_likelihoods(posteriors: Floats, texts: Sequence[str]) -> NDArray[np.float64]:
    """Return the log-likelihood of each text over all its alignments, or `-inf` if it has none.

    Args:
        posteriors: `[frames, CLASSES]` probabilities, which need not sum to 1.
        texts: Strings over `ALPHABET`.
    """
    # All texts lose the same factor on a run of blank frames, so one frame can stand for the run.
    is_blank = posteriors[:, BLANK] > _SURE_BLANK * posteriors.sum(axis=1)
    is_redundant = is_blank & np.append(False, is_blank[:-1])[: len(is_blank)]
    frames = posteriors[~is_redundant].clip(min=_MIN_PROBABILITY).astype(np.float64)

    lengths = np.array([len(text) for text in texts])
    labels = np.full((lengths.max(), len(texts)), BLANK)
    for index, text in enumerate(texts):
        labels[: len(text), index] = [*map(ALPHABET.index, text)]
    differs_from_previous = labels[1:] != labels[:-1]
    # Row i has the alignments that have emitted i labels, and end in a blank or in the i-th label.
    in_blank = np.zeros((len(labels) + 1, len(texts)))
    in_label = np.zeros_like(in_blank)
    in_blank[0] = 1
    log_scale = np.zeros(len(texts))
    for frame in frames:
        entering = in_blank[:-1] + in_label[1:]
        entering[1:] += in_label[1:-1] * differs_from_previous
        in_blank += in_label
        in_blank *= frame[BLANK]
        in_label[1:] = entering * frame[labels]
        peak = np.maximum(in_blank.max(axis=0), in_label.max(axis=0))
        in_blank /= peak
        in_label /= peak
        log_scale += np.log(peak)
    with np.errstate(divide="ignore"):
        return np.log((in_blank + in_label)[lengths, np.arange(len(texts))]) + log_scale
