"""The keyword spotter: search accuracy, hotword accuracy, and the search command's speed and index size.

Arguments select parts: `accuracy`, `hotwords`, `speed`. The default is all three.
"""

import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from common import (
    COURSE,
    DEV,
    TEST,
    compute_posteriors,
    concatenate_clips,
    load_manifest_clips,
    measure_cli,
    print_table_header,
    print_table_row,
)
from rapidfuzz.distance import Levenshtein

from fa_eg2 import Recognizer
from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.audio.source import AudioSource
from fa_eg2.data.discovery import SEARCH_INDEX_NAME
from fa_eg2.decoding.biasing.hotwords import Hotwords
from fa_eg2.evaluation.metrics.scores import compute_scores
from fa_eg2.model.directory import ModelDirectory
from fa_eg2.search.directory import search_paths
from fa_eg2.search.query import Query
from fa_eg2.search.ranking import search_indexes
from fa_eg2.search.recording_index import RecordingIndex
from fa_eg2.text.letters import fold
from fa_eg2.text.normalize import UNKNOWN, split_words
from fa_eg2.training.data.augment.noise import add_noise, generate_coloured_noise

DATASETS = {"`course`": (COURSE, None), "dev in 10 dB noise": (DEV, 10), "test in 10 dB noise": (TEST, 10)}
RARE_RANK = 20_000  # a word is rare if this many others are more frequent
VOCABULARY = ModelDirectory.open().table.words
COMMON_WORDS = set(map(fold, VOCABULARY[:RARE_RANK]))
UNSPOKEN_QUERY_COUNT, UNRELATED_HOTWORD_COUNT = 500, 200
TIME_TOLERANCE_SECONDS = 0.2
SPEED_QUERIES = ("ترامپ", "Washington", "سازمان ملل متحد", "که")
SPEED_ARCHIVES = ((10, 60), (100, 60), (100, 2))  # hours in all, and minutes in each file


@cache
def load_dataset(name: str) -> tuple[list[str], list[Floats]]:
    (manifest, snr), rng = DATASETS[name], np.random.default_rng(0)
    texts, clips = load_manifest_clips(manifest)
    return texts, [
        add_noise(clip, generate_coloured_noise(len(clip), rng), snr) if snr else clip for clip in clips
    ]


def list_rare_words(text: str) -> list[str]:
    return [word for word in split_words(text) if word != UNKNOWN and fold(word) not in COMMON_WORDS]


def find_missed_words(reference: str, hypothesis: str) -> Counter[str]:
    """Return the folded rare words that the hypothesis lacks. One that it only splits is not missed."""
    tokens = list(map(fold, hypothesis.split()))
    ngrams = (
        "".join(tokens[start : start + order])
        for order in (1, 2, 3)
        for start in range(len(tokens) - order + 1)
    )
    return Counter(map(fold, list_rare_words(reference))) - Counter(ngrams)


def sample_unspoken_words(references: Sequence[str], count: int) -> list[str]:
    spoken = {fold(word) for text in references for word in split_words(text)}
    return random.Random(0).sample(
        [word for word in VOCABULARY[RARE_RANK:] if fold(word) not in spoken], count
    )


def locate_words(reference: str, index: RecordingIndex) -> Iterator[tuple[str, float, float]]:
    """Yield each reference word with its start and end, from a letter alignment with the transcript."""
    hypothesis, reference_words = list(map(fold, index.text.splitlines())), split_words(reference)
    spans = zip(hypothesis, index.words.tolist(), strict=True)
    times = [
        time / 1000 for text, (start, end, _) in spans for time in np.linspace(start, end, len(text))
    ] or [0.0]
    operations = Levenshtein.opcodes(fold("".join(reference_words)), "".join(hypothesis))
    letter_times = [
        times[min(operation.dest_start + offset * (operation.tag != "delete"), len(times) - 1)]
        for operation in operations
        for offset in range(operation.src_end - operation.src_start)
    ]
    position = 0
    for word in reference_words:
        yield word, letter_times[position], letter_times[position + len(fold(word)) - 1]
        position += len(fold(word))


def measure_search(recognizer: Recognizer, name: str) -> None:
    references, clips = load_dataset(name)
    indexes = [recognizer.build_search_index(AudioSource(clip, SAMPLE_RATE))[0] for clip in clips]
    named_indexes, results = [(str(number), index) for number, index in enumerate(indexes)], []
    for (path, index), reference in zip(named_indexes, references, strict=True):
        located_words = list(locate_words(reference, index))
        for missed_word in find_missed_words(reference, index.text):
            mentions = [mention for mention in located_words if fold(mention[0]) == missed_word]
            results.append(
                any(
                    hit.start - TIME_TOLERANCE_SECONDS < end and start < hit.end + TIME_TOLERANCE_SECONDS
                    for hit in search_indexes(Query(mentions[0][0], limit=3), named_indexes)
                    for _, start, end in mentions
                    if hit.path == path
                )
            )
    unspoken_words = sample_unspoken_words(references, UNSPOKEN_QUERY_COUNT)
    no_hit_rate = np.mean([not search_indexes(Query(word), named_indexes) for word in unspoken_words])
    minutes = sum(index.duration_ms for index in indexes) / 60_000
    print_table_row(
        name, minutes, f"{sum(results)} of {len(results)} ({np.mean(results):.0%})", f"{no_hit_rate:.1%}"
    )


