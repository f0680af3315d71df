"""Batch transcription, in which a failure or Ctrl-C does not discard other results."""

import logging
import signal
import sys
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from fa_eg2.batch.outputs import OutputDirectory
from fa_eg2.batch.progress import ProgressBar
from fa_eg2.batch.tasks import AudioOpener, TranscriptionTask
from fa_eg2.errors import AudioError, InputError, format_error
from fa_eg2.formats import render
from fa_eg2.formats.confidence import DoubtCounter
from fa_eg2.formats.gaps import Gap, create_gap_segment, find_gaps, split_at_gaps
from fa_eg2.formats.omissions import describe_omissions
from fa_eg2.pipeline.options import TranscriptionOptions
from fa_eg2.pipeline.session import TranscriptionSession
from fa_eg2.recognizer import Recognizer
from fa_eg2.results import Segment, Transcript

log = logging.getLogger(__name__)

DONE, SKIPPED, DAMAGED, FAILED, STOPPED = ("transcribed", "already done", "damaged", "failed", "interrupted")
SILENT, FOREIGN = "with no speech", "in another language"


class TranscriptionJob:
    """Transcribes tasks in order, logs each one's errors, and counts the outcomes.

    Args:
        load_recognizer: Returns the same recognizer on every call. It is not called for a single file that
            cannot be opened, so a mistyped path fails before the first download.
        live, raw_rate: See `AudioOpener`.
        is_fast: Whether the recognizer uses `--fast`, which the low-confidence warning then mentions.
    """

    def __init__(
        self,
        load_recognizer: Callable[[], Recognizer],
        options: TranscriptionOptions,
        *,
        live: bool = False,
        raw_rate: int | None = None,
        doubt_advice: str = "",
    ) -> None:
        self._doubt_advice = doubt_advice
        self._load_recognizer, self.options, self._live = load_recognizer, options, live
        self._open_audio = AudioOpener(live=live, raw_rate=raw_rate)
        self._outcomes: Counter[str] = Counter()
        self._current_session: TranscriptionSession | None = None
        self._interrupted = False

    @property
    def exit_code(self) -> int:
        return 130 if self._interrupted else int(bool(self._outcomes[FAILED] + self._outcomes[DAMAGED]))

    def format_summary(self) -> str:
        """Return the outcome counts, as in `2 transcribed, 1 failed`."""
        return ", ".join(f"{count} {outcome}" for outcome, count in self._outcomes.items() if count)

    def generate_transcripts(self, tasks: Sequence[TranscriptionTask]) -> Iterator[Transcript]:
        """Yield a transcript for each task, until Ctrl-C. An incomplete one has its `error` set."""
        for transcript in self.transcribe(tasks):
            doubt_counter = DoubtCounter()
            doubt_counter.add_words(transcript.words)
            self._report_outcome(transcript, doubt_counter)
            yield transcript

    def generate_segments(self, task: TranscriptionTask, *, mark_gaps: bool = False) -> Iterator[Segment]:
        """Yield the segments of `task`. Only the last is retained, so a live stream may be unbounded.

        Args:
            mark_gaps: Yield a `GapSegment` at each gap. Those of damaged audio come last, since the decoder
                reports damage at the end.
        """
        doubt_counter = DoubtCounter()
        if failure := _probe_open_failure(task):
            self._report_outcome(failure, doubt_counter)
            return
        last_segment: list[Segment] = []
        marked_gaps: list[Gap] = []
        with self._track_progress([task]) as bar:
            session = self._start_session(task)
            for segment in self._run_session(session, bar):
                new_gaps = []
                if segment.final:
                    last_segment, last_start = [segment], segment.words[-1].start
                    doubt_counter.add_words(segment.words)
                    spans = session.stream.foreign_speech[len(marked_gaps) :] if mark_gaps else ()
                    new_gaps = [Gap(s.start, s.end, "foreign_speech") for s in spans if s.start < last_start]
                    marked_gaps += new_gaps
                yield from split_at_gaps(segment, deque(new_gaps))
        transcript = _build_transcript(task, session, last_segment)
        if mark_gaps and (last_segment or not transcript.error):
            yield from map(create_gap_segment, sorted(set(find_gaps(transcript)) - set(marked_gaps)))
        self._report_outcome(transcript, doubt_counter)

    def write_outputs(
        self,
        tasks: Sequence[TranscriptionTask],
        directory: OutputDirectory,
        formats: Sequence[str],
        shard: slice,
    ) -> None:
        """Write the outputs that are missing from `directory`, for the tasks in `shard`."""
        pending, planned = [], set()
        # Assign names to all tasks, so that the jobs of different shards agree on them.
        for task, all_targets in [(task, directory.assign_targets(task, formats)) for task in tasks][shard]:
            targets = [
                target for target in all_targets if target not in planned and not directory.is_done(target)
            ]
            planned.update(targets)
            writable = []
            for target in targets:
                with self._record_failure():
                    directory.check_writable(target)
                    writable.append(target)
            self._outcomes[SKIPPED] += not targets
            if writable:
                pending.append((task, writable))
        for transcript, (_, targets) in zip(
            self.generate_transcripts([task for task, _ in pending]), pending, strict=False
        ):
            for target in targets if transcript.segments or not transcript.error else ():
                with self._record_failure():
                    content = render(
                        transcript,
                        target.format_name,
                        directory.subtitle_options,
                        highlight=directory.highlight,
                    )
                    directory.write_target(target, content, is_complete=not transcript.error)

    def transcribe(self, tasks: Sequence[TranscriptionTask]) -> Iterator[Transcript]:
        """Yield a transcript for each task, without logging or counting outcomes."""
        if len(tasks) == 1 and (failure := _probe_open_failure(tasks[0])):
            yield failure
        elif tasks:
            with self._track_progress(tasks) as bar:
                for task, session in zip(
                    tasks,
                    self._load_recognizer().preload_sessions(map(self._start_session, tasks)),
                    strict=True,
                ):
                    if not self._interrupted:
                        yield _build_transcript(task, session, self._run_session(session, bar))
                    if self._interrupted:
                        return

    @contextmanager
    def _track_progress(self, tasks: Sequence[TranscriptionTask]) -> Iterator[ProgressBar]:
        """Load the model and show progress. Ctrl-C then stops the current session, keeping its words."""

        def interrupt() -> None:
            has_results = any(self._outcomes[outcome] for outcome in (DONE, SILENT, FOREIGN))
            if self._current_session is None or not (self._current_session.duration or has_results):
                raise KeyboardInterrupt  # no results yet, and a read from a pipe may be blocking
            self._interrupted = True
            self._current_session.stop()

        self._load_recognizer()
        show_progress = sys.stderr.isatty() and not self._live
        durations = [_get_duration(task) if show_progress else 0.0 for task in tasks]
        with ProgressBar(durations) as bar, _handle_first_interrupt(interrupt):
            yield bar

    def _start_session(self, task: TranscriptionTask) -> TranscriptionSession:
        return self._load_recognizer().create_session(
            self._open_audio(task), self.options, live=self._live, dialogue=task.dialogue
        )

    def _run_session(self, session: TranscriptionSession, bar: ProgressBar) -> Iterator[Segment]:
        self._current_session = session
        yield from session.iter_segments(bar)
        bar.finish_recording()

    def _report_outcome(self, transcript: Transcript, doubt_counter: DoubtCounter) -> None:
        """Log a transcript's warnings and error, and count its outcome."""
        for message in describe_omissions(transcript):
            log.warning("%s", message)
        if doubt_counter.is_mostly_doubtful:
            log.warning(
                "%s: %d of %d words are doubtful; check the transcript against the audio%s",
                transcript.path,
                doubt_counter.doubtful_count,
                doubt_counter.word_count,
                self._doubt_advice,
            )
        outcome = DONE if transcript.segments else SILENT if transcript.is_silent else FOREIGN
        if transcript.error:
            log.error("%s", transcript.error)
            outcome = STOPPED if self._interrupted else DAMAGED if transcript.duration else FAILED
        self._outcomes[outcome] += 1

    @contextmanager
    def _record_failure(self) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            log.error("%s", format_error(error))
            self._outcomes[FAILED] += 1


