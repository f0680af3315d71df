"""The recognizer, which the Python API, the command line and the server all use."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal, Self, Unpack

from fa_eg2._io.files import StrPath
from fa_eg2._runtime.arrays import Floats
from fa_eg2._runtime.threads import count_usable_cores, prefetch_items
from fa_eg2.audio.mixing import Chunk, convert_to_mono
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.audio.source import Audio, AudioSource, Selection
from fa_eg2.decoding.decoder import Decoder
from fa_eg2.decoding.loading import DecoderFactory, check_accurate_arguments
from fa_eg2.defaults import DOMAIN_LM_WEIGHT
from fa_eg2.encoders.base import Encoder
from fa_eg2.errors import AudioError
from fa_eg2.formats.scripts import Script, as_script
from fa_eg2.model.acoustic.model import AcousticModel
from fa_eg2.model.acoustic.reader import Reader
from fa_eg2.model.directory import ModelDirectory
from fa_eg2.pipeline.alignment.stream import AlignmentSession
from fa_eg2.pipeline.multichannel.session import MultichannelSession
from fa_eg2.pipeline.options import INDEXING_OPTIONS, TranscribeKwargs, TranscriptionOptions
from fa_eg2.pipeline.session import ProgressCallback, TranscriptionSession
from fa_eg2.pipeline.stream import TranscriptionStream
from fa_eg2.results import Segment, Transcript
from fa_eg2.search.directory import search_paths
from fa_eg2.search.hits import SearchHit
from fa_eg2.search.query import Query
from fa_eg2.search.recording_index import IndexBuilder, RecordingIndex


class FileTranscribeKwargs(TranscribeKwargs, total=False):
    """The keyword arguments of the methods that take whole recordings. See `Recognizer.transcribe`."""

    channel: int | Literal["each"] | None
    track: int | None
    start: float | None
    end: float | None


class Recognizer:
    """Persian speech-to-text. Create it once with `from_pretrained`. It is thread-safe."""

    accurate = False  # the default of the `accurate` argument of `transcribe`

    def __init__(
        self,
        acoustic_model: AcousticModel,
        decoders: DecoderFactory,
        decoder: Decoder,
        *,
        threads: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.acoustic_model, self.decoders, self.decoder = acoustic_model, decoders, decoder
        self.device = device
        self._open_model = partial(AcousticModel.open, threads=threads, device=device)
        self._auxiliary_model: AcousticModel | None = None
        self._loading_lock = threading.Lock()

    @property
    def encoder(self) -> Encoder:
        return self.acoustic_model.encoder

    @property
    def reader(self) -> Reader:
        return self.acoustic_model.reader

    @classmethod
    def from_pretrained(
        cls,
        model: StrPath | None = None,
        *,
        model_dir: StrPath | None = None,
        decoder: str | None = None,
        use_lm: bool = True,
        fast: bool = False,
        accurate: bool = False,
        lm_path: StrPath | None = None,
        lm_w2: float = DOMAIN_LM_WEIGHT,
        lm_alpha: float | None = None,
        lm_beta: float | None = None,
        lm_beam: int | None = None,
        threads: int | None = None,
        device: str = "cpu",
    ) -> Self:
        """Load a model. The first call on a computer downloads and prepares the frozen encoders.

        Args:
            model: A model directory. The default is the bundled one.
            model_dir: A local copy of EmbeddingGemma 2, in place of its download.
            decoder: Which heads to read: `fused`, `letters` or `words`. The default is the model's best.
            use_lm: Whether to search with the language model.
            fast: Take less time and memory, for more errors and no punctuation.
            accurate: Load the second acoustic model now, and make accurate mode the default.
            lm_path: An ARPA or KenLM binary file to mix into the model's own language model.
            lm_w2: That file's weight in the mix, from 0 to 1.
            lm_alpha, lm_beta, lm_beam: The language model's weight, the bonus for each word, and the number
                of hypotheses kept. The defaults were tuned for the model.
            threads: The default is the number of cores that the process may use.
            device: Where the audio encoder runs: `cpu`, `cuda` or `cuda:N`.

        Raises:
            ModelError: A model is missing or damaged, or cannot be downloaded.
            InputError: An argument is invalid.
        """
        directory = ModelDirectory.open(model)
        if accurate:
            check_accurate_arguments(directory, decoder, use_lm=use_lm, fast=fast)
        acoustic_model = AcousticModel.open(directory, model_dir, threads=threads, device=device)
        decoders = DecoderFactory(directory, threads or count_usable_cores())
        selected_decoder = decoders.create_decoder(
            decoder,
            use_lm=use_lm,
            fast=fast,
            lm_path=lm_path,
            lm_w2=lm_w2,
            lm_alpha=lm_alpha,
            lm_beta=lm_beta,
            lm_beam=lm_beam,
        )
        acoustic_model.encoder.wait_until_loaded()
        recognizer = cls(acoustic_model, decoders, selected_decoder, threads=threads, device=device)
        if accurate:
            recognizer.load_accurate()
            recognizer.accurate = True
        return recognizer

    @property
    def supports_accurate(self) -> bool:
        """Whether the model directory and the decoding arguments allow accurate mode."""
        return bool(self.acoustic_model.directory.accurate and self.decoder.accurate_config)

    def load_accurate(self) -> tuple[AcousticModel, Decoder]:
        """Return accurate mode's second acoustic model and its decoder. The first call loads the model.

        Raises:
            ModelError: The model directory has no second reader, or its encoder cannot be downloaded.
            InputError: The recognizer's decoding arguments rule out accurate mode.
        """
        branch, decoder = self.acoustic_model.directory.get_accurate_branch(), self.decoder.ensemble
        with self._loading_lock:
            self._auxiliary_model = self._auxiliary_model or self._open_model(branch)
        return self._auxiliary_model, decoder

    def load_lm(self, path: StrPath | None = None, *, lm_w2: float = DOMAIN_LM_WEIGHT) -> None:
        """Interpolate the language model at `path` with the general one. None removes it.

        Raises:
            ModelError: The file is missing or damaged.
        """
        new_decoder = self.decoders.create_decoder(
            fast=True, lm_path=path, lm_w2=lm_w2
        )  # `fast` loads no rescoring head
        self.decoder = replace(self.decoder, lm=new_decoder.lm) if self.decoder.lm else new_decoder

    def transcribe(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        *,
        progress: ProgressCallback | None = None,
        **kwargs: Unpack[FileTranscribeKwargs],
    ) -> Transcript:
        """Transcribe one recording of any length.

        Args:
            audio: A path, bytes, a binary file, an array, or `(array, rate)`. An array holds floats within
                ±1 or full-scale integers, shaped `[samples]`, or with its channels on the shorter axis.
            sample_rate: An array's rate, in Hz.
            progress: Called periodically with the processed seconds of audio and their total. The total
                is None while it is unknown. An exception that it raises ends the call.
            hotwords: Names and terms to favour: a list, or a dict from each spelling to its sound or sounds
                in Persian letters, as in `{"Python": "پایتون"}`, or the path of a file of them.
            hotword_weight: From 0.01 to 100. Above the default of 1, more hotwords are found, also falsely.
            numbers: `words`, the default, or `digits`.
            punctuation: False omits punctuation.
            speakers: The number of speakers, or `auto`. Each segment then has a `speaker`.
            speaker_names: Names in place of the speakers' numbers, in the order that they first speak.
            language: `auto`, the default, removes long spans in other languages. `fa` keeps them.
            accurate: Add a second acoustic model, for fewer errors in several times the time. Its first use
                on a computer downloads it. Live streams use the first model alone.
            channel: One channel, counted from 1, or `each` for a dialogue with a speaker for each channel or
                track. By default they are mixed.
            track: One audio track of a video, counted from 1. The default is the Persian one.
            start, end: The part to transcribe, in seconds. Times still count from the recording's start.

        Raises:
            AudioError: The recording cannot be read.
            DamagedAudioError: Part of it is corrupt. The error's `transcript` holds what could be read.
            InputError: An argument is invalid.
        """
        (session,) = self._create_sessions([audio], sample_rate, kwargs)
        if isinstance(result := session.run_to_completion(progress), AudioError):
            raise result
        return result

    def transcribe_batch(
        self, audios: Iterable[Audio], sample_rate: int | None = None, **kwargs: Unpack[FileTranscribeKwargs]
    ) -> list[Transcript | AudioError]:
        """`transcribe` for each recording, but faster. One that cannot be read gives its error."""
        return list(self.transcribe_each(audios, sample_rate, **kwargs))

    def transcribe_each(
        self, audios: Iterable[Audio], sample_rate: int | None = None, **kwargs: Unpack[FileTranscribeKwargs]
    ) -> Iterator[Transcript | AudioError]:
        """Like `transcribe_batch`, but yield each result. A few recordings are prefetched."""
        if isinstance(audios, str | bytes):
            raise TypeError("this takes a list of recordings; use transcribe for one")
        return (
            session.run_to_completion()
            for session in self.preload_sessions(self._create_sessions(audios, sample_rate, kwargs))
        )

    def transcribe_stream(
        self, chunks: Iterable[Chunk], sample_rate: int = SAMPLE_RATE, **kwargs: Unpack[TranscribeKwargs]
    ) -> Iterator[Segment]:
        """Transcribe audio as it arrives. A segment that is not `final` is replaced by the next one.

        Args:
            chunks: Arrays, or bytes of 16-bit mono PCM, of any sizes.
            kwargs: `hotwords` to `language`, as for `transcribe`.

        Raises:
            AudioError: A chunk is not audio. The segments before it are yielded first.
        """
        return _yield_then_raise(
            self.create_session(
                convert_to_mono(chunks, sample_rate), TranscriptionOptions.from_kwargs(kwargs), live=True
            )
        )

    def align(
        self,
        audio: Audio,
        text: Script | StrPath | bytes,
        sample_rate: int | None = None,
        *,
        progress: ProgressCallback | None = None,
        channel: int | None = None,
        track: int | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> Transcript:
        """Give each word of a known text its time in the recording. The text need not be exact.

        What was never spoken is left out of the segments and listed in `unspoken_text`, and speech that is
        not in the text is listed in `unmatched_speech`. The other arguments are those of `transcribe`.

        Args:
            text: The words themselves, or the path or bytes of a text, Markdown, Word, SRT, VTT or ASS file
                or a JSON transcript. A one-line string is a path if it names a file or has the form of one.

        Raises:
            InputError: The text cannot be read, or is not this recording's.
            AudioError, DamagedAudioError: As for `transcribe`.
        """
        source = AudioSource(audio, sample_rate, Selection(channel, track, start or 0.0, end))
        if isinstance(
            result := self.create_alignment(source, as_script(text)).run_to_completion(progress), AudioError
        ):
            raise result
        return result

    def search(
        self,
        query: str,
        paths: StrPath | Iterable[StrPath],
        *,
        limit: int | None = None,
        min_score: float | None = None,
        index: StrPath | None = None,
        progress: ProgressCallback | None = None,
    ) -> list[SearchHit]:
        """Find the moments at which a word or phrase is said, by its sound, best first.

        New and changed recordings are indexed first, into a file in their directory. A recording that cannot
        be read is logged as a warning and skipped.

        Args:
            query: A word or phrase, written as a hotword is.
            paths: One or more directories or recordings.
            limit: The maximum number of hits.
            min_score: The minimum score of a hit, from 0.1 to 0.99. The default is higher for more audio.
            index: The index file, in place of the one in the directory.
            progress: As for `transcribe`, over all the recordings that need indexing.

        Raises:
            InputError: An argument is invalid, or the paths hold no recording.
        """
        path_list = [paths] if isinstance(paths, str | os.PathLike) else paths
        parsed_query = Query(query, limit, min_score)
        return search_paths(
            parsed_query, path_list, self.acoustic_model.directory, self.build_search_index, index, progress
        )

    def build_search_index(
        self, audio: AudioSource, progress: ProgressCallback | None = None
    ) -> tuple[RecordingIndex, AudioError | None]:
        """Return the index of as much of the recording as can be read, and any error that ended it early."""
        builder = IndexBuilder()
        session = self.create_session(audio, INDEXING_OPTIONS, index_builder=builder)
        session.run_to_completion(progress)
        return builder.build_index(session.duration), session.error

    def create_alignment(self, audio: AudioSource, script: Script) -> AlignmentSession:
        """Create an alignment session that the caller advances."""
        return AlignmentSession(self.acoustic_model, audio, script)

    def create_session(
        self,
        audio: Iterable[Floats],
        options: TranscriptionOptions,
        *,
        live: bool = False,
        dialogue: bool = False,
        index_builder: IndexBuilder | None = None,
    ) -> TranscriptionSession:
        """Create a transcription session that the caller advances, as batch jobs and the server do.

        Args:
            audio: An `AudioSource`, or any blocks of 16 kHz mono samples.
            live: Minimize latency, and also yield partial segments.
            dialogue: Treat each of the source's channels as a speaker, if it has several.
            index_builder: Collects the recording's search index as the session advances.
        """
        if not isinstance(audio, AudioSource):
            return TranscriptionSession(
                self.create_stream(options, live=live, index_builder=index_builder), audio
            )
        new_stream = partial(
            self.create_stream, live=live, offset=audio.selection.start, index_builder=index_builder
        )
        if dialogue:
            with suppress(AudioError):  # the session below raises it again, and reports it
                if len(channels := audio.split_channels()) > 1:
                    channel_options = replace(options, speakers=None, speaker_names=())
                    return MultichannelSession(
                        partial(new_stream, channel_options), channels, options.speaker_names
                    )
                audio = channels[0]
            options = replace(options, speakers=options.speakers or 1)
        return TranscriptionSession(new_stream(options), audio)

    def create_stream(
        self,
        options: TranscriptionOptions,
        *,
        live: bool = False,
        offset: float = 0.0,
        index_builder: IndexBuilder | None = None,
    ) -> TranscriptionStream:
        """Create a stream that accepts 16 kHz mono samples. `offset` is added to its times."""
        is_accurate = not live and (self.accurate if options.accurate is None else options.accurate)
        auxiliary_model, decoder = self.load_accurate() if is_accurate else (None, self.decoder)
        return TranscriptionStream(
            self.acoustic_model,
            decoder,
            options,
            live=live,
            offset=offset,
            index_builder=index_builder,
            auxiliary_model=auxiliary_model,
        )

    def preload_sessions(self, sessions: Iterable[TranscriptionSession]) -> Iterator[TranscriptionSession]:
        """Yield the sessions in order, while the encoder processes the next few."""

        def preload_session(session: TranscriptionSession) -> TranscriptionSession:
            session.preload()
            return session

        def get_prefetch_count(session: TranscriptionSession) -> int:
            models = filter(None, (self.acoustic_model, self._auxiliary_model))
            return max(model.encoder.prefetch_count for model in models) * session.has_all_audio

        return prefetch_items(map(preload_session, sessions), get_prefetch_count)

    def _create_sessions(
        self, audios: Iterable[Audio], sample_rate: int | None, kwargs: FileTranscribeKwargs
    ) -> Iterator[TranscriptionSession]:
        """Validate the arguments immediately, and open each recording lazily."""
        channel, track = kwargs.pop("channel", None), kwargs.pop("track", None)
        start, end = kwargs.pop("start", None), kwargs.pop("end", None)
        selection = Selection(None if channel == "each" else channel, track, start or 0.0, end)
        options = TranscriptionOptions.from_kwargs(kwargs)
        sources = (AudioSource(audio, sample_rate, selection) for audio in audios)
        return (self.create_session(source, options, dialogue=channel == "each") for source in sources)


def _yield_then_raise(session: TranscriptionSession) -> Iterator[Segment]:
    yield from session
    if session.error:
        raise session.error
