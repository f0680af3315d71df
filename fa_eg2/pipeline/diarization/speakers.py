"""The post-processors that label segments with speakers, and split them at speaker changes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice

import numpy as np

from fa_eg2._runtime.arrays import Floats
from fa_eg2.defaults import MAX_SPEAKERS
from fa_eg2.formats.speakers import get_speaker_label
from fa_eg2.model.heads.punctuation import COMMA, FULL_STOP, MARKS
from fa_eg2.model.heads.speaker import EMBEDDING_SIZE
from fa_eg2.pipeline.diarization.clustering import (
    Labels,
    SpeakerEmbeddings,
    cluster_words,
    estimate_within_speaker_variance,
    match_speaker,
    merge_clusters,
)
from fa_eg2.pipeline.diarization.embedding_buffer import SpeakerEmbeddingBuffer
from fa_eg2.pipeline.options import TranscriptionOptions
from fa_eg2.pipeline.postprocessing.chain import StreamContext
from fa_eg2.pipeline.postprocessing.punctuation import append_mark, ends_sentence
from fa_eg2.results import Segment, Word

BLOCK_WORDS = 800  # clustered together; about five minutes
_MAX_CLUSTERS = 200  # retained from previous blocks; above this, the closest are merged
_RECENT_WORDS = 200  # from which a live stream estimates the within-speaker variance
_TURN_PAUSE_SECONDS = 0.4  # a longer pause adds no further evidence of a turn
_NO_ROWS = np.zeros((0, EMBEDDING_SIZE + 1), np.float32)


class Diarizer:
    """Returns all segments at the end, because later speech can change earlier labels.

    Words are clustered block by block, and only each word's label and each cluster's embedding are kept. At
    the end, the clusters of all blocks are merged into speakers.

    Args:
        punctuated: End a turn with a full stop, if its sentence had not ended.
    """

    def __init__(self, options: TranscriptionOptions, *, punctuated: bool) -> None:
        self._embeddings, self._names = SpeakerEmbeddingBuffer(), options.speaker_names
        self._min_count, self._max_count = _get_speaker_count_range(options)
        self._punctuated = punctuated
        self._segments: list[Segment] = []
        self._rows, self._turn_scores = _NO_ROWS, np.zeros(0, np.float32)  # of the unclustered words
        self._labels: Labels = np.zeros(0, np.intp)
        self._clusters = SpeakerEmbeddings.from_sums(_NO_ROWS)
        self._variances: list[float] = []  # of each block

    def push(self, segments: Sequence[Segment], context: StreamContext) -> list[Segment]:
        words = [word for segment in segments for word in segment.words]
        self._rows = np.concatenate([self._rows, self._embeddings.pool_words(words, context)])
        previous_word = self._segments[-1].words[-1] if self._segments else None
        self._turn_scores = np.append(self._turn_scores, compute_turn_scores(words, previous_word))
        self._segments += segments
        while len(self._rows) > BLOCK_WORDS * 3 // 2:  # so that the last block is never a short one
            self._cluster_block(BLOCK_WORDS)
        if not context.is_final or not self._segments:
            return []
        self._cluster_block(len(self._rows))
        if len(self._variances) > 1:
            self._merge_clusters(self._min_count, self._max_count)
        turns, self._segments = list(self._split_turns()), []
        return turns

    def get_buffered_words(self) -> Iterator[Word]:
        return (word for segment in self._segments for word in segment.words)

    def _cluster_block(self, count: int) -> None:
        words = SpeakerEmbeddings.from_sums(self._rows[:count])
        self._variances.append(estimate_within_speaker_variance(words))
        labels = cluster_words(
            words, self._turn_scores[:count], self._variances[-1], self._min_count, self._max_count
        )
        self._labels = np.append(self._labels, labels + len(self._clusters))
        self._clusters += words.pool_by_label(labels)
        self._rows, self._turn_scores = self._rows[count:], self._turn_scores[count:]
        if len(self._clusters) > _MAX_CLUSTERS:
            self._merge_clusters(_MAX_CLUSTERS // 2, _MAX_CLUSTERS // 2)

    def _merge_clusters(self, min_count: int, max_count: int) -> None:
        labels = merge_clusters(self._clusters, float(np.mean(self._variances)), min_count, max_count)
        self._labels, self._clusters = labels[self._labels], self._clusters.pool_by_label(labels)

    def _split_turns(self) -> Iterator[Segment]:
        numbers: dict[int, int] = {}
        labels, offset = self._labels.tolist(), 0
        for segment in self._segments:
            words = iter(segment.words)
            for label, run in groupby(labels[offset : offset + len(segment.words)]):
                *turn, last = islice(words, len(list(run)))
                offset += len(turn) + 1
                if self._punctuated and labels[offset : offset + 1] != [label]:
                    last = append_mark(replace(last, text=last.text.removesuffix(MARKS[COMMA])), FULL_STOP)
                number = numbers.setdefault(label, len(numbers) + 1)
                yield Segment((*turn, last), speaker=get_speaker_label(number, self._names))


class LiveDiarizer:
    """Immediately labels each whole segment with the closest known speaker, or a new one."""

    def __init__(self, options: TranscriptionOptions) -> None:
        self._embeddings, self._names = SpeakerEmbeddingBuffer(), options.speaker_names
        self._count_range = _get_speaker_count_range(options)
        self._speakers = SpeakerEmbeddings.from_sums(_NO_ROWS)
        self._recent_rows = _NO_ROWS

    def push(self, segments: Sequence[Segment], context: StreamContext) -> list[Segment]:
        words = [word for segment in segments for word in segment.words]
        rows, labelled = self._embeddings.pool_words(words, context), []
        for segment in segments:
            segment_rows, rows = np.split(rows, [len(segment.words)])
            labelled.append(
                replace(
                    segment, speaker=get_speaker_label(self._assign_speaker(segment_rows) + 1, self._names)
                )
            )
        return labelled

    def get_buffered_words(self) -> list[Word]:
        return []

    def _assign_speaker(self, rows: Floats) -> int:
        self._recent_rows = np.concatenate([self._recent_rows, rows])[-_RECENT_WORDS:]
        embedding = SpeakerEmbeddings.from_sums(rows.sum(axis=0, keepdims=True))
        label = match_speaker(
            embedding,
            self._speakers,
            estimate_within_speaker_variance(SpeakerEmbeddings.from_sums(self._recent_rows)),
            *self._count_range,
        )
        self._speakers = (self._speakers + embedding).pool_by_label(
            np.array([*range(len(self._speakers)), label])
        )
        return label


class SingleSpeakerLabeler:
    """Labels a recording that is known to have one speaker."""

    def __init__(self, options: TranscriptionOptions) -> None:
        self._speaker = get_speaker_label(1, options.speaker_names)

    def push(self, segments: Sequence[Segment], context: StreamContext) -> list[Segment]:
        return [replace(segment, speaker=self._speaker) for segment in segments]

    def get_buffered_words(self) -> list[Word]:
        return []


def compute_turn_scores(words: Sequence[Word], previous_word: Word | None = None) -> Floats:
    """Return the evidence that a turn starts at each word, from 0 to 1."""
    scores = np.ones(len(words), np.float32)
    for index, (previous, word) in enumerate(zip([previous_word, *words], words, strict=False)):
        if previous:
            pause = min(max(word.start - previous.end, 0) / _TURN_PAUSE_SECONDS, 1)
            scores[index] = 1 - (1 - 0.8 * pause) * (1 - 0.6 * ends_sentence(previous))
    return scores


def _get_speaker_count_range(options: TranscriptionOptions) -> tuple[int, int]:
    return (options.speakers,) * 2 if isinstance(options.speakers, int) else (1, MAX_SPEAKERS)
