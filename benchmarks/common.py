"""Shared by the benchmarks: paths in `../shared`, timing of each interface, and Markdown tables."""

import os
import subprocess
import sys
import tempfile
import time
import wave
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx2
import numpy as np
import psutil

from fa_eg2 import Recognizer
from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.data.clips import ClipLoader
from fa_eg2.data.manifest import read_manifest
from fa_eg2.model.acoustic.posteriors import Posteriors
from fa_eg2.pipeline.posterior_stream import PosteriorStream
from fa_eg2.server.copies import DIRECTORY_VARIABLE

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("FA_EG2_SHARED", ROOT.parent / "shared"))
DEV, TEST = (SHARED / f"speech/common-voice/{name}.tsv" for name in ("dev", "test"))
TRAIN, DARI = SHARED / "speech/common-voice/train.tsv", SHARED / "speech/dari-prompts/manifest.tsv"
COURSE = SHARED / "speech/course/manifest.tsv"
STORIES, PEAR = SHARED / "speech/stories/manifest.tsv", SHARED / "speech/pear/segments.tsv"

HTTP = httpx2.Client(timeout=None, trust_env=False)
# On Linux a child's peak RSS includes its parent's at the fork, so a small launcher process forks it.
_LAUNCHER = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def load_manifest_clips(manifest: Path, speakers: Sequence[str] = ()) -> tuple[list[str], list[Floats]]:
    clips = [clip for clip in read_manifest(manifest) if not speakers or clip.speaker in speakers]
    return [clip.text for clip in clips], list(map(ClipLoader(), clips))


def compute_posteriors(recognizer: Recognizer, samples: Floats) -> list[Posteriors]:
    """Return the decoder's input in `transcribe`, so that several decoders can share one encoding."""
    stream = PosteriorStream(recognizer.acoustic_model, words=True)
    stream.submit(samples)
    stream.flush()
    return [block for output in stream.read(drain=True) for block in output.posteriors]


def concatenate_clips(
    clips: Sequence[Floats], pauses: Iterable[float]
) -> tuple[Floats, list[tuple[float, float]]]:
    """Concatenate `clips` with a pause before each. Return the samples and each clip's span."""
    parts = [
        part for pause, clip in zip(pauses, clips, strict=False) for part in (generate_silence(pause), clip)
    ]
    boundaries = (np.cumsum([len(part) for part in parts]) / SAMPLE_RATE).tolist()
    return np.concatenate(parts), list(zip(boundaries[::2], boundaries[1::2], strict=True))


def generate_silence(seconds: float) -> Floats:
    return np.zeros(round(seconds * SAMPLE_RATE), np.float32)


def encode_pcm(samples: Floats) -> bytes:
    return (samples.clip(-1, 1) * 32767).astype("<i2").tobytes()


def write_wav(path: Path, samples: Floats, repeats: float = 1) -> Path:
    """Write `samples`, repeated `repeats` times, as a 16 kHz WAV file."""
    length = round(len(samples) * repeats)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for start in range(0, length, len(samples)):
            file.writeframes(encode_pcm(samples[: length - start]))
    return path


def measure_seconds(function: Callable[..., object], *arguments: object, **options: object) -> float:
    start_time = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start_time


def measure_python_process(*arguments: object) -> tuple[float, int]:
    """Run Python with `arguments`, and return its wall time in seconds and its peak RSS in MB."""
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    seconds, kilobytes = result.stdout.split()
    return float(seconds), round(int(kilobytes) * 1024 / 1e6)


def measure_cli(*arguments: object) -> tuple[float, int]:
    return measure_python_process("-m", "fa_eg2", *arguments)


@contextmanager
def start_server(flags: Sequence[str]) -> Iterator[tuple[str, psutil.Process]]:
    """Run `fa-eg2 serve` with `flags`, and yield its URL and process."""
    with (
        tempfile.TemporaryDirectory() as directory,
        (log_path := Path(directory, "log")).open("w") as log_file,
    ):
        command = [sys.executable, "-m", "fa_eg2", "serve", "--port", "0", *flags]
        environment = os.environ | {DIRECTORY_VARIABLE: directory}
        server = subprocess.Popen(command, env=environment, stderr=log_file, cwd=ROOT)
        try:
            while not (urls := [word for word in log_path.read_text().split() if word.startswith("http://")]):
                if server.poll() is not None:
                    sys.exit(log_path.read_text())
                time.sleep(0.1)
            yield urls[0], psutil.Process(server.pid)
        finally:
            server.terminate()
            server.wait()


def post_files(url: str, files: Mapping[str, Path], **fields: str) -> None:
    """Send one multipart request, and raise on an error status."""
    contents = {name: (path.name, path.read_bytes()) for name, path in files.items()}
    HTTP.post(url, files=contents, data=fields).raise_for_status()


def print_table_header(*cells: str) -> None:
    print()
    print_table_row(*cells)
    print("|---" + "|--:" * (len(cells) - 1) + "|")


def print_table_row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )
