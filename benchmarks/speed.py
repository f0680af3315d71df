"""Throughput and peak memory, compared with the float32 encoder and faster-whisper."""

import argparse
import json
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import NamedTuple

import av
import numpy as np
import onnxruntime
from common import (
    PEAR,
    TEST,
    measure_cli,
    measure_python_process,
    measure_seconds,
    post_files,
    print_table_header,
    print_table_row,
    start_server,
)

from fa_eg2 import Recognizer
from fa_eg2._onnx.graph import Graph
from fa_eg2._runtime.threads import count_usable_cores
from fa_eg2.audio.media import load_audio
from fa_eg2.audio.rates import FRAME_RATE, SAMPLE_RATE
from fa_eg2.data.manifest import read_manifest
from fa_eg2.encoders.embeddinggemma.config import LAYER_COUNT, WIDTH
from fa_eg2.encoders.registry import open_encoder, resolve_spec

PARTS = ("matmul", "float32", "command", "peer")
ROUND_COUNT = 3
CLIP_PATHS = [clip.path for clip in read_manifest(TEST)]
TALK_PATHS = sorted(PEAR.parent.glob("audio/*"))[-8:]
INT8_OPERATIONS_PER_AUDIO_SECOND = 2 * LAYER_COUNT * 23 * WIDTH**2 * FRAME_RATE  # of the unpruned encoder

# A program is one system's loader, which defines `transcribe`, inside this template.
PROGRAM_TEMPLATE = """
import json, pathlib, sys, time
options, report_path, *paths = sys.argv[1:]
{loader}
start_time = time.perf_counter()
for path in paths:
    print(transcribe(path))
pathlib.Path(report_path).write_text(str(time.perf_counter() - start_time))
"""
WHISPER_LOADER = """
import faster_whisper
from fa_eg2.audio.media import load_audio  # faster-whisper's own decoder fails with PyAV 19
model = faster_whisper.WhisperModel(device="cpu", compute_type="int8", **json.loads(options))
def transcribe(path):
    return " ".join(segment.text for segment in model.transcribe(load_audio(path), language="fa")[0])
"""
FA_EG2_LOADER = """
from fa_eg2 import Recognizer
recognizer = Recognizer.from_pretrained(**json.loads(options))
def transcribe(path):
    return recognizer.transcribe(path).text
"""


class Mode(NamedTuple):
    """The same settings in each of the three interfaces."""

    recognizer: Recognizer
    flags: list[str]
    url: str


def compute_duration(paths: Sequence[Path]) -> float:
    return sum(len(load_audio(path)) for path in paths) / SAMPLE_RATE


def find_five_second_clip() -> Path:
    return min(CLIP_PATHS, key=lambda path: abs(compute_duration([path]) - 5))


def write_long_recording(path: Path, max_seconds: int | None) -> Path:
    """Write concatenated spontaneous speech as an MP3 file, truncated to `max_seconds`."""
    samples = np.concatenate([*map(load_audio, TALK_PATHS)])[: max_seconds and max_seconds * SAMPLE_RATE]
    frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
    frame.sample_rate = SAMPLE_RATE
    with av.open(path, "w") as file:
        stream = file.add_stream("mp3", 44_100, layout="mono")
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def compare_with_float32(clip_paths: Sequence[Path], long_path: Path, modes: Sequence[Mode]) -> None:
    """The measurements are interleaved, so that background load affects all of them equally."""
    from reference import ReferenceEncoder  # imports torch, which no other part needs

    reference = ReferenceEncoder()
    reference.measure_encoding_seconds(load_audio(CLIP_PATHS[0]))
    for mode in modes:
        mode.recognizer.transcribe(CLIP_PATHS[0])
        post_files(f"{mode.url}/transcribe", {"file": CLIP_PATHS[0]})
    batch_timers = {
        "in Python, loaded": lambda paths, mode: measure_seconds(mode.recognizer.transcribe_batch, paths),
        "by the command, start to exit": lambda paths, mode: measure_cli("transcribe", *paths, *mode.flags)[
            0
        ],
    }
    sequential_timers = {
        "one per call, in Python": lambda paths, mode: sum(
            measure_seconds(mode.recognizer.transcribe, path) for path in paths
        ),
        "one per call, through the server": lambda paths, mode: sum(
            measure_seconds(post_files, f"{mode.url}/transcribe", {"file": path}) for path in paths
        ),
    }
    print_table_header(
        "Times real time, and times the float32 encoder", "float32 encoder", "Default", "`--fast`"
    )
    for name, paths, timers in (
        (f"{len(clip_paths)} short clips", clip_paths, batch_timers | sequential_timers),
        ("one long recording", [long_path], batch_timers),
    ):
        windows = [window for path in paths for window in reference.split_windows(load_audio(path))]
        duration, timings, reference_seconds = compute_duration(paths), {label: [] for label in timers}, 0.0
        for round_index in range(ROUND_COUNT):
            reference_seconds += sum(
                map(reference.measure_encoding_seconds, windows[round_index::ROUND_COUNT])
            )
            for label, timer in timers.items():
                timings[label].append([timer(paths, mode) for mode in modes])
        for label, rounds in timings.items():
            medians = np.median(rounds, axis=0)
            cells = (f"{duration / seconds:.1f} = {reference_seconds / seconds:.1f}x" for seconds in medians)
            print_table_row(f"{name}, {duration:.0f} s, {label}", duration / reference_seconds, *cells)


