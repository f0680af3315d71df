"""Alignment accuracy on inexact scripts with known times. `--hours N` measures time and memory instead."""

import random
import sys
import tempfile
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from common import (
    PEAR,
    SHARED,
    TEST,
    TRAIN,
    concatenate_clips,
    load_manifest_clips,
    measure_cli,
    print_table_header,
    print_table_row,
    write_wav,
)

from fa_eg2 import Recognizer
from fa_eg2._io.files import write_text
from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.edges import trim_silence
from fa_eg2.audio.media import load_audio
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.data.manifest import read_manifest
from fa_eg2.formats.scripts import Passage, Script
from fa_eg2.training.data.augment.noise import add_noise

OTHER_SENTENCES = [clip.text for clip in read_manifest(TRAIN)]
ScriptLines = list[tuple[str, float | None]]  # each sentence and its start time; None if it is unspoken


def corrupt_script(texts: Sequence[str], starts: Sequence[float], seed: int) -> ScriptLines:
    """Delete 10% of the sentences, and insert as many unspoken ones."""
    rng, edit_count = random.Random(seed), len(texts) // 10
    lines: ScriptLines = list(zip(texts, starts, strict=True))
    for _ in range(edit_count):
        lines.pop(rng.randrange(len(lines)))
    for sentence in rng.sample(OTHER_SENTENCES, edit_count):
        lines.insert(rng.randrange(len(lines) + 1), (sentence, None))
    return lines


def measure_alignment(recognizer: Recognizer, name: str, samples: Floats, lines: ScriptLines) -> None:
    """Each line's index is passed as its speaker, to identify its segments in the result."""
    script = Script(tuple(Passage(text, speaker=str(index)) for index, (text, _) in enumerate(lines)))
    segments = recognizer.align(samples, script, SAMPLE_RATE).segments
    aligned_starts = {segment.speaker: segment.start for segment in reversed(segments)}
    errors = np.array(
        [
            abs(aligned_starts.get(str(index), np.inf) - start)
            for index, (_, start) in enumerate(lines)
            if start is not None
        ]
    )
    is_unspoken_detected = [
        str(index) not in aligned_starts for index, (_, start) in enumerate(lines) if start is None
    ]
    percentages = (
        100 * float(np.mean(matches)) for matches in (errors <= 0.2, errors <= 1, np.isfinite(errors))
    )
    print_table_row(
        name, len(errors), *percentages, f"{sum(is_unspoken_detected)} of {len(is_unspoken_detected)}"
    )


def concatenate_test_clips() -> tuple[list[str], Floats, list[float]]:
    """Return the texts, the trimmed clips joined by pauses of 0.2 to 1.2 s, and their start times."""
    texts, clips = load_manifest_clips(TEST)
    samples, spans = concatenate_clips(
        [*map(trim_silence, clips)], np.random.default_rng(0).uniform(0.2, 1.2, len(clips))
    )
    return texts, samples, [start for start, _ in spans]


def measure_accuracy() -> None:
    recognizer = Recognizer.from_pretrained(fast=True)
    print_table_header(
        "Recording", "Sentences", "Start within 0.2 s, %", "Within 1 s, %", "Aligned, %", "Unspoken detected"
    )
    texts, samples, starts = concatenate_test_clips()
    for seed in range(2):
        measure_alignment(
            recognizer, f"test clips joined, text {seed + 1}", samples, corrupt_script(texts, starts, seed)
        )
    music = np.resize(load_audio(SHARED / "noise/music/vibe-ace.opus"), len(samples))
    measure_alignment(
        recognizer, "with music 10 dB below", add_noise(samples, music, 10), corrupt_script(texts, starts, 2)
    )

    talks = [list(clips) for _, clips in groupby(read_manifest(PEAR), lambda clip: clip.path)][::6]
    samples, spans = concatenate_clips([load_audio(clips[0].path) for clips in talks], [0] * len(talks))
    timed_sentences = [
        (clip.text, offset + clip.start)
        for clips, (offset, _) in zip(talks, spans, strict=True)
        for clip in clips
    ]
    measure_alignment(
        recognizer,
        "`pear`: casual speech, formal text",
        samples,
        corrupt_script(*zip(*timed_sentences, strict=True), 3),
    )


def measure_scaling(hours: float) -> None:
    texts, samples, starts = concatenate_test_clips()
    repeats = round(hours * 3600 * SAMPLE_RATE / len(samples)) or 1
    print_table_header(f"{repeats * len(samples) / SAMPLE_RATE / 60:.0f} minutes", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as directory:
        audio_path, script_path = Path(directory, "long.wav"), Path(directory, "long.txt")
        write_wav(audio_path, samples, repeats)
        write_text(
            script_path,
            "\n".join(line for index in range(repeats) for line, _ in corrupt_script(texts, starts, index)),
        )
        print_table_row("`fa-eg2 align`", *measure_cli("align", audio_path, script_path, "--format", "srt"))
        print_table_row(
            "`fa-eg2 transcribe --fast`", *measure_cli("transcribe", audio_path, "--fast", "--format", "srt")
        )
        print_table_row(
            "`fa-eg2 transcribe --speakers auto`",
            *measure_cli("transcribe", audio_path, "--speakers", "auto"),
        )


if __name__ == "__main__":
    measure_scaling(float(sys.argv[2])) if sys.argv[1:2] == ["--hours"] else measure_accuracy()
