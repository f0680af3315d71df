"""A search query, and its occurrences in a batch of recording indexes."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from fa_eg2.decoding.biasing.hotwords import MAX_ENTRY_LENGTH, Hotwords
from fa_eg2.decoding.biasing.sparse_frames import FRAME_DTYPE, TOP_K, compute_top_class_costs
from fa_eg2.decoding.biasing.spotter import KeywordSpotter, select_pronunciations
from fa_eg2.errors import InputError
from fa_eg2.search.prefilter import select_frames
from fa_eg2.search.recording_index import RecordingIndex
from fa_eg2.text.letters import SPACE, fold

_SEPARATOR_FRAME = np.array([(0, [SPACE] * TOP_K, [0] * TOP_K)], FRAME_DTYPE).tobytes()
# A pause inside an occurrence costs nothing up to `_FREE_PAUSE_MS`, and is ruled out from `_MAX_PAUSE_MS`.
_FREE_PAUSE_MS, _MAX_PAUSE_MS, _PAUSE_COST_PER_MS, _BARRIER_COST = 300, 2500, 0.003, 1000.0
_LAST_LETTER_MS = 120  # from the time of a word's last letter to the word's end
# The spotter's costs are relative to each frame's first class, so flat posteriors match any word cheaply.
# A hit therefore also pays this fraction of that class's cost. The offset compensates for its usual sum.
_TOP_CLASS_COST_FRACTION, _LOG_ODDS_OFFSET = 0.5, 0.5
_MIN_TRANSCRIPT_LOG_ODDS = 1.0
_EXTRA_SPACE_COST = 1.0  # in log odds: for the query «بهمن», the transcript «به من» ranks below «بهمن»


class Occurrence(NamedTuple):
    recording_number: int  # the position of its index in the batch
    start_ms: int
    end_ms: int
    log_odds: float


class Query:
    """A word or phrase, or `written = sound, another sound`, normalized as a hotword is.

    Args:
        limit: The maximum number of hits.
        min_score: The minimum score of a hit. The default depends on the searched duration.

    Raises:
        InputError: An argument is invalid, or the text has no pronunciation.
    """

    def __init__(self, text: str, limit: int | None = None, min_score: float | None = None) -> None:
        if not isinstance(text, str) or len(text) > MAX_ENTRY_LENGTH:
            raise InputError(f"the query must be a string of at most {MAX_ENTRY_LENGTH} characters")
        if limit is not None and not (isinstance(limit, Integral) and limit > 0):
            raise InputError(f"limit must be a positive integer, not {limit!r}")
        if min_score is not None and not (isinstance(min_score, Real) and 0.1 <= min_score < 1):
            raise InputError(f"min_score must be at least 0.1 and below 1, not {min_score!r}")
        self.limit, self.min_score = limit, min_score
        pronunciations = select_pronunciations(Hotwords([text] if "=" in text else {text: None}).written)
        if not pronunciations:
            raise InputError(f"the query {text!r} has no letters or digits")
        self._spotter = KeywordSpotter(pronunciations)
        self._max_word_count = max(len(pronunciation.split()) for pronunciation in pronunciations)
        patterns = ("[\n ]?".join(fold(pronunciation).replace(" ", "")) for pronunciation in pronunciations)
        self._transcript_pattern = re.compile(f"\n(?:{'|'.join(patterns)})(?=\n)")

    def find_occurrences(self, indexes: Sequence[RecordingIndex], min_log_odds: float) -> list[Occurrence]:
        """Return the occurrences in the posteriors and in the transcripts. They may overlap."""
        return [*self._match_posteriors(indexes, min_log_odds), *self._match_transcripts(indexes)]

    def _match_posteriors(
        self, indexes: Sequence[RecordingIndex], min_log_odds: float
    ) -> Iterator[Occurrence]:
        blocks = (
            block for index in indexes for block in (index.frames.view(np.uint8).data, _SEPARATOR_FRAME)
        )
        frames = np.frombuffer(b"".join([_SEPARATOR_FRAME, *blocks]), FRAME_DTYPE)
        offsets = np.cumsum([0, *(len(index.frames) + 1 for index in indexes)])  # of the separators
        selected = select_frames(frames, self._spotter)
        frames, is_separator = frames.take(selected), np.isin(selected, offsets)
        times = frames["time_ms"].astype(np.int64)
        pauses = np.diff(times, prepend=0)
        entry_costs = np.maximum(pauses - _FREE_PAUSE_MS, 0) * _PAUSE_COST_PER_MS
        is_discontinuous = (np.diff(selected, prepend=0) != 1) | (pauses < 0) | (pauses > _MAX_PAUSE_MS)
        entry_costs[is_discontinuous | is_separator | np.roll(is_separator, 1)] = _BARRIER_COST
        recording_numbers = offsets.searchsorted(selected, "right") - 1
        top_class_costs = _TOP_CLASS_COST_FRACTION * compute_top_class_costs(frames)
        for detection in self._spotter.detect_keywords(frames, min_log_odds - _LOG_ODDS_OFFSET, entry_costs):
            first, last = detection.first_frame, detection.last_frame
            penalty = (
                self._spotter.cost_weights[detection.keyword_index] * top_class_costs[first : last + 1].sum()
            )
            log_odds = detection.log_odds + _LOG_ODDS_OFFSET - float(penalty)
            if log_odds >= min_log_odds and not is_separator[first]:
                end_ms = times.item(last) + _LAST_LETTER_MS
                yield Occurrence(recording_numbers.item(first), times.item(first), end_ms, log_odds)

    def _match_transcripts(self, indexes: Sequence[RecordingIndex]) -> Iterator[Occurrence]:
        """The language model can recover a word whose letters are unclear, so a transcript match counts."""
        base_log_odds = (
            max(float(self._spotter.max_log_odds.max()), _MIN_TRANSCRIPT_LOG_ODDS) + _LOG_ODDS_OFFSET
        )
        for recording_number, index in enumerate(indexes):
            text, first, position = "\n" + fold(index.text), 0, 0
            for match in self._transcript_pattern.finditer(text):
                first, position = first + text.count("\n", position, match.start()), match.start()
                words = index.words[first : first + match[0].count("\n")].tolist()
                if all(later[0] - earlier[1] <= _MAX_PAUSE_MS for earlier, later in pairwise(words)):
                    (start_ms, _, confidence), (_, end_ms, _) = words[0], words[-1]
                    split_cost = _EXTRA_SPACE_COST * (len(words) > self._max_word_count)
                    log_odds = base_log_odds + confidence / 255 - split_cost
                    yield Occurrence(recording_number, start_ms, end_ms, log_odds)
