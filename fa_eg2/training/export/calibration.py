"""Calibrating an exported model on the dev splits: decoding weights, confidence and timestamp lags."""

from dataclasses import asdict, dataclass, replace
from statistics import median
from typing import Any

import numpy as np

from fa_eg2._runtime.processes import map_in_processes
from fa_eg2._runtime.progress import track_progress
from fa_eg2.audio.edges import find_speech_edges
from fa_eg2.audio.rates import FRAME_RATE, SAMPLE_RATE
from fa_eg2.data.clips import ClipLoader
from fa_eg2.data.feature_cache import CachedSplit
from fa_eg2.data.manifest import Clip
from fa_eg2.decoding.base import DecodingConfig
from fa_eg2.decoding.decoder import Decoder
from fa_eg2.decoding.loading import FAST_BEAM_SETTINGS, DecoderFactory, get_config_key
from fa_eg2.decoding.rescoring.confidence import ConfidenceFeatures, extract_confidence_features
from fa_eg2.evaluation.metrics.scores import Scores, compute_scores
from fa_eg2.model.acoustic.model import open_reader
from fa_eg2.model.acoustic.posteriors import Posteriors
from fa_eg2.model.directory import ModelDirectory
from fa_eg2.training.export.confidence_fit import (
    compute_error_recall,
    cross_validate_confidence,
    fit_confidence,
    label_correct_words,
)
from fa_eg2.training.export.tuning import DevSet, compute_cost, score_dev_set, tune_weights

# Initial values for tuning. The word head already models much of the language model's information.
_INITIAL_WORD_CONFIG = DecodingConfig(alpha=0.3, rescoring_weight=0.25, rescoring_margin=3.0)
_INITIAL_LETTER_CONFIG = DecodingConfig(
    alpha=0.7, beta=0.75, unknown=-11.0, word_head_weight=0.15, sum_recombined_paths=False
)
_BEAM_PRESETS: list[dict[str, Any]] = [
    {"beam": 32, "beam_margin": 9.0, "min_token_probability": 1e-3, "rescoring_margin": 3.0},
    {"beam": 64, "beam_margin": 10.0, "min_token_probability": 6e-4, "rescoring_margin": 3.0},
]
_MIN_WIDER_BEAM_GAIN = 0.3  # the cost reduction that justifies the wider beam
_MIN_WORD_HEAD_GAIN = 0.3  # the WER reduction that justifies running the word head
# Shorter clips are mostly dictionary entries, which would lower the language model's weight.
_MIN_SENTENCE_WORDS = 3
_MAX_EXAMPLES = 600
_EMISSION_THRESHOLD = 0.1  # the word probability above which a frame counts as an emission
_EMISSION_RECALL = 0.93  # the fraction of emissions that must be below `blank_skip_threshold`
_MIN_EMISSIONS = 300  # with fewer in dev, blank skipping is disabled


@dataclass(frozen=True)
class DevExample:
    clips: list[Clip]
    first_clip_index: int
    augmented: bool
    posteriors: list[Posteriors]

    @property
    def text(self) -> str:
        return " ".join(clip.text for clip in self.clips)


def calibrate_model(
    model: ModelDirectory, splits: list[CachedSplit]
) -> tuple[ModelDirectory, dict[str, Any]]:
    """Return `model` with tuned decoders and lags, and each decoder's dev metrics."""
    reader, factory = open_reader(model), DecoderFactory(replace(model, decoding_configs={}))
    cached = sorted(((e, split) for split in splits for e in split.examples), key=lambda pair: pair[0].copy)
    examples = [
        DevExample([split.clips[i] for i in e.clips], e.clips[0], e.copy > 0, reader.read(e.features))
        for e, split in track_progress(cached[:_MAX_EXAMPLES], "Dev posteriors")
    ]
    # Original clips have twice the weight of augmented copies, which are harder than real input.
    weighted = [(e.text, e.posteriors) for e in examples for _ in range(1 if e.augmented else 2)]
    sentences = [pair for pair in weighted if len(pair[0].split()) >= _MIN_SENTENCE_WORDS] or weighted
    decoders, costs = _tune_lm_decoders(factory, sentences)
    letters, words = (factory.create_decoder(name, use_lm=False) for name in ("letters", "words"))
    decoders[get_config_key("letters", use_lm=False)] = letters
    decoders[get_config_key("words", use_lm=False)] = tune_decoder(
        words, sentences, "word_blank", thorough=True
    )

    weights, metrics, clean_costs = {}, {}, {}
    for key, decoder in track_progress(decoders.items(), "Calibrating decoders"):
        coefficients, scores, error_recall = calibrate_confidence(decoder, examples)
        weights[key] = asdict(decoder.with_config(confidence=coefficients).config)
        clean_costs[key] = compute_cost(scores)
        metrics[key] = asdict(scores) | {"errors_in_least_confident_fifth": error_recall}
    start_lag, end_lag = _measure_lags(factory, [example for example in examples if not example.augmented])
    best = min(costs, key=costs.__getitem__)

    def select_decoder(*, fast: bool) -> str:
        letters_wer, best_wer = (
            metrics[get_config_key(name, fast=fast)]["wer"] for name in ("letters", best)
        )
        return "letters" if letters_wer <= best_wer + _MIN_WORD_HEAD_GAIN else best

    model = replace(
        model,
        decoding_configs=weights,
        decoder=select_decoder(fast=False),
        decoder_fast=select_decoder(fast=True),
        decoder_without_lm=min(
            ("letters", "words"), key=lambda n: clean_costs[get_config_key(n, use_lm=False)]
        ),
        start_lag=start_lag,
        end_lag=end_lag,
    )
    return model, metrics


