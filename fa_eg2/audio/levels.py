"""Normalisation of float samples that are stored at integer scale, or that contain NaNs."""

import numpy as np

from fa_eg2._runtime.arrays import Floats

MAX_AMPLITUDE = 16  # relative to full scale; above any recorder's headroom
_SCALES = (2.0**15, 2.0**23, 2.0**31)


class ScaleNormalizer:
    """Scales one recording's samples to [-1, 1], and zeroes invalid ones."""

    def __init__(self, scale: float = 1.0) -> None:
        self.scale = scale
        self.invalid_count = 0  # samples so far that were invalid in every channel

    def __call__(self, rows: Floats) -> Floats:
        """`rows` is `[samples, channels]`."""
        magnitudes = np.abs(rows)
        if not magnitudes.max() <= MAX_AMPLITUDE * self.scale:  # true for NaN too
            is_valid = magnitudes <= 2 * _SCALES[-1]
            self.invalid_count += int((~is_valid.any(axis=1)).sum())
            # Use a percentile, so that one outlier cannot attenuate the rest of the recording.
            if is_valid.all() and (level := np.percentile(magnitudes, 99)) > MAX_AMPLITUDE * self.scale:
                self.scale = next(scale for scale in _SCALES if level <= 2 * scale)
            rows = np.where(magnitudes <= MAX_AMPLITUDE * self.scale, rows, 0)
        return rows if self.scale == 1 else rows / self.scale
