"""Time each feature in Python, the CLI and the server, on a typical input and one ten times as large."""

import argparse
import os
import random
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from common import (
    PEAR,
    SHARED,
    generate_silence,
    measure_cli,
    measure_seconds,
    post_files,
    print_table_header,
    print_table_row,
    start_server,
    write_wav,
)

from fa_eg2 import Recognizer, Transcript
from fa_eg2._io.files import write_text
from fa_eg2._io.text_files import read_lines
from fa_eg2.audio.media import load_audio
from fa_eg2.audio.rates import SAMPLE_RATE

PARTS = ("transcription", "accurate", "alignment", "hotwords", "live", "text")
TALK_PATHS = sorted(PEAR.parent.glob("audio/*"))[10:20]


def print_results(name: str, results: Sequence[float | tuple[float, int]]) -> None:
    """Each result is seconds, or a command's seconds and peak memory."""
    print_table_row(
        name,
        *(
            f"{result:.2f} s" if isinstance(result, float) else f"{result[0]:.1f} s, {result[1]} MB"
            for result in results
        ),
    )


def write_recordings(directory: Path, seconds: int) -> list[Path]:
    """Write two recordings of spontaneous speech, of `seconds` and `10 * seconds`."""
    speech = np.concatenate([*map(load_audio, TALK_PATHS)])
    return [
        write_wav(directory / f"{duration}.wav", speech[: duration * SAMPLE_RATE])
        for duration in (seconds, 10 * seconds)
    ]


def measure_transcription(
    recognizer: Recognizer, url: str, paths: list[Path], name: str, flags: list[str], **keywords: Any
) -> list[Transcript]:
    """`flags` and `keywords` select the same feature. Returns the transcripts."""
    transcripts = [recognizer.transcribe(path, **keywords) for path in paths]
    print_results(f"{name}, in Python", [transcript.rtf * transcript.duration for transcript in transcripts])
    print_results(f"{name}, by the command", [measure_cli("transcribe", path, *flags) for path in paths])
    fields = {field: str(value).lower() for field, value in keywords.items()}
    print_results(
        f"{name}, through the server",
        [measure_seconds(post_files, url, {"file": path}, **fields) for path in paths],
    )
    return transcripts


def measure_docx_output(url: str, paths: list[Path], transcripts: list[Transcript]) -> None:
    files = [path.with_suffix(".docx") for path in paths]
    commands = [measure_cli("transcribe", path, "-o", file) for path, file in zip(paths, files, strict=True)]
    print_results("punctuation and a Word file, by the command", commands)
    requests = [measure_seconds(post_files, url, {"file": path}, format="docx") for path in paths]
    print_results("punctuation and a Word file, through the server", requests)
    print_results(
        "a Word file alone, in Python",
        [*map(measure_seconds, (transcript.save for transcript in transcripts), files)],
    )
    long_transcripts = [
        replace(transcripts[1], segments=transcripts[1].segments * repeat_count) for repeat_count in (10, 100)
    ]
    print_results(
        "the same, with 100 times the text",
        [*map(measure_seconds, (transcript.save for transcript in long_transcripts), files)],
    )


def measure_alignment(
    recognizer: Recognizer,
    url: str,
    paths: list[Path],
    transcripts: list[Transcript],
    name: str,
    script_format: str,
) -> None:
    python_timings, cli_timings, server_timings = [], [], []
    for path, transcript in zip(paths, transcripts, strict=True):
        transcript.save(script := path.with_suffix(f".{script_format}"))
        python_timings.append(measure_seconds(lambda *pair: recognizer.align(*pair).to_srt(), path, script))
        cli_timings.append(measure_cli("align", path, script, "--format", "srt"))
        server_timings.append(
            measure_seconds(post_files, url, {"file": path, "script": script}, format="srt")
        )
    print_results(f"{name}, in Python", python_timings)
    print_results(f"{name}, by the command", cli_timings)
    print_results(f"{name}, through the server", server_timings)


