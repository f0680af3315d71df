import io
import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import av
import numpy as np

from fa_eg2.model.acoustic.posteriors import CLASS_COUNT, Posteriors
from fa_eg2.text.letters import ALPHABET, BLANK

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests/fixtures"
SAMPLE = ROOT / "sample_fa.wav"
SMOKE = ROOT / "fa_eg2/smoke/smoke.tsv"


def encode_audio(samples, container="wav", codec="pcm_s16le", rate=16000, **options):
    """Return a media file's bytes, from 16 kHz `[samples]` or `[2, samples]`."""
    channels = np.atleast_2d(samples).astype(np.float32)
    layout = "mono" if len(channels) == 1 else "stereo"
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(channels), "fltp", layout)
    frame.sample_rate, frame.pts = 16000, 0
    file = io.BytesIO()
    with av.open(file, "w", container, options=options) as output:
        stream = output.add_stream(codec, rate, layout=layout)
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def make_posteriors(*frames):
    """Return posteriors with a blank after each letter. `_` is a blank; a dict is a distribution."""
    rows = []
    for part in frames:
        for probabilities in [part] if isinstance(part, dict) else [{letter: 1.0} for letter in part]:
            row = np.zeros((2, CLASS_COUNT), np.float32)
            row[1, BLANK] = 1
            for letter, probability in probabilities.items():
                row[0, BLANK if letter == "_" else ALPHABET.index(letter)] = probability
            rows.append(row)
    return Posteriors(0, np.concatenate(rows))


def split_at(items, indices):
    """Split `items` at `indices`, which wrap around its length."""
    bounds = [0, *sorted(index % (len(items) + 1) for index in indices), len(items)]
    return [items[start:end] for start, end in pairwise(bounds)]


def build_command(*arguments, launcher=()):
    return [sys.executable, *launcher, "-m", "fa_eg2", *map(str, arguments)]


def run_command(*arguments, launcher=(), **environment):
    """Run a command in a subprocess, and return its stdout and stderr."""
    process = subprocess.run(
        build_command(*arguments, launcher=launcher),
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout, process.stderr