def measure_hotwords(recognizer: Recognizer, name: str) -> None:
    references, clips = load_dataset(name)
    recordings = [compute_posteriors(recognizer, clip) for clip in clips]

    def transcribe(hotword_lists: Sequence[Hotwords]) -> tuple[str, int]:
        """Return the WER and the number of missed rare words."""
        texts = list(map(recognizer.decoder.decode_text, recordings, hotword_lists))
        missed_count = sum(missed.total() for missed in map(find_missed_words, references, texts))
        return f"{compute_scores(references, texts).wer:.2f}", missed_count

    baseline_wer, baseline_missed_count = transcribe([Hotwords()] * len(clips))
    own_lists = [Hotwords(list(dict.fromkeys(list_rare_words(text)))) for text in references]
    merged_list = Hotwords(list(dict.fromkeys(list_rare_words(" ".join(references)))))
    cells = []
    for wer, missed_count in map(transcribe, (own_lists, [merged_list] * len(clips))):
        recovered_count = baseline_missed_count - missed_count
        recovered_fraction = recovered_count / baseline_missed_count
        cells += [f"{recovered_count} of {baseline_missed_count} ({recovered_fraction:.0%})", wer]
    unrelated_list = Hotwords(sample_unspoken_words(references, UNRELATED_HOTWORD_COUNT))
    print_table_row(name, baseline_wer, *cells, transcribe([unrelated_list] * len(clips))[0])


def repeat_index(index: RecordingIndex, minutes: int) -> RecordingIndex:
    """Return the index of a recording that repeats this one and is cut at `minutes`."""
    duration_ms = minutes * 60_000
    offsets = np.arange(0, duration_ms, index.duration_ms, np.uint32)
    frames, timed_words = np.tile(index.frames, len(offsets)), np.tile(index.words, len(offsets))
    for records, field in ((frames, "time_ms"), (timed_words, "start_ms"), (timed_words, "end_ms")):
        records[field] += offsets.repeat(len(records) // len(offsets))
    timed_words = timed_words[timed_words["start_ms"] < duration_ms]
    text = "".join((index.text * len(offsets)).splitlines(keepends=True)[: len(timed_words)])
    return RecordingIndex(duration_ms, frames[frames["time_ms"] < duration_ms], timed_words, text)


def write_indexed_archive(directory: Path, index: RecordingIndex, file_count: int) -> None:
    """Write placeholder recordings, and store `index` for each."""
    for number in range(file_count):
        (directory / f"{number}.mp3").write_text(str(number))
    search_paths(Query("ترامپ"), [directory], ModelDirectory.open(), lambda *_: (index, None))


def measure_speed(recognizer: Recognizer) -> None:
    samples, _ = concatenate_clips(load_manifest_clips(COURSE)[1][-3:], [0.5] * 3)
    source_index, _ = recognizer.build_search_index(AudioSource(samples, SAMPLE_RATE))
    print_table_header("Indexed archive", "Index, MB an hour", *(f"`{query}`" for query in SPEED_QUERIES))
    for hours, minutes in SPEED_ARCHIVES:
        with tempfile.TemporaryDirectory() as directory:
            file_count = hours * 60 // minutes
            write_indexed_archive(Path(directory), repeat_index(source_index, minutes), file_count)
            timings = [
                min(measure_cli("search", query, directory) for _ in range(2)) for query in SPEED_QUERIES
            ]
            size = Path(directory, SEARCH_INDEX_NAME).stat().st_size / 1e6 / hours
            cells = (f"{seconds:.2f} s, {megabytes} MB" for seconds, megabytes in timings)
            print_table_row(f"{hours} hours in {file_count:,} files", f"{size:.2f}", *cells)


def main(parts: Sequence[str]) -> None:
    recognizer = Recognizer.from_pretrained()
    if "accuracy" in parts:
        print_table_header(
            "Search", "Minutes", "Missed rare words in the first three hits", "Unspoken words with no hit"
        )
        for name in DATASETS:
            measure_search(recognizer, name)
    if "hotwords" in parts:
        lists = ("each recording's rare words", "the whole set's")
        columns = (
            f"{measure}, with {description}" for description in lists for measure in ("Recovered", "WER")
        )
        print_table_header(
            "Hotwords", "WER", *columns, f"WER, with {UNRELATED_HOTWORD_COUNT} unrelated words"
        )
        for name in DATASETS:
            measure_hotwords(recognizer, name)
    if "speed" in parts:
        measure_speed(recognizer)


if __name__ == "__main__":
    main(sys.argv[1:] or ("accuracy", "hotwords", "speed"))