def measure_hotwords(recognizer: Recognizer, path: Path) -> None:
    hotword_lists = [
        random.Random(0).sample(recognizer.reader.directory.table.words, count) for count in (1000, 10_000)
    ]
    seconds = [measure_seconds(recognizer.transcribe, path, hotwords=entries) for entries in hotword_lists]
    print_results("1,000 hotwords on the usual recording, in Python", seconds)


def measure_lm_build(directory: Path, base_word_count: int) -> None:
    lines = [line for path in sorted(SHARED.glob("text/*.txt.xz")) for line in read_lines(path)]
    random.Random(0).shuffle(lines)
    counts, results = np.cumsum([len(line.split()) for line in lines]), []
    for count in (base_word_count, 10 * base_word_count):
        write_text(directory / "text.txt", "\n".join(lines[: counts.searchsorted(count)]))
        results.append(measure_cli("lm", "build", directory / "text.txt", "--out", directory / "lm.arpa"))
    print_results(f"`lm build` from {base_word_count:,} words", results)


def measure_duplicate_names(directory: Path, base_file_count: int) -> None:
    """The files are silent, so only output naming, journaling and writing are timed."""
    results = []
    for count in (base_file_count, 10 * base_file_count):
        paths = [directory / f"same-{count}/{index}/note.wav" for index in range(count)]
        for path in paths:
            path.parent.mkdir(parents=True)
            write_wav(path, generate_silence(0.01))
        results.append(measure_cli("transcribe", *paths, "--output-dir", directory / f"texts-{count}"))
    print_results(f"{base_file_count:,} inputs with one base name", results)


def measure_download(directory: Path) -> None:
    """Download into empty caches. The first figure depends on the network bandwidth."""
    environment = {"FA_EG2_CACHE": str(directory / "prepared"), "HF_HUB_CACHE": str(directory / "hub")}
    print_table_header("`fa-eg2 download`", "The first time", "When all is ready")
    with patch.dict(os.environ, environment):
        print_results("start to exit", [measure_cli("download"), measure_cli("download")])


def main(parts: Sequence[str], seconds: int) -> None:
    recognizer = Recognizer.from_pretrained()
    print_table_header("Feature", f"Usual size ({seconds} s of audio)", "Ten times")
    with tempfile.TemporaryDirectory() as directory_name, start_server([]) as (url, _):
        directory, transcribe_url = Path(directory_name), f"{url}/transcribe"
        paths = write_recordings(directory, seconds)
        measure_feature = partial(measure_transcription, recognizer, transcribe_url, paths)
        recognizer.transcribe(paths[0], end=5, speakers="auto").save(directory / "warm-up.docx")
        post_files(transcribe_url, {"file": paths[0]}, end="5", speakers="auto", format="docx")
        if "transcription" in parts:
            measure_feature("bare words", ["--no-punctuation"], punctuation=False)
            measure_feature("punctuation (the default)", [])
            transcripts = measure_feature("punctuation and speakers", ["--speakers", "auto"], speakers="auto")
            measure_docx_output(transcribe_url, paths, transcripts)
        if "accurate" in parts:
            recognizer.load_accurate()
            post_files(transcribe_url, {"file": paths[0]}, end="1", accurate="true")
            measure_feature("`--accurate`", ["--accurate"], accurate=True)
        if "alignment" in parts:
            transcripts = [*map(recognizer.transcribe, paths)]
            for name, script_format in (("subtitles from a script", "txt"), ("re-timing subtitles", "srt")):
                measure_alignment(recognizer, f"{url}/align", paths, transcripts, name, script_format)
        if "hotwords" in parts:
            measure_hotwords(recognizer, paths[0])
        if "live" in parts:
            live_paths = write_recordings(directory, max(seconds // 6, 1))
            live_timings = [measure_cli("transcribe", path, "--live") for path in live_paths]
            print_results("`transcribe --live`, on a sixth of the audio", live_timings)
        if "text" in parts:
            measure_lm_build(directory, 2000 * seconds)
            measure_duplicate_names(directory, 500)
            measure_download(directory)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seconds", type=int, default=60, help="the duration of the typical recording")
    arguments = parser.parse_args()
    main(arguments.only, arguments.seconds)
