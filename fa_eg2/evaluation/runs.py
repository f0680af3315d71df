"""Running a system over a test set, and writing its results: the work of `fa-eg2 eval`."""

import logging
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fa_eg2._io.files import StrPath, compute_fingerprint
from fa_eg2._runtime.arrays import Floats
from fa_eg2._runtime.progress import track_progress
from fa_eg2.data.clips import ClipLoader
from fa_eg2.data.feature_cache import CachedSplit, read_split
from fa_eg2.data.manifest import Clip
from fa_eg2.decoding.biasing.hotwords import Hotwords
from fa_eg2.decoding.decoder import Decoder
from fa_eg2.decoding.loading import DecoderFactory
from fa_eg2.errors import AudioError
from fa_eg2.evaluation.comparison import Comparison
from fa_eg2.evaluation.inputs.pairing import System, check_ids
from fa_eg2.evaluation.inputs.references import References, read_test_set
from fa_eg2.evaluation.metrics.rules import Measure
from fa_eg2.evaluation.outputs import EvaluationOutputs
from fa_eg2.evaluation.result_directory import ResultDirectory
from fa_eg2.evaluation.transcribers import Transcriber
from fa_eg2.model.acoustic.model import open_reader
from fa_eg2.model.acoustic.reader import Reader
from fa_eg2.model.directory import ModelDirectory

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TestSetHypotheses:
    """A system's text for each clip of a test set, or None where the clip could not be read."""

    references: References
    texts: list[str | None]
    settings: object  # stored with the figures


@dataclass(frozen=True)
class Evaluation:
    """How one system is measured, and where its results go. `baseline_name` is None for fa-eg2."""

    measures: Sequence[Measure]
    vocabulary: Path
    outputs: EvaluationOutputs
    result_directory: ResultDirectory | None = None
    baseline_name: str | None = None

    def check_outputs(self, test_sets: Iterable[str], inputs: Sequence[StrPath | None]) -> None:
        """Raise `InputError` if the results for test sets of these names would replace what they must not."""
        self.outputs.check_paths(inputs)
        if self.result_directory:
            protected_paths = [*inputs, self.outputs.report, self.outputs.submission]
            for test_set in test_sets:
                self.result_directory.check_outputs(
                    self._get_run_name(test_set), protected_paths, self.outputs.overwrite
                )

    def transcribe(
        self, test_set: Path, transcriber: Transcriber, *, resume: bool = True
    ) -> TestSetHypotheses:
        """Transcribe a manifest's clips, saving each text in the result directory as soon as it is ready."""
        clips = read_test_set(test_set, require_text=self.outputs.needs_texts)
        references = References.from_clips(test_set, clips)
        self.outputs.check_texts(references)
        check_ids(references, refuse=False)

        result_directory = self.result_directory
        system = compute_fingerprint(transcriber.compute_identity()) if result_directory else ""
        keys = [result_directory.compute_audio_key(clip) if result_directory else None for clip in clips]
        saved = result_directory.get_saved_texts(system) if result_directory and resume else {}
        texts = [saved.get(key) if key else None for key in keys]
        pending_clips = {index: clip for index, clip in enumerate(clips) if texts[index] is None}
        if saved_count := len(clips) - len(pending_clips):
            log.info("%d of %d transcripts were saved by an earlier run", saved_count, len(clips))
        for index, text in _transcribe_clips(transcriber, pending_clips) if pending_clips else ():
            texts[index] = text
            if result_directory and (key := keys[index]):
                result_directory.save(system, key, text)
        return TestSetHypotheses(references, texts, transcriber.settings)

    def write_results(self, hypotheses: TestSetHypotheses) -> Comparison | None:
        """Score the texts and write every output. Returns None for a test set without transcripts."""
        references, name = hypotheses.references, self._get_run_name(hypotheses.references.name)
        if self.result_directory:
            self.result_directory.write_hypotheses(name, references, hypotheses.texts)
        self.outputs.write_submission(references, hypotheses.texts)
        if references.is_blind and not self.outputs.needs_texts:
            return None
        system = System(self.baseline_name or "fa-eg2", hypotheses.texts)
        comparison = Comparison(references, [system], self.measures, self.vocabulary)
        if self.result_directory:
            self.result_directory.write_metrics(name, comparison, hypotheses.settings)
        self.outputs.write_report(comparison)
        return comparison

    def _get_run_name(self, test_set: str) -> str:
        """Include a baseline's name in its file names, so that one directory can hold several systems."""
        return (
            ".".join([test_set, "-".join(re.findall(r"[\w.]+", self.baseline_name))])
            if self.baseline_name
            else test_set
        )


def decode_cache(
    paths: Sequence[Path],
    model: StrPath | None,
    model_dir: StrPath | None,
    decoding: Mapping[str, Any],
    hotwords: Hotwords | None = None,
) -> Iterator[TestSetHypotheses]:
    """Decode each of these splits of a token cache. `decoding` has arguments of `DecoderFactory.decoder`."""
    model_directory = ModelDirectory.open(model)
    splits = {path: read_split(path, model_directory.resolve_encoder_spec(model_dir)) for path in paths}
    reader, decoder = open_reader(model_directory), DecoderFactory(model_directory).create_decoder(**decoding)
    log.info("%s", decoder)
    for path, split in splits.items():
        references = replace(References.from_clips(path, split.clips), name=path.name)
        yield TestSetHypotheses(references, decode_split(reader, decoder, split, hotwords), decoding)


def decode_split(
    reader: Reader, decoder: Decoder, split: CachedSplit, hotwords: Hotwords | None = None
) -> list[str | None]:
    """Each clip's text from its cached tokens, or None if it could not be cached."""
    texts: list[str | None] = [None] * len(split.clips)
    for example in track_progress([e for e in split.examples if e.copy == 0], "Decoding clips"):
        texts[example.clips[0]] = decoder.decode_text(
            reader.read(example.features, words=decoder.uses_word_head), hotwords
        )
    return texts


def _transcribe_clips(transcriber: Transcriber, clips: Mapping[int, Clip]) -> Iterator[tuple[int, str]]:
    """Yield the index and text of each readable clip. The others are logged as errors."""
    loaded_indices: deque[int] = deque()  # the transcriber reads a few clips ahead of its results

    def load_clips() -> Iterator[Floats]:
        load_clip = ClipLoader()
        for index in track_progress(clips, "Transcribing clips"):
            try:
                samples = load_clip(clips[index])
            except AudioError as error:
                log.error("%s", error)
            else:
                loaded_indices.append(index)
                yield samples

    for text in transcriber(load_clips()):
        index = loaded_indices.popleft()
        if isinstance(text, AudioError):
            log.error("%s: %s", clips[index].name, text)
        else:
            yield index, text
