"""Calibration of accurate mode: the delay between its acoustic models, its weights and its confidence."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from statistics import median
from typing import Any

from fa_eg2._io.files import StrPath
from fa_eg2._runtime.progress import track_progress
from fa_eg2._runtime.threads import prefetch_items
from fa_eg2.data.clips import ClipLoader
from fa_eg2.data.manifest import Clip
from fa_eg2.decoding.decoder import Decoder
from fa_eg2.decoding.loading import FAST_BEAM_SETTINGS, DecoderFactory
from fa_eg2.model.acoustic.model import AcousticModel
from fa_eg2.model.acoustic.posteriors import Posteriors
from fa_eg2.model.directory import ACCURATE_KEY, ModelDirectory
from fa_eg2.pipeline.posterior_stream import PosteriorStream
from fa_eg2.training.export.calibration import DevExample, calibrate_confidence, tune_decoder
from fa_eg2.training.export.tuning import score_dev_set

_DELAY_CLIP_COUNT = 30
_INITIAL_AUXILIARY_WEIGHT = 0.6


def calibrate_ensemble(
    model: ModelDirectory, clips: Sequence[Clip], encoder_directory: StrPath | None, **device: Any
) -> tuple[ModelDirectory, dict[str, float]]:
    """Return `model` with accurate mode's settings, and the scores on `clips` with and without that mode.

    The clips pass through voice activity detection and both encoders, as they do in transcription.
    `device` holds the keyword arguments of `AcousticModel.open`.
    """
    factory = DecoderFactory(model)
    primary = AcousticModel.open(model, encoder_directory, **device)
    auxiliary = AcousticModel.open(model.get_accurate_branch(), **device)
    recordings = _compute_posteriors(primary, auxiliary, clips[:_DELAY_CLIP_COUNT])
    delay_frames = _measure_delay(factory.create_decoder("letters", use_lm=False), recordings)
    model = replace(model, accurate=model.accurate | {"delay_frames": delay_frames})
    auxiliary = AcousticModel(auxiliary.encoder, model.get_accurate_branch())
    examples = [
        DevExample([clips[index]], index, False, posteriors)
        for index, posteriors in enumerate(_compute_posteriors(primary, auxiliary, clips))
    ]

    # Trials use a narrow beam and no rescoring head, which makes them several times faster.
    fused = factory.create_decoder("fused")
    trial = replace(fused, rescoring_head=None).with_config(
        auxiliary_weight=_INITIAL_AUXILIARY_WEIGHT, **FAST_BEAM_SETTINGS
    )
    names = ("auxiliary_weight", "alpha", "beta")
    tuned = tune_decoder(trial, [(example.text, example.posteriors) for example in examples], *names).config
    decoder = fused.with_config(**{name: getattr(tuned, name) for name in names})
    coefficients, scores, error_recall = calibrate_confidence(decoder, examples)
    config = asdict(decoder.with_config(confidence=coefficients).config)

    primary_only = [(e.text, [replace(block, auxiliary=None) for block in e.posteriors]) for e in examples]
    metrics = asdict(scores) | {
        "errors_in_least_confident_fifth": error_recall,
        "default_wer": score_dev_set(factory.create_decoder(), primary_only).wer,
    }
    return replace(model, decoding_configs=model.decoding_configs | {ACCURATE_KEY: config}), metrics


def _compute_posteriors(
    primary: AcousticModel, auxiliary: AcousticModel, clips: Sequence[Clip]
) -> Iterator[list[Posteriors]]:
    load_clip, encoder = ClipLoader(), auxiliary.encoder

    def start_stream(clip: Clip) -> PosteriorStream:
        stream = PosteriorStream(primary, words=True, auxiliary_model=auxiliary)
        for block in load_clip.iterate_blocks(clip):
            stream.submit(block)
        stream.flush()
        return stream

    streams = map(start_stream, track_progress(clips, "Encoding tuning clips"))
    for stream in prefetch_items(
        streams, lambda s: encoder.prefetch_count * (s.duration <= encoder.chunk_seconds)
    ):
        yield [block for output in stream.read(drain=True) for block in output.posteriors]


def _measure_delay(greedy: Decoder, recordings: Iterator[list[Posteriors]]) -> int:
    """Return the median lead of the auxiliary model, in frames, at the end of a recording's last word."""
    delays = []
    for posteriors in map(Posteriors.concatenate, recordings):
        outputs = (letters for letters in (posteriors.letters, posteriors.auxiliary) if letters is not None)
        transcripts = [greedy.decode_words([Posteriors(0, letters)]) for letters in outputs]
        if len(transcripts) == 2 and all(transcripts):
            delays.append(transcripts[0][-1].last - transcripts[1][-1].last)
    return max(round(median(delays or [0])), 0)
