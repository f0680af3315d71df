"""`fa-eg2 finetune` with default settings, on one Dari speaker absent from the shipped model's training data.

It runs on clips with a manifest, then on the same clips as long recordings with inexact scripts. A first
argument of `clips` or `long` selects one run. Other arguments are passed to the command.
"""

import json
import random
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
from alignment import OTHER_SENTENCES
from common import (
    DARI,
    DEV,
    TEST,
    concatenate_clips,
    load_manifest_clips,
    measure_cli,
    print_table_header,
    print_table_row,
    write_wav,
)

from fa_eg2._io.files import write_text
from fa_eg2.data.corpora.splits import make_sentence_key
from fa_eg2.data.manifest import read_manifest
from fa_eg2.text.normalize import split_words

SET_LABELS = {
    "dev": "Dari dev, which chooses the epoch",
    "test": "Dari, held out",
    "test-2": "Common Voice dev",
    "test-3": "Common Voice test",
}
TRAIN_SETS = {"clips": "train.tsv", "long": "recordings"}
RECORDING_COUNT = 4


def write_splits(directory: Path) -> None:
    """Split by sentence hash: 70% train, 10% dev and 20% test."""
    rows: dict[str, list[str]] = {"train": [], "dev": [], "test": []}
    for clip in read_manifest(DARI):
        bucket = zlib.crc32(make_sentence_key(split_words(clip.text)).encode()) % 10
        rows["test" if bucket < 2 else "dev" if bucket == 2 else "train"].append(
            f"{clip.path}\t{clip.text}\n"
        )
    for name, lines in rows.items():
        write_text(directory / f"{name}.tsv", "".join(["path\ttext\n", *lines]))


def write_long_recordings(directory: Path) -> None:
    """Each script has a title, omits 5% of its sentences, and has as many unspoken ones."""
    (texts, clips), rng = load_manifest_clips(directory / "train.tsv"), random.Random(0)
    for number, indexes in enumerate(np.array_split(range(len(clips)), RECORDING_COUNT)):
        lines = [f"بخش {number + 1}\n"]
        for index in indexes:
            lines += [rng.choice(OTHER_SENTENCES)] * (rng.random() < 0.05)
            lines += [texts[index] + "."] * (rng.random() >= 0.05)
        write_text(directory / f"recordings/{number}.txt", " ".join(lines))
        samples, _ = concatenate_clips(
            [clips[index] for index in indexes], (rng.uniform(0.2, 1) for _ in indexes)
        )
        write_wav(directory / f"recordings/{number}.wav", samples)


def measure_finetuning(directory: Path, run: str, flags: list[str]) -> None:
    set_flags = ["--train-set", directory / TRAIN_SETS[run], "--dev-set", directory / "dev.tsv"]
    test_paths = [directory / "test.tsv", *[DEV, TEST] * (run == "clips")]
    set_flags += [argument for path in test_paths for argument in ("--test-set", path)]
    seconds, peak_megabytes = measure_cli("finetune", *set_flags, "--out", directory / run, *flags)
    metrics = json.loads((directory / run / "metrics.json").read_bytes())
    print_table_header(f"Trained on {TRAIN_SETS[run]}", "WER before", "WER after", "CER before", "CER after")
    for name in metrics["after"]:
        print_table_row(
            SET_LABELS[name],
            *(metrics[phase][name][rate] for rate in ("wer", "cer") for phase in ("before", "after")),
        )
    print(f"\n{seconds / 60:.1f} minutes, {peak_megabytes} MB")


if __name__ == "__main__":
    selected_runs = [name for name in sys.argv[1:2] if name in TRAIN_SETS]
    with tempfile.TemporaryDirectory() as temporary_directory:
        write_splits(Path(temporary_directory))
        write_long_recordings(Path(temporary_directory))
        for name in selected_runs or TRAIN_SETS:
            measure_finetuning(Path(temporary_directory), name, sys.argv[1 + len(selected_runs) :])
