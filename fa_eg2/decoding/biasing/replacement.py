"""Replacing low-confidence words with hotwords that the keyword spotter detects at the same frames.

The beam search prunes a letter before any boost applies to its word, so it misses a hotword with an
improbable letter. The spotter does not.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean

from fa_eg2.decoding.base import TimedWord
from fa_eg2.decoding.biasing.sparse_frames import sparsify_posteriors
from fa_eg2.decoding.biasing.spotter import KeywordSpotter, select_pronunciations
from fa_eg2.model.acoustic.posteriors import Posteriors
from fa_eg2.text.letters import fold

# A replacement is made if a linear function of these features is positive. Tuned on dev and `course`.
_INTERCEPT = 4.8
_LOG_LIST_SIZE_WEIGHT = -0.95  # so that a longer list adds no more false replacements than a short one
_DETECTION_WEIGHT = 0.65  # of the spotter's log odds
_CONFIDENCE_WEIGHT = -4.3  # of the replaced words' mean confidence
_UNCOVERED_FRAME_WEIGHT = -0.2  # of their frames outside the detection
_DERIVED_WEIGHT = -2.0  # of a pronunciation that was derived from Latin letters

_MIN_LETTER_COUNT = 4  # a shorter hotword is within one edit of many frequent words
_MAX_REPLACED_CONFIDENCE = 0.9
_UNKNOWN_WORD_ODDS = 0.2
_MIN_DETECTION_LOG_ODDS = -7.0
_SCORE_OFFSET = -1.5  # from that function's value to the log odds that the replacement is correct


class HotwordReplacer:
    """Any number of threads can share it.

    Args:
        written_forms: The written form of each pronunciation.
        derived: The pronunciations that were derived from Latin letters.
        weight: A factor on the prior odds of every hotword.
        is_known_word: Whether a word is in the language model's lexicon.
    """

    def __init__(
        self,
        written_forms: Mapping[str, str],
        derived: set[str],
        weight: float,
        is_known_word: Callable[[str], bool],
    ) -> None:
        self._written_forms, self._derived, self._is_known_word = written_forms, derived, is_known_word
        self._listed_words = set(written_forms.values())
        self._pronunciations = select_pronunciations(
            [form for form in written_forms if len(form) >= _MIN_LETTER_COUNT]
        )
        self._spotter = KeywordSpotter(self._pronunciations)
        list_size = max(len(self._listed_words), 1)
        self._prior = _INTERCEPT + _LOG_LIST_SIZE_WEIGHT * math.log(list_size) + math.log(weight)

    def replace_words(self, words: Sequence[TimedWord], posteriors: Posteriors) -> list[TimedWord]:
        """Return one phrase's words, with the accepted detections in place of the words that they overlap."""
        result: list[list[TimedWord]] = [[word] for word in words]
        replaced_indices: set[int] = set()
        for _, indices, hotword in sorted(
            self._find_candidates(words, posteriors), key=lambda candidate: -candidate[0]
        ):
            if replaced_indices.isdisjoint(indices):
                replaced_indices.update(indices)
                for index in indices:
                    result[index] = [hotword] if index == indices[0] else []
        return [word for group in result for word in group]

    def _find_candidates(
        self, words: Sequence[TimedWord], posteriors: Posteriors
    ) -> Iterator[tuple[float, list[int], TimedWord]]:
        """Yield each acceptable replacement's score, the indices of the words it replaces, and its word."""
        confidences = list(map(self._compute_confidence, words))
        max_prior = self._prior + _CONFIDENCE_WEIGHT * min(confidences, default=1.0)
        min_log_odds = max(-max_prior / _DETECTION_WEIGHT, _MIN_DETECTION_LOG_ODDS)
        row_indices, frames = sparsify_posteriors(posteriors.letters)
        frame_indices = (posteriors.start + row_indices).tolist()
        for detection in self._spotter.detect_keywords(frames, min_log_odds):
            first, last = frame_indices[detection.first_frame], frame_indices[detection.last_frame]
            if not (indices := [index for index, word in enumerate(words) if _overlaps(word, first, last)]):
                continue
            texts = [words[index].text for index in indices]
            confidence = fmean(confidences[index] for index in indices)
            span = words[indices[0]].first, words[indices[-1]].last
            pronunciation = self._pronunciations[detection.keyword_index]
            score = (
                self._prior
                + _DETECTION_WEIGHT * detection.log_odds
                + _CONFIDENCE_WEIGHT * confidence
                + _UNCOVERED_FRAME_WEIGHT * (max(first - span[0], 0) + max(span[1] - last, 0))
                + _DERIVED_WEIGHT * (pronunciation in self._derived)
            )
            if score > 0 and self._is_replaceable(texts, confidence, pronunciation):
                written = self._written_forms[pronunciation]
                probability = 1 / (1 + math.exp(-score - _SCORE_OFFSET))
                yield score, indices, TimedWord(written, *span, probability, (" ".join(texts),))

    def _compute_confidence(self, word: TimedWord) -> float:
        """A word outside the lexicon is often a misspelling, so its odds are reduced."""
        support = word.confidence * (1.0 if self._is_known_word(word.text) else _UNKNOWN_WORD_ODDS)
        return support / (support + 1 - word.confidence)

    def _is_replaceable(self, texts: list[str], confidence: float, pronunciation: str) -> bool:
        if not self._listed_words.isdisjoint(texts):
            return False
        letters, hotword_letters = fold("".join(texts)), fold(pronunciation.replace(" ", ""))
        if hotword_letters in letters:  # replace other spacing, but never a hotword with an affix
            return hotword_letters == letters
        return confidence < _MAX_REPLACED_CONFIDENCE


def _overlaps(word: TimedWord, first: int, last: int) -> bool:
    """Whether the word and the frames from `first` to `last` share at least half of the shorter one."""
    shared_count = min(word.last, last) - max(word.first, first) + 1
    return 2 * shared_count >= min(word.last - word.first, last - first) + 1