def _tune_lm_decoders(factory: DecoderFactory, dev: DevSet) -> tuple[dict[str, Decoder], dict[str, float]]:
    """Return the tuned language-model decoders by key, and each one's fast-mode cost by name.

    The narrow beams are tuned first, because their trials are cheap, and they initialise the wide ones.
    """

    def create_fast_decoder(name: str, weights: DecodingConfig) -> Decoder:
        return replace(factory.create_decoder(name, fast=True), config=weights)

    def create_wide_decoder(name: str, weights: DecodingConfig) -> Decoder:
        return replace(factory.create_decoder(name), config=weights)

    start = replace(_INITIAL_LETTER_CONFIG, blank_skip_threshold=_fit_blank_skip_threshold(dev))
    fused = tune_decoder(
        create_fast_decoder("fused", start),
        dev,
        "beta",
        "alpha",
        "blank",
        "unknown",
        "word_head_weight",
        thorough=True,
    )
    narrow = {
        "fused": fused,
        "letters": tune_decoder(create_fast_decoder("letters", fused.config), dev, "beta", "alpha"),
        "words": tune_decoder(
            create_fast_decoder("words", _INITIAL_WORD_CONFIG), dev, "alpha", "beta", thorough=True
        ),
    }
    wide = create_wide_decoder("fused", replace(fused.config, **_BEAM_PRESETS[1]))
    wide = tune_decoder(wide, dev, *["rescoring_weight"] * bool(wide.rescoring_head), "beta", "alpha")
    widths = [wide.with_config(**width) for width in _BEAM_PRESETS]
    wide = min(
        widths,
        key=lambda trial: (
            compute_cost(score_dev_set(trial, dev)) + _MIN_WIDER_BEAM_GAIN * widths.index(trial)
        ),
    )
    decoders = {
        "fused": wide,
        "letters": create_wide_decoder("letters", wide.config),
        "words": create_wide_decoder("words", narrow["words"].config),
        **{
            get_config_key(name, fast=True): decoder.with_config(**FAST_BEAM_SETTINGS)
            for name, decoder in narrow.items()
        },
    }
    return decoders, {name: compute_cost(score_dev_set(decoder, dev)) for name, decoder in narrow.items()}


def _fit_blank_skip_threshold(dev: DevSet) -> float | None:
    """The blank logit above which the word head rarely emits a word."""
    guesses = (
        guess for _, recording in dev for posteriors in recording for guess in posteriors.word_posteriors
    )
    logits = [guess.blank_logit for guess in guesses if max(guess.words.values()) > _EMISSION_THRESHOLD]
    return round(float(np.quantile(logits, _EMISSION_RECALL)), 1) if len(logits) >= _MIN_EMISSIONS else None


def tune_decoder(decoder: Decoder, dev: DevSet, *names: str, thorough: bool = False) -> Decoder:
    start = {name: getattr(decoder.config, name) for name in names}
    return decoder.with_config(**tune_weights(decoder.with_config, start, dev, thorough=thorough)[0])


def calibrate_confidence(
    decoder: Decoder, examples: list[DevExample]
) -> tuple[dict[str, float], Scores, float]:
    """Return the coefficients, and the scores and cross-validated error recall on the original clips."""

    def decode_example(example: DevExample) -> tuple[list[ConfidenceFeatures], list[str]]:
        phrases, word_features, words = decoder.create_stream(), [], []
        for phrase in phrases.search_phrases(map(decoder.filter_word_posteriors, example.posteriors)):
            choices = phrases.rescorer.select_words(phrase)
            word_features += extract_confidence_features(choices, phrase.posteriors, decoder.lm)
            words += [choice.word.text for choice in choices]
        return word_features, words

    labelled, hypotheses = [], []
    for example, (word_features, words) in zip(
        examples, map_in_processes(decode_example, examples), strict=True
    ):
        labelled.append((word_features, label_correct_words(example.text, words)))
        hypotheses.append(" ".join(words))
    confidences = cross_validate_confidence(labelled, [example.first_clip_index for example in examples])
    clean = [i for i, example in enumerate(examples) if not example.augmented]
    error_recall = compute_error_recall(
        [value for i in clean for value in confidences[i]], np.concatenate([labelled[i][1] for i in clean])
    )
    scores = compute_scores([examples[i].text for i in clean], [hypotheses[i] for i in clean])
    return fit_confidence(labelled), scores, error_recall


def _measure_lags(factory: DecoderFactory, examples: list[DevExample]) -> tuple[float, float]:
    """The median delay from the start and end of a clip's speech to its first and last letters."""
    load_clip, starts, ends = ClipLoader(), [], []
    greedy = factory.create_decoder("letters", use_lm=False)
    for example in examples:
        if words := greedy.decode_words(example.posteriors):
            start, end = find_speech_edges(load_clip(example.clips[0]))
            starts.append(words[0].first / FRAME_RATE - start / SAMPLE_RATE)
            ends.append(words[-1].last / FRAME_RATE - end / SAMPLE_RATE)
    return round(median(starts or [0]), 3), round(median(ends or [0]), 3)
