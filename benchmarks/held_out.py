"""The held-out evaluation sets, all of which have verbatim references."""

import csv
from functools import cache
from typing import NamedTuple

import numpy as np
from common import COURSE, DEV, TEST, load_manifest_clips
from scipy.signal import resample_poly

from fa_eg2._runtime.arrays import Floats
from fa_eg2.training.data.augment.noise import add_noise, generate_coloured_noise

NOISE_SNR_DB = 10


class EvaluationSet(NamedTuple):
    references: list[str]
    clips: list[Floats]


@cache
def load_evaluation_set(name: str) -> EvaluationSet:
    """Load `dev`, `test`, `test-noise`, `test-8khz`, `dialogues` or `prose`."""
    if name in ("dialogues", "prose"):
        return _load_course_lessons("dialogue" if name == "dialogues" else "prose")
    if name in ("dev", "test"):
        return EvaluationSet(*load_manifest_clips(DEV if name == "dev" else TEST))
    rng = np.random.default_rng(0)
    degrade = {
        "test-noise": lambda clip: add_noise(clip, generate_coloured_noise(len(clip), rng), NOISE_SNR_DB),
        "test-8khz": lambda clip: resample_poly(resample_poly(clip, 1, 2), 2, 1).astype(np.float32),
    }[name]
    references, clips = load_evaluation_set("test")
    return EvaluationSet(references, [*map(degrade, clips)])


def _load_course_lessons(style: str) -> EvaluationSet:
    with COURSE.open(encoding="utf-8", newline="") as file:
        styles = [row["style"] for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)]
    lessons = zip(styles, *load_manifest_clips(COURSE), strict=True)
    selected = [(text, clip) for lesson_style, text, clip in lessons if lesson_style == style]
    return EvaluationSet([text for text, _ in selected], [clip for _, clip in selected])