def _build_transcript(
    task: TranscriptionTask, session: TranscriptionSession, segments: Iterable[Segment]
) -> Transcript:
    transcript = session.build_transcript(segment for segment in segments if segment.final)
    interrupt_message = (
        f"{task.label}: interrupted at {transcript.duration:.1f} s" if session.stopped else None
    )
    return replace(transcript, path=task.label, error=transcript.error or interrupt_message)


def _probe_open_failure(task: TranscriptionTask) -> Transcript | None:
    """Return an error transcript if `task` cannot be opened. Pipes are skipped: a probe consumes them."""
    try:
        if task.clip and not (task.clip.path.is_fifo() or task.clip.path.is_char_device()):
            task.open_source().split_channels()
    except AudioError as error:
        return Transcript((), 0.0, path=task.label, error=str(error))
    return None


def _get_duration(task: TranscriptionTask) -> float:
    if task.clip and task.clip.end:
        return task.clip.end - task.clip.start
    return (task.open_source().seconds or 0.0) if task.is_file else 0.0


@contextmanager
def _handle_first_interrupt(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` on the first Ctrl-C in the block. A second one raises `KeyboardInterrupt`."""
    if threading.current_thread() is not threading.main_thread():  # only it receives signals
        yield
        return

    def handle_signal(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        callback()

    previous_handler = signal.signal(signal.SIGINT, handle_signal)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)
