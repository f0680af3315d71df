"""Fitting a decoder's weights to a dev set, by coordinate descent."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from fa_eg2._runtime.processes import map_in_processes
from fa_eg2._runtime.progress import report_progress, track_progress
from fa_eg2.decoding.decoder import Decoder
from fa_eg2.evaluation.metrics.scores import Scores, compute_scores
from fa_eg2.model.acoustic.posteriors import Posteriors

DevSet = Sequence[tuple[str, list[Posteriors]]]  # references with the acoustic model's posteriors


class _SearchRange(NamedTuple):
    step: float
    minimum: float
    maximum: float


_RANGES = {
    "alpha": _SearchRange(0.1, 0.0, 2.0),
    "beta": _SearchRange(0.75, -6.0, 10.0),
    "blank": _SearchRange(0.25, -2.0, 1.0),
    "word_blank": _SearchRange(0.75, -4.5, 0.0),
    # Lower values suppress all out-of-vocabulary names, which are rare in dev sets.
    "unknown": _SearchRange(1.5, -12.5, 0.0),
    "word_head_weight": _SearchRange(0.15, 0.15, 1.5),
    "rescoring_weight": _SearchRange(0.25, 0.25, 3.0),
    "auxiliary_weight": _SearchRange(0.1, 0.1, 0.9),
    "w2": _SearchRange(0.15, 0.05, 0.95),
}


def score_dev_set(decoder: Decoder, dev: DevSet) -> Scores:
    """Decode the dev set and score it. A recording that is listed twice, for more weight, is decoded once."""
    recordings = {id(posteriors): posteriors for _, posteriors in dev}
    texts = map_in_processes(decoder.decode_text, list(recordings.values()))
    hypotheses = dict(zip(recordings, track_progress(texts, "Decoding dev", len(recordings)), strict=True))
    return compute_scores([text for text, _ in dev], [hypotheses[id(posteriors)] for _, posteriors in dev])


def compute_cost(scores: Scores) -> float:
    """The tuning objective. It includes CER, which has much less variance than WER on a small dev set."""
    return scores.wer + 2 * scores.cer


def tune_weights(
    build_decoder: Callable[..., Decoder],
    initial_weights: Mapping[str, float],
    dev: DevSet,
    *,
    thorough: bool = True,
) -> tuple[dict[str, float], Scores]:
    """Run coordinate descent, and return the best weights with their scores.

    Args:
        build_decoder: Takes the weights as keyword arguments.
        initial_weights: The weights to tune, with their initial values.
        thorough: Try two steps in each direction and repeat until convergence, instead of one step in one
            pass.
    """
    with report_progress("Tuning trials") as advance:

        @cache
        def evaluate_weights(**weights: float) -> Scores:
            advance(1)
            return score_dev_set(build_decoder(**weights), dev)

        best, previous = dict(initial_weights), None
        while best != previous and (thorough or previous is None):
            previous = best
            for name in initial_weights:
                step, minimum, maximum = _RANGES[name]
                moves = (-1, 1, -2, 2) if thorough else (-1, 1)
                values = (
                    round(min(max(best[name] + multiple * step, minimum), maximum), 3) for multiple in moves
                )
                neighbours = [best | {name: value} for value in values]
                best = min([best, *neighbours], key=lambda weights: compute_cost(evaluate_weights(**weights)))
        return best, evaluate_weights(**best)
