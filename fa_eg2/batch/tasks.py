"""The tasks of a batch job, and access to their audio."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.mixing import convert_to_mono
from fa_eg2.audio.source import AudioSource, Selection
from fa_eg2.batch.inputs import InputRecording
from fa_eg2.data.clips import ClipLoader
from fa_eg2.data.manifest import Clip
from fa_eg2.errors import AudioError, InputError


@dataclass(frozen=True)
class TranscriptionTask:
    """The unit of work for one transcript: an input and the selected part of it."""

    label: str  # its name in output and messages
    clip: Clip | None  # None is standard input
    relative_path: Path  # within the output directory, with the recording's suffix
    selection: Selection
    dialogue: bool = False  # whether each channel is a speaker
    # One channel of a pipe that has already been read.
    buffered_source: AudioSource | None = field(default=None, compare=False)

    @property
    def is_file(self) -> bool:
        """Whether the input is a regular file, which, unlike a pipe, can be reopened."""
        return self.clip is not None and self.clip.path.is_file()

    def open_source(self, *, live: bool = False) -> AudioSource:
        audio = self.clip.path if self.clip else sys.stdin.buffer
        selection = self.selection
        if self.clip and self.clip.is_excerpt:
            selection = replace(selection, start=self.clip.start, end=self.clip.end)
        return self.buffered_source or AudioSource(audio, None, selection, self.label, live=live)


def create_tasks(
    inputs: Iterable[InputRecording], selection: Selection, *, split_channels: bool, speakers: bool
) -> list[TranscriptionTask]:
    """Return a task for each input.

    Args:
        split_channels: Transcribe the channels separately: as one dialogue if `speakers` is set, and
            otherwise as one task per channel.
    """
    tasks = [
        TranscriptionTask(
            recording.label, recording.clip, recording.relative_path, selection, split_channels and speakers
        )
        for recording in inputs
    ]
    if (selection.start or selection.end) and any(task.clip and task.clip.is_excerpt for task in tasks):
        raise InputError("the manifest gives times of its own, so leave out --start and --end")
    return (
        [channel_task for task in tasks for channel_task in _split_by_channel(task)]
        if split_channels and not speakers
        else tasks
    )


def _split_by_channel(task: TranscriptionTask) -> Iterator[TranscriptionTask]:
    try:
        sources = task.open_source().split_channels()
    except AudioError:
        yield task  # the error is reported when the task runs
        return
    for number, source in enumerate(sources, 1):
        selection, buffered_source = replace(task.selection, channel=number), None if task.is_file else source
        yield replace(
            task, label=f"{task.label}#ch{number}", selection=selection, buffered_source=buffered_source
        )


class AudioOpener:
    """Opens tasks' audio. Consecutive manifest excerpts share one decoding pass over their recording.

    Args:
        live: Read a pipe incrementally.
        raw_rate: If set, standard input is headerless 16-bit mono PCM at this sample rate.
    """

    def __init__(self, *, live: bool, raw_rate: int | None) -> None:
        self._live, self._raw_rate = live, raw_rate
        self._get_clip_loader = cache(ClipLoader)

    def __call__(self, task: TranscriptionTask) -> Iterable[Floats]:
        if rate := self._raw_rate:
            return convert_to_mono(iter(lambda: sys.stdin.buffer.read(rate // 10), b""), rate)
        if task.clip and task.clip.is_excerpt and not task.dialogue:
            return self._get_clip_loader(task.selection.channel, task.selection.track).iterate_blocks(
                task.clip
            )
        return task.open_source(live=self._live)
