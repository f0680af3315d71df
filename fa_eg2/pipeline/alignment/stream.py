"""Feeding a recording to the aligner, in the loop that transcription uses."""

from collections.abc import Iterable
from dataclasses import replace

from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.source import AudioSource
from fa_eg2.errors import InputError
from fa_eg2.formats.scripts import Script
from fa_eg2.model.acoustic.model import AcousticModel
from fa_eg2.pipeline.alignment.aligner import AlignedScript, align_script
from fa_eg2.pipeline.alignment.matching import TokenMatch
from fa_eg2.pipeline.alignment.peaks import PeakFinder
from fa_eg2.pipeline.alignment.tokens import tokenize
from fa_eg2.pipeline.posterior_stream import PosteriorStream
from fa_eg2.pipeline.session import TranscriptionSession
from fa_eg2.results import Segment, Span, Transcript

# On casual speech the correct text gives about 0.8, and another account of the same story 0.1.
_MIN_MATCHED_FRACTION = 0.35


class AlignmentStream:
    """Accepts samples like `TranscriptionStream`, but returns all its segments at the end."""

    def __init__(self, model: AcousticModel, script: Script, offset: float) -> None:
        model.directory.require_character_head("alignment")
        self._script = script
        if not any(any(token.pronunciations) for token in tokenize(script)):
            raise InputError("the text has no Persian words to align")
        self._posteriors = PosteriorStream(model, words=False, offset=offset, keep_loudness=True)
        self.foreign_speech: list[Span] = []  # it counts as unmatched speech
        self.aligned: AlignedScript | None = None  # set by `finish`
        self._finder = PeakFinder()

    def submit(self, samples: Floats) -> bool:
        return self._posteriors.submit(samples)

    def read(self) -> list[Segment]:
        return self._collect_peaks(drain=False)

    def drain(self) -> list[Segment]:
        return self._collect_peaks(drain=True)

    def flush(self) -> None:
        self._posteriors.flush()

    def finish(self) -> list[Segment]:
        self.flush()
        self.drain()
        timing = self._posteriors.timing
        self.aligned = align_script(self._script, self._finder.get_peaks(timing.frame_to_seconds), timing)
        return self.aligned.segments

    def _collect_peaks(self, *, drain: bool) -> list[Segment]:
        for output in self._posteriors.read(drain=drain):
            for posteriors in output.posteriors:
                self._finder.push(posteriors)
        return []


class AlignmentSession(TranscriptionSession):
    """The alignment of one recording with its text.

    Raises:
        InputError: The text has no words with a Persian pronunciation.
        ModelError: The acoustic model has no character head.
    """

    stream: AlignmentStream

    def __init__(self, model: AcousticModel, audio: AudioSource, script: Script) -> None:
        super().__init__(AlignmentStream(model, script, audio.selection.start), audio)

    def build_transcript(self, segments: Iterable[Segment]) -> Transcript:
        """Add the unmatched text and speech. Raises `InputError` if the text does not match."""
        transcript = super().build_transcript(segments)
        if not (aligned := self.stream.aligned):
            return transcript
        if aligned.result.matched_fraction < _MIN_MATCHED_FRACTION and self.done and not self.error:
            if aligned.result.unmatched or aligned.result.spoken:
                raise InputError("the text does not match the recording; check that the two belong together")
            raise InputError("the text does not match the recording, in which little or no speech was heard")
        return replace(
            transcript,
            unspoken_text=aligned.unspoken_text,
            unmatched_speech=aligned.unmatched_speech,
            subtitle_file=aligned.subtitle_file,
        )

    def get_spoken_matches(self) -> list[TokenMatch]:
        """One match for each word of the transcript."""
        return self.stream.aligned.result.spoken_matches if self.stream.aligned else []
