"""Resampling and downmixing to 16 kHz mono, without phase cancellation."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Any

import av
import av.filter
import numpy as np
from numpy.typing import NDArray

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.levels import MAX_AMPLITUDE, ScaleNormalizer
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.errors import AudioError

Chunk = NDArray[Any] | bytes

_SAMPLE_RATE_RANGE = range(1000, 768_001)
_STEP_SAMPLES = (
    SAMPLE_RATE // 10
)  # samples in a live block, and between two decisions on a channel's polarity
_MAX_CHANNELS = 64
_COVARIANCE_DECAY = 0.95  # per step
_INVERTED_CORRELATION = -0.3  # correlation with the loudest channel below which a channel counts as inverted


class MonoConverter:
    """Converts one stream to blocks of `[samples]` at 16 kHz.

    `channel`, counted from 1, selects a channel; None mixes them. Blocks last 0.1 s if `live` is set, and
    otherwise 1 s, which is much faster.
    """

    def __init__(
        self, channel: int | None = None, normalizer: ScaleNormalizer | None = None, *, live: bool = True
    ) -> None:
        self._channel, self.normalizer, self._live = channel, normalizer or ScaleNormalizer(), live
        self._fifo = av.AudioFifo()
        self._resampler: av.filter.Graph | None = None
        self._downmix = _Downmixer()
        self._odd_byte, self._channel_count = b"", 0

    def push(self, frame: av.AudioFrame) -> list[Floats]:
        """Take a decoded frame, and return the blocks that are complete."""
        blocks, frame.pts = [], None
        try:
            self._fifo.write(frame)
        except ValueError:  # the rate, channels or sample format changed, as they can in joined files
            blocks = self.flush()
            self._fifo.write(frame)
        if self._live or self._fifo.samples >= frame.sample_rate:
            blocks += self._resample()
        return blocks

    def push_chunk(self, chunk: Chunk, rate: int) -> Iterator[Floats]:
        """Take bytes of 16-bit mono PCM, or an array with any channels on its shorter axis."""
        if rate not in _SAMPLE_RATE_RANGE:
            raise AudioError(f"{rate!r} is not a sample rate in hertz")
        if isinstance(chunk, bytes | bytearray | memoryview):
            data = self._odd_byte + bytes(chunk)
            self._odd_byte = data[len(data) // 2 * 2 :]
            chunk = np.frombuffer(data, "<i2", len(data) // 2)
        rows = _to_channels_last(np.asarray(chunk), self._channel_count)
        self._channel_count = rows.shape[1]
        for start in range(0, len(rows), int(rate)):
            second = _to_float32(rows[start : start + int(rate)]).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(second, "flt", f"{rows.shape[1]} channels")
            frame.sample_rate = int(rate)
            yield from self.push(frame)

    def flush(self) -> list[Floats]:
        """Return the buffered samples. More frames may follow."""
        blocks = self._resample(is_last=True)
        self._fifo, self._resampler = av.AudioFifo(), None
        return blocks

    def _resample(self, *, is_last: bool = False) -> list[Floats]:
        if frame := self._fifo.read():
            frame.pts = None
            self._resampler = self._resampler or _build_resampler(
                frame, _STEP_SAMPLES if self._live else SAMPLE_RATE
            )
            self._resampler.push(frame)
        if self._resampler and is_last:
            self._resampler.push(None)
        frames: list[Any] = []
        with suppress(BlockingIOError, EOFError):
            while self._resampler:
                frames.append(self._resampler.pull())
        return [self._mix(self.normalizer(frame.to_ndarray().reshape(frame.samples, -1))) for frame in frames]

    def _mix(self, rows: Floats) -> Floats:
        if self._channel is not None:
            check_channel(self._channel, rows.shape[1])
        elif rows.shape[1] > 1:
            return self._downmix(rows.T.copy())
        return rows[:, (self._channel or 1) - 1].copy()


class _Downmixer:
    """Averages `[channels, samples]`, after inverting each channel that opposes the loudest one."""

    def __init__(self) -> None:
        self._covariance = np.zeros((0, 0))

    def __call__(self, channels: Floats) -> Floats:
        for start in range(0, channels.shape[1], _STEP_SAMPLES):
            step = channels[:, start : start + _STEP_SAMPLES]
            centred = step - step.sum(axis=1, keepdims=True) / step.shape[1]
            covariance = np.einsum("is,js->ij", centred, centred)
            if covariance.shape == self._covariance.shape:
                covariance = covariance + _COVARIANCE_DECAY * self._covariance
            self._covariance = covariance
            if covariance.min() < 0:
                power = covariance.diagonal()
                loudest = power.argmax()
                step[covariance[loudest] < _INVERTED_CORRELATION * np.sqrt(power * power[loudest])] *= -1
        return channels.mean(axis=0)


def convert_to_mono(chunks: Iterable[Chunk], rate: int, channel: int | None = None) -> Iterator[Floats]:
    """Convert arrays or PCM bytes as they arrive. Raises `AudioError` for invalid samples."""
    converter = MonoConverter(channel)
    for chunk in chunks:
        yield from converter.push_chunk(chunk, rate)
    yield from converter.flush()


def mix_tracks(tracks: Sequence[Iterator[Floats]]) -> Iterator[Floats]:
    """Mix streams of 16 kHz blocks that start together, until the longest has ended."""
    if len(tracks) == 1:
        yield from tracks[0]
        return
    downmix, silence = _Downmixer(), np.zeros(0, np.float32)
    for blocks in zip_longest(*map(_split_into_seconds, tracks), fillvalue=silence):
        length = max(map(len, blocks))
        yield downmix(np.stack([np.pad(block, (0, length - len(block))) for block in blocks]))


def check_channel(channel: int, channel_count: int) -> None:
    if not 1 <= channel <= channel_count:
        quantity = "is 1" if channel_count == 1 else f"are {channel_count}"
        raise AudioError(f"no channel {channel}; there {quantity}", "no_such_channel")


def _split_into_seconds(blocks: Iterable[Floats]) -> Iterator[Floats]:
    remainder = np.zeros(0, np.float32)
    for block in blocks:
        remainder = np.concatenate([remainder, block])
        while len(remainder) >= SAMPLE_RATE:
            second, remainder = np.split(remainder, [SAMPLE_RATE])
            yield second
    if len(remainder):
        yield remainder


def _build_resampler(frame: av.AudioFrame, block_size: int) -> av.filter.Graph:
    """Build a single-threaded resampler. PyAV's own starts a thread per core, with no option in older
    versions.
    """
    graph = av.filter.Graph()
    graph.threads = 1
    source = {"sample_rate": str(frame.sample_rate), "sample_fmt": frame.format.name}
    graph.link_nodes(
        graph.add("abuffer", channel_layout=frame.layout.name, **source),
        graph.add(
            "aformat", sample_rates=str(SAMPLE_RATE), sample_fmts="flt", channel_layouts=frame.layout.name
        ),
        graph.add("abuffersink"),
    ).configure()
    graph.set_audio_frame_size(block_size)
    return graph


def _to_channels_last(samples: NDArray[Any], channel_count: int) -> NDArray[Any]:
    """Return `[samples, channels]`. `channel_count`, from the previous chunk, disambiguates very short
    chunks.
    """
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "iuf" or samples.dtype == np.int64:
        raise AudioError("samples must be a 1-d or 2-d array of floats, int16 or int32")
    if samples.ndim == 1 or not samples.size:
        return samples.reshape(-1, 1)
    channel_count = channel_count if channel_count in samples.shape else min(samples.shape)
    if channel_count > _MAX_CHANNELS:
        raise AudioError(f"an array of shape {samples.shape} has over {_MAX_CHANNELS} channels")
    return samples if samples.shape[1] == channel_count else samples.T


def _to_float32(samples: NDArray[Any]) -> Floats:
    if samples.dtype.kind != "f":
        samples = samples / 2.0 ** (8 * samples.itemsize - 1) - (samples.dtype.kind == "u")
    elif not np.abs(samples).max() < MAX_AMPLITUDE:
        raise AudioError("float samples must be finite and within ±1")
    return np.ascontiguousarray(samples, np.float32)