def measure_command(long_path: Path) -> None:
    print_table_header("The command, start to exit", "Default", "`--fast`")
    for name, paths, round_count in (
        ("one clip of 5 s", [find_five_second_clip()], 5),
        (f"{len(CLIP_PATHS)} clips", CLIP_PATHS, 1),
        ("one long recording", [long_path], 1),
    ):
        results = (
            [measure_cli("transcribe", *paths, *flags) for _ in range(round_count)]
            for flags in ([], ["--fast"])
        )
        print_table_row(
            name, *("{:.2f} s, {:.0f} MB".format(*np.median(rounds, axis=0)) for rounds in results)
        )
    help_seconds = median(measure_cli("--help")[0] for _ in range(5))
    print(f"\n`fa-eg2 --help`: {help_seconds:.2f} s")


def compare_with_matmul() -> None:
    encoder, samples = open_encoder(resolve_spec()), np.concatenate([*map(load_audio, TALK_PATHS[:3])])
    operation_count = INT8_OPERATIONS_PER_AUDIO_SECOND * len(samples) / SAMPLE_RATE
    configurations = [(row_count, intra_op) for row_count in (256, 1024) for intra_op in (False, True)]
    matmul_rates, encoder_rates = [], []
    for _ in range(ROUND_COUNT):
        matmul_rates.append(max(measure_matmul_rate(*configuration) for configuration in configurations))
        encoder_rates.append(operation_count / measure_seconds(encoder.encode, samples))
    matmul_rate, encoder_rate = median(matmul_rates), median(encoder_rates)
    print_table_header("Int8 operations", "Billions per second")
    print_table_row("matrix multiplication alone, the best of four configurations", matmul_rate / 1e9)
    print_table_row(
        "the unpruned encoder on long audio", f"{encoder_rate / 1e9:.1f} ({encoder_rate / matmul_rate:.0%})"
    )


def measure_matmul_rate(row_count: int, intra_op: bool) -> float:
    """Return int8 operations per second. `intra_op` puts all cores on one product, not one on each."""
    rng, graph, options = np.random.default_rng(0), Graph(), onnxruntime.SessionOptions()
    weights = rng.integers(-2, 3, (WIDTH, 4 * WIDTH), np.int8)
    graph.output(
        "y", graph.op("MatMulInteger", graph.input("x", np.uint8, [row_count, WIDTH]), weights), np.int32
    )
    options.intra_op_num_threads = count_usable_cores() if intra_op else 1
    session = onnxruntime.InferenceSession(graph.serialize(), options)
    inputs = {"x": rng.integers(256, size=(row_count, WIDTH), dtype=np.uint8)}
    product_count = 2**16 // row_count
    with ThreadPoolExecutor(count_usable_cores()) as executor:
        map_products = map if intra_op else executor.map
        seconds = measure_seconds(
            lambda: sum(map_products(lambda _: len(session.run(None, inputs)), range(product_count)))
        )
    return 2 * weights.size * row_count * product_count / seconds


def compare_with_whisper(path: Path, report_path: Path, whisper_model: str, accurate: bool) -> None:
    """Transcribe `path` once with each system, in a Python process of its own."""
    whisper_options = {"model_size_or_path": whisper_model, "cpu_threads": count_usable_cores()}
    systems = {"faster-whisper": (WHISPER_LOADER, whisper_options), "fa-eg2": (FA_EG2_LOADER, {})}
    if accurate:
        systems["fa-eg2 `--accurate`"] = (FA_EG2_LOADER, {"accurate": True})
    duration, transcription_seconds = compute_duration([path]), {}
    columns = ("Seconds, once loaded", "Times real time", "Times faster-whisper", "Seconds, start to exit")
    print_table_header(f"One recording of {duration:.0f} s", *columns, "Peak MB")
    for name, (loader, options) in systems.items():
        command = ("-c", PROGRAM_TEMPLATE.format(loader=loader), json.dumps(options), report_path)
        measure_python_process(
            *command
        )  # load only, so that downloading and preparing the model are not measured
        process_seconds, peak_megabytes = measure_python_process(*command, path)
        seconds = transcription_seconds[name] = float(report_path.read_text())
        speedup = transcription_seconds["faster-whisper"] / seconds
        print_table_row(
            name, f"{seconds:.2f}", duration / seconds, speedup, f"{process_seconds:.2f}", peak_megabytes
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "whisper", nargs="?", default="large-v3-turbo", help="a faster-whisper size, repository or directory"
    )
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--seconds", type=int, help="truncate the long recording; `peer` then uses no other")
    parser.add_argument("--clips", type=int, help="the number of short clips in `float32`")
    parser.add_argument("--accurate", action="store_true", help="add accurate mode to `peer`")
    arguments = parser.parse_args()
    parts = [arguments.only] if arguments.only else PARTS
    with tempfile.TemporaryDirectory() as directory:
        long_path = write_long_recording(Path(directory, "long.mp3"), arguments.seconds)
        if "matmul" in parts:
            compare_with_matmul()
        if "float32" in parts:
            with start_server([]) as (default_url, _), start_server(["--fast"]) as (fast_url, _):
                default_mode = Mode(Recognizer.from_pretrained(), [], default_url)
                fast_mode = Mode(Recognizer.from_pretrained(fast=True), ["--fast"], fast_url)
                compare_with_float32(CLIP_PATHS[: arguments.clips], long_path, [default_mode, fast_mode])
        if "command" in parts:
            measure_command(long_path)
        if "peer" in parts:
            for path in [long_path] if arguments.seconds else [find_five_second_clip(), long_path]:
                compare_with_whisper(
                    path, Path(directory, "seconds.txt"), arguments.whisper, arguments.accurate
                )


if __name__ == "__main__":
    main()
