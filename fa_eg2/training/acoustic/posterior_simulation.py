"""Simulating the character head's posteriors for any text, by concatenating segments of real ones."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from fa_eg2._runtime.arrays import Floats
from fa_eg2.text.letters import ALPHABET, BLANK, HOMOPHONES, SPACE
from fa_eg2.training.ctc import encode_letters

# A segment's key is its letter, the next letter and the previous letter, as three digits in this base. In key
# order, the segments that share a letter, or a letter and its successor, are contiguous.
_BASE = BLANK + 2
_END_OF_TEXT, _NO_CONTEXT = BLANK, BLANK + 1
_MIN_CONTEXT_SEGMENTS = 8  # a context with fewer backs off to a shorter one
_NASALS = [ALPHABET.index("م"), ALPHABET.index("ن")]
_FINAL_NASAL = re.compile("م(?= )|ن(?=د? )")

_TARGET_CER = 0.17  # of the perturbed features: about that of an unseen speaker
_NOISE_GAIN_STEP = 1.03  # the factor by which the noise gain follows that target after each clip
_BLANK_COLLAPSE_THRESHOLD = 0.9999


class SegmentedUtterance(NamedTuple):
    """`frames[bounds[i] : bounds[i + 1]]` is the output for the letter `labels[i]`. It may be empty."""

    frames: Floats
    labels: Sequence[int]
    bounds: Sequence[int]


class PosteriorSimulator:
    """Draws, for each letter of a text, the frames of a real occurrence of that letter.

    Args:
        fallback: One occurrence of every letter, for the letters that no utterance contains.
        use_context: Prefer occurrences that have the same neighbouring letters.
        homophone_rate: The probability of drawing a letter from its whole homophone group. Training-set
            posteriors are overfitted and lack homophone errors.
        nasal_confusion_rate: The probability of mixing the posteriors of م and ن at the end of a word. That
            error changes a verb's person, and misleads readers most.
    """

    def __init__(
        self,
        utterances: Iterable[SegmentedUtterance],
        fallback: SegmentedUtterance,
        *,
        use_context: bool = False,
        homophone_rate: float = 0.0,
        nasal_confusion_rate: float = 0.0,
    ) -> None:
        self._use_context, self._nasal_confusion_rate = use_context, nasal_confusion_rate
        frames, segments, offset = [], [], 0
        for utterance in (fallback, *utterances):
            keys = _compute_keys(utterance.labels, use_context and utterance is not fallback)
            bounds = offset + np.array(utterance.bounds)
            segments.append(np.stack([keys, bounds[:-1], bounds[1:]]))
            frames.append(utterance.frames)
            offset += len(utterance.frames)
        table = np.concatenate(segments, axis=1)
        self._keys, self._starts, self._ends = table[:, table[0].argsort(kind="stable")]
        self._frames = np.concatenate(frames)
        counts, confusion = np.bincount(self._keys // _BASE**2), np.eye(BLANK)
        for group in HOMOPHONES:
            prior = counts[group] / counts[group].sum()
            confusion[np.ix_(group, group)] = (1 - homophone_rate) * np.eye(
                len(group)
            ) + homophone_rate * prior
        self._confusion_cdf = confusion.cumsum(axis=1)[:, :-1]

    def simulate(self, words: Sequence[str], rng: np.random.Generator) -> Floats:
        """The frames that the character head might give if `words` were spoken."""
        labels = encode_letters(words)
        substituted = (rng.random((len(labels), 1)) > self._confusion_cdf[labels]).sum(axis=1)
        keys = _compute_keys(substituted, self._use_context)
        ranges = self._find_segments(keys, _BASE**2)
        for key_span in (_BASE, 1) if self._use_context else ():
            narrower = self._find_segments(keys, key_span)
            ranges = np.where(narrower[1] - narrower[0] >= _MIN_CONTEXT_SEGMENTS, narrower, ranges)
        drawn = ranges[0] + rng.integers(ranges[1] - ranges[0])
        sizes = self._ends[drawn] - self._starts[drawn]
        offsets = sizes.cumsum() - sizes
        frames = self._frames[np.repeat(self._starts[drawn] - offsets, sizes) + np.arange(sizes.sum())]
        if self._nasal_confusion_rate:
            for match in _FINAL_NASAL.finditer("".join(ALPHABET[label] for label in labels)):
                if rng.random() < self._nasal_confusion_rate:
                    segment = frames[offsets[match.start()] :][: sizes[match.start()]]
                    segment[:, _NASALS] += rng.random() * (segment[:, _NASALS[::-1]] - segment[:, _NASALS])
        return frames

    def _find_segments(self, keys: NDArray[np.int64], key_span: int) -> NDArray[np.intp]:
        """`[2, len(keys)]` start and end indices of the segments with the same `key // key_span`."""
        lowest = keys // key_span * key_span
        return self._keys.searchsorted(np.stack([lowest, lowest + key_span]))


def segment_by_transcript(nonblank_frames: Floats, words: Sequence[str]) -> SegmentedUtterance:
    """Align the non-blank frames of an utterance with its transcript, keeping their errors."""
    labels, best = encode_letters(words), nonblank_frames[:, :BLANK].argmax(axis=1)
    onsets = np.flatnonzero((np.diff(best, prepend=-1) != 0) | (nonblank_frames[:, -1] == 0))
    starts = np.full(len(labels) + 1, len(nonblank_frames))
    for edit in Levenshtein.opcodes(labels, best[onsets].tolist()):
        if edit.tag in ("equal", "replace"):
            starts[edit.src_start : edit.src_end] = onsets[edit.dest_start : edit.dest_end]
    return SegmentedUtterance(nonblank_frames, labels, np.minimum.accumulate(starts[::-1])[::-1].tolist())


def segment_with_noise(
    compute_posteriors: Callable[[Floats], Floats], clips: Sequence[Floats]
) -> Iterator[SegmentedUtterance]:
    """Mix each clip's features with another's, and segment the result by the clean clip's greedy path.

    The character head makes almost no errors on its clean training clips.
    """
    noise_gain, excess_errors = 1.0, 0.0
    for features, other in zip(clips, [*clips[1:], clips[0]], strict=True):
        noise = np.resize(other[::-1] - other.mean(axis=0), features.shape)
        labels, bounds = _decode_greedily(compute_posteriors(features))
        frames = compute_posteriors(features + np.float32(noise_gain) * noise)
        error_count = Levenshtein.distance(labels, _decode_greedily(frames)[0])
        excess_errors = error_count - _TARGET_CER * len(labels) + excess_errors / 2
        noise_gain *= _NOISE_GAIN_STEP ** (-1 if excess_errors > 0 else 1)
        if labels:
            # Within a segment, a run of blank frames is collapsed to its first.
            is_nonblank = frames[:, BLANK] < _BLANK_COLLAPSE_THRESHOLD
            is_kept = is_nonblank | np.append(True, is_nonblank[:-1])
            is_kept[bounds[:-1]] = True
            yield SegmentedUtterance(frames[is_kept], labels, np.append(0, is_kept.cumsum())[bounds].tolist())


def make_one_hot_letters(frame_size: int, *, with_blanks: bool) -> SegmentedUtterance:
    """A `fallback`: one certain frame for each letter and, if `with_blanks`, a blank frame after it."""
    classes = [
        class_index for label in range(BLANK) for class_index in ((label, BLANK) if with_blanks else (label,))
    ]
    bounds = range(0, len(classes) + 1, len(classes) // BLANK)
    return SegmentedUtterance(np.eye(frame_size, dtype=np.float32)[classes], range(BLANK), bounds)


def _decode_greedily(posteriors: Floats) -> tuple[list[int], list[int]]:
    """The greedy path's labels, and segment bounds that lie halfway between consecutive labels."""
    best = posteriors.argmax(axis=1)
    firsts = np.flatnonzero((np.diff(best, prepend=BLANK) != 0) & (best != BLANK))
    lasts = np.flatnonzero((np.diff(best, append=BLANK) != 0) & (best != BLANK))
    return best[firsts].tolist(), [0, *((lasts[:-1] + firsts[1:] + 1) // 2).tolist(), len(best)]


def _compute_keys(labels: Sequence[int] | NDArray[np.int64], use_context: bool) -> NDArray[np.int64]:
    if not use_context:
        return (np.asarray(labels, np.int64) * _BASE + _NO_CONTEXT) * _BASE + _NO_CONTEXT
    padded = np.array([SPACE, *labels, _END_OF_TEXT], np.int64)
    return (padded[1:-1] * _BASE + padded[2:]) * _BASE + padded[:-2]
