"""Transcribing one recording: the acoustic model, the search, and post-processing."""

from fa_eg2._runtime.arrays import Floats
from fa_eg2.decoding.base import TimedWord
from fa_eg2.decoding.decoder import Decoder
from fa_eg2.model.acoustic.model import AcousticModel
from fa_eg2.model.heads.language import LanguageHead
from fa_eg2.model.heads.punctuation import PunctuationHead
from fa_eg2.model.heads.speaker import SpeakerHead
from fa_eg2.pipeline.diarization.speakers import Diarizer, LiveDiarizer, SingleSpeakerLabeler
from fa_eg2.pipeline.options import TranscriptionOptions
from fa_eg2.pipeline.posterior_stream import PosteriorStream
from fa_eg2.pipeline.postprocessing.chain import (
    END_OF_STREAM,
    FrameBlock,
    PostProcessor,
    PostProcessorChain,
    StreamContext,
)
from fa_eg2.pipeline.postprocessing.digits import DigitConverter
from fa_eg2.pipeline.postprocessing.language_filter import LanguageFilter
from fa_eg2.pipeline.postprocessing.punctuation import LivePunctuator, Punctuator
from fa_eg2.results import Segment, Span, Word
from fa_eg2.search.recording_index import IndexBuilder


class TranscriptionStream:
    """Submit samples and read segments, then finish. Files, pipes and microphones all use this class."""

    def __init__(
        self,
        model: AcousticModel,
        decoder: Decoder,
        options: TranscriptionOptions,
        *,
        live: bool = False,
        offset: float = 0.0,
        index_builder: IndexBuilder | None = None,
        auxiliary_model: AcousticModel | None = None,
    ) -> None:
        language_head = LanguageHead.open(model.directory) if options.language == "auto" else None
        speaker_head = None if options.speakers in (None, 1) else SpeakerHead(model.directory)
        self._posteriors = PosteriorStream(
            model,
            words=decoder.uses_word_head,
            blank_skip_threshold=decoder.config.blank_skip_threshold,
            live=live,
            offset=offset,
            language_head=language_head,
            speaker_head=speaker_head,
            auxiliary_model=auxiliary_model,
        )
        self._phrases, self._timing = decoder.create_stream(options.hotwords), self._posteriors.timing
        self._live, self._decoded_frames, self._partial_text = live, 0, ""
        self._open_words: list[Word] = []  # of the phrase being spoken; computed only when live
        self._index_builder, self._start_lag = index_builder, model.directory.start_lag
        self.foreign_speech: list[Span] = []

        processors: list[PostProcessor] = []
        if language_head:
            processors.append(language_filter := LanguageFilter(live))
            self.foreign_speech = language_filter.spans
        if options.numbers == "digits":
            processors.append(DigitConverter())
        head = PunctuationHead.open(model.directory, decoder.text_encoder) if options.punctuation else None
        if head:
            processors.append(LivePunctuator(head) if live else Punctuator(head))
        if speaker_head:
            processors.append(LiveDiarizer(options) if live else Diarizer(options, punctuated=bool(head)))
        elif options.speakers:
            processors.append(SingleSpeakerLabeler(options))
        self._chain = PostProcessorChain(processors, live=live)

    @property
    def duration(self) -> float:
        """Seconds of audio received."""
        return self._posteriors.duration

    def submit(self, samples: Floats) -> bool:
        """Accept 16 kHz mono samples without blocking, and return whether `read` has work to do."""
        return self._posteriors.submit(samples)

    def read(self) -> list[Segment]:
        """The segments that became final and then, if live, the partial one whenever it changed."""
        segments = self._decode(drain=False)
        return segments + self._update_partial(after_final=bool(segments)) if self._live else segments

    def drain(self) -> list[Segment]:
        """Decode all pending chunks, so that they do not delay another recording's."""
        return self._decode(drain=True)

    def flush(self) -> None:
        """Signal the end of the audio, without blocking."""
        self._posteriors.flush()

    def finish(self) -> list[Segment]:
        """Flush, and return the remaining segments."""
        self.flush()
        return self.drain() + self._chain.push(
            [*map(self._create_segment, self._phrases.close())], END_OF_STREAM
        )

    def _decode(self, *, drain: bool) -> list[Segment]:
        segments: list[Segment] = []
        blocks, get_time = [], self._timing.frame_to_seconds
        for output in self._posteriors.read(drain=drain):
            if output.foreign_log_odds is not None or output.speaker_embeddings is not None:
                times = [*map(get_time, output.frames)]
                blocks.append(FrameBlock(times, output.foreign_log_odds, output.speaker_embeddings))
            for posteriors in output.posteriors:
                segments += map(self._create_segment, self._phrases.push(posteriors))
                self._decoded_frames = posteriors.end
                if self._index_builder:
                    self._index_builder.add_posteriors(posteriors, self._get_letter_seconds)
        if self._live:
            phrase = self._phrases.get_partial_words()
            self._open_words = self._timing.time_words(phrase, final=False) if phrase else []
        decoded_until, phrase_start = get_time(self._decoded_frames), self._phrases.phrase_start
        finalized_until = decoded_until if phrase_start is None else get_time(phrase_start)
        context = StreamContext(decoded_until, finalized_until, blocks, self.duration, self._open_words)
        return self._chain.push(segments, context)

    def _create_segment(self, phrase: list[TimedWord]) -> Segment:
        words = self._timing.time_words(phrase)
        if self._index_builder:
            self._index_builder.add_words(words)
        return Segment(tuple(words))

    def _get_letter_seconds(self, frame: int) -> float:
        return self._timing.frame_to_seconds(frame) - self._start_lag

    def _update_partial(self, *, after_final: bool) -> list[Segment]:
        partial = Segment((*self._chain.get_buffered_words(), *self._open_words), final=False)
        has_changed, self._partial_text = after_final or partial.text != self._partial_text, partial.text
        return [partial] if has_changed and partial.words else []
