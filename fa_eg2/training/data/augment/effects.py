"""Waveform augmentation: speaker, room, noise and channel effects."""

import io
from collections.abc import Sequence
from fractions import Fraction

import av
import numpy as np
from scipy.signal import fftconvolve, resample_poly

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.edges import compute_hop_decibels
from fa_eg2.audio.media import load_audio
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.training.data.augment.noise import (
    add_noise,
    apply_equalizer,
    generate_coloured_noise,
    generate_music,
    generate_tones,
    scale_to_rms,
)
from fa_eg2.training.data.augment.sounds import SoundBank

_HOP = SAMPLE_RATE // 100  # samples in each loudness measurement
Rng = np.random.Generator


def perturb_pitch_and_tempo(samples: Floats, rng: Rng) -> Floats:
    """Randomly shift pitch and formants, change the tempo, and trim the surrounding silence."""
    if rng.random() < 0.85:
        samples = _trim_silence(samples, rng.uniform(0.03, 0.25), rng.uniform(0.05, 0.25))
    pitch = Fraction(int(rng.integers(33, 52)), 40)
    samples = resample_poly(samples, pitch.denominator, pitch.numerator).astype(np.float32)
    return _change_tempo(samples, rng.uniform(0.88, 1.4) / pitch)


def concatenate_with_pauses(clips: Sequence[Floats], rng: Rng) -> Floats:
    """Concatenate the clips at random levels, mostly with short pauses and rarely with long ones."""
    parts = []
    for clip in clips:
        pause = rng.uniform(0, 2) if rng.random() < 0.08 else rng.choice([0, rng.uniform(0, 0.2)])
        parts += [np.zeros(int(pause * SAMPLE_RATE), np.float32), scale_to_rms(clip, rng.uniform(0.03, 0.08))]
    return np.concatenate(parts)


def simulate_channel(samples: Floats, rng: Rng, sounds: SoundBank, voices: Sequence[Floats] = ()) -> Floats:
    """Apply random reverberation, noise, filtering, gain and coding. `voices` supply babble noise."""
    if rng.random() < 0.4:
        samples = _add_reverberation(samples, rng, sounds)
    if rng.random() < 0.7:
        if voices and rng.random() < 0.15:
            samples = add_noise(samples, _generate_babble(len(samples), voices, rng), rng.uniform(8, 25))
        else:
            samples = add_noise(samples, sample_background(len(samples), rng, sounds), rng.uniform(4, 26))
    if rng.random() < 0.8:
        frequencies = np.geomspace(80, 8000, 10)
        decibels = rng.normal(0, 5, 10) + np.linspace(-1, 1, 10) * rng.normal(0, 5)
        samples = apply_equalizer(samples, list(frequencies), list(decibels))
    if rng.random() < 0.2:
        cutoff = rng.choice([3400, 3800, rng.uniform(3000, 7000)])
        samples = apply_equalizer(samples, [0, rng.uniform(50, 350), cutoff, cutoff + 300], [-40, 0, 0, -80])
    samples = scale_to_rms(samples, 10 ** (rng.triangular(-62, -22, -12) / 20)).clip(-1, 1)
    return _apply_opus_codec(samples, int(rng.integers(8, 24)) * 1000) if rng.random() < 0.15 else samples


def sample_background(length: int, rng: Rng, sounds: SoundBank) -> Floats:
    """Sample a non-speech signal: usually a recording from `sounds` if it has any, else a generated one."""
    sound_kind = str(rng.choice(["music", "noise", "generated"], p=[0.4, 0.35, 0.25]))
    if sounds.has_kind(sound_kind):
        return sounds.sample_excerpt(sound_kind, length, rng)
    draw = rng.random()
    if draw < 0.1:
        return generate_tones(length, rng)
    if draw < 0.4:
        return generate_music(length, rng)
    log_gain = np.interp(np.arange(length), np.linspace(0, length, 24), rng.normal(0, rng.uniform(0, 1), 24))
    return generate_coloured_noise(length, rng, rng.uniform(0, 6)) * np.exp(log_gain, dtype=np.float32)


def _trim_silence(samples: Floats, leading_seconds: float, trailing_seconds: float) -> Floats:
    """Trim silence from both ends with a conservative threshold, and keep the given margins."""
    decibels = compute_hop_decibels(samples)
    if not len(decibels):
        return samples
    floor, peak = np.percentile(decibels, [10, 98])
    active_offsets = np.flatnonzero(decibels >= np.clip(floor + 8, peak - 40, peak - 22)) * _HOP
    return samples[
        max(active_offsets[0] - int(leading_seconds * SAMPLE_RATE), 0) : active_offsets[-1]
        + _HOP
        + int(trailing_seconds * SAMPLE_RATE)
    ]


def _generate_babble(length: int, voices: Sequence[Floats], rng: Rng) -> Floats:
    # Reversed, so that they contain no words.
    reversed_voices = (voices[i][::-1] for i in rng.integers(len(voices), size=5))
    layers = [
        np.roll(np.resize(scale_to_rms(voice, 1), length), rng.integers(length)) for voice in reversed_voices
    ]
    return np.asarray(np.sum(layers, axis=0))


def _add_reverberation(samples: Floats, rng: Rng, sounds: SoundBank) -> Floats:
    if sounds.has_kind("room") and rng.random() < 0.3:
        response = sounds.sample_file("room", rng)
        response = response[np.abs(response).argmax() :][:SAMPLE_RATE]
    else:
        length = int(rng.uniform(0.1, 0.8) * SAMPLE_RATE)
        response = generate_coloured_noise(length, rng, rng.uniform(0, 2)) * np.geomspace(
            1, 1e-3, length, dtype=np.float32
        )
    response *= 10 ** (-rng.uniform(-3, 12) / 20) / np.sqrt(np.square(response).sum() + 1e-12)
    response[0] = 1
    return np.asarray(fftconvolve(samples, response.astype(np.float32))[: len(samples)])


def _change_tempo(samples: Floats, tempo: float) -> Floats:
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add_abuffer(
        format="flt", sample_rate=SAMPLE_RATE, layout="mono", time_base=Fraction(1, SAMPLE_RATE)
    )
    graph.link_nodes(source, graph.add("atempo", f"{tempo:.3f}"), graph.add("abuffersink")).configure()
    graph.push(_make_audio_frame(samples))
    graph.push(None)
    parts = []
    while True:
        try:
            parts.append(graph.pull().to_ndarray()[0])
        except av.EOFError:
            return np.concatenate(parts) if parts else samples


def _apply_opus_codec(samples: Floats, bit_rate: int) -> Floats:
    file = io.BytesIO()
    with av.open(file, "w", "ogg") as container:
        stream = container.add_stream("libopus", SAMPLE_RATE, {"compression_level": "0"}, layout="mono")
        stream.codec_context.bit_rate = bit_rate
        container.mux([*stream.encode(_make_audio_frame(samples)), *stream.encode(None)])
    file.seek(0)
    return load_audio(file)


def _make_audio_frame(samples: Floats) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples)[None], "flt", "mono")
    frame.sample_rate = SAMPLE_RATE
    return frame
