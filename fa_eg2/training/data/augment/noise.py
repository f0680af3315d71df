"""Generated non-speech signals, for augmentation and for robustness tests."""

import numpy as np

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.rates import SAMPLE_RATE


def apply_equalizer(samples: Floats, frequencies: list[float], gains_db: list[float]) -> Floats:
    """Apply the gain curve that interpolates `gains_db` at `frequencies`, in Hz."""
    fft_size = 1 << len(samples).bit_length()
    curve = np.interp(np.fft.rfftfreq(fft_size, 1 / SAMPLE_RATE), frequencies, gains_db)
    spectrum = np.fft.rfft(samples, fft_size) * (10 ** (curve / 20)).astype(np.float32)
    return np.fft.irfft(spectrum)[: len(samples)].astype(np.float32)


def generate_coloured_noise(length: int, rng: np.random.Generator, slope: float = 3.0) -> Floats:
    """Noise that falls by `slope` dB an octave: 0 is white, 3 pink, 6 brown."""
    octaves = range(9)
    white = rng.standard_normal(length, np.float32)
    return apply_equalizer(
        white, [31.25 * 2**octave for octave in octaves], [-slope * octave for octave in octaves]
    )


def generate_tones(length: int, rng: np.random.Generator) -> Floats:
    """A hum, a dial tone or beeps."""
    time = np.arange(length) / SAMPLE_RATE
    pitches = np.exp(rng.uniform(np.log(50), np.log(4000), rng.integers(1, 4)))
    sound = np.sin(2 * np.pi * pitches[:, None] * time).sum(axis=0)
    gate = time * rng.uniform(0.2, 4) % 1 < rng.choice([0.3, 0.6, 1, 1])
    return np.asarray(sound * gate, np.float32)


def generate_music(length: int, rng: np.random.Generator) -> Floats:
    """A few random melodic lines, plucked or bowed, over a drum."""
    sound = np.zeros(length, np.float32)
    beat = int(rng.uniform(0.12, 0.5) * SAMPLE_RATE)
    for _ in range(rng.integers(1, 4)):
        time = np.arange(beat * rng.choice([1, 2, 4]), dtype=np.float32) / SAMPLE_RATE
        envelope = np.minimum(time / rng.choice([0.003, 0.05]), 1) * np.exp(-time * rng.uniform(0, 8))
        vibrato_time = time + rng.choice([0, 4e-4]) * np.sin(2 * np.pi * 5.5 * time)
        timbre = rng.random(10) / np.arange(1, 11) ** rng.uniform(0.3, 2)
        root = rng.uniform(60, 450)
        for start in range(0, length, len(time)):
            partials = root * 2 ** (rng.integers(15) / 12) * np.arange(1, 11)
            waves = np.sin((2 * np.pi * partials[:, None] * vibrato_time).astype(np.float32))
            note = envelope * (waves * (timbre * (partials < SAMPLE_RATE / 2))[:, None]).sum(axis=0)
            sound[start : start + len(time)] += note[: length - start]
    drum_envelope = np.exp(-(np.arange(length) % (2 * beat)) / rng.uniform(200, 1500))
    drum = scale_to_rms(
        generate_coloured_noise(length, rng, rng.uniform(0, 6)) * drum_envelope, compute_rms(sound)
    )
    return np.asarray(sound + rng.choice([0, 0.3, 0.8]) * drum, np.float32)


def compute_rms(samples: Floats) -> float:
    return float(np.sqrt(np.square(samples).mean()))


def scale_to_rms(samples: Floats, target_rms: float) -> Floats:
    return samples * np.float32(target_rms / max(compute_rms(samples), 1e-9))


def add_noise(speech: Floats, noise: Floats, snr: float) -> Floats:
    return speech + scale_to_rms(noise, compute_rms(speech) * 10 ** (-snr / 20))
