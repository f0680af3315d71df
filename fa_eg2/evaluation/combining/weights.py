"""Voting weights of systems, from their error rates on a dev set."""

from collections.abc import Sequence
from pathlib import Path

from fa_eg2.errors import InputError
from fa_eg2.evaluation.comparison import Comparison
from fa_eg2.evaluation.inputs.hypotheses import read_systems
from fa_eg2.evaluation.inputs.ids import match_ids
from fa_eg2.evaluation.inputs.pairing import check_ids, log_affected_ids, pair_transcripts
from fa_eg2.evaluation.inputs.references import References
from fa_eg2.evaluation.metrics.rules import Measure

_MAX_WEIGHT_RATIO = 1000  # keeps the weight of a perfect dev score finite


def compute_wer_weights(rates: Sequence[float]) -> list[float]:
    """Return weights in inverse proportion to `rates`, which may be percentages or fractions."""
    min_rate = max(rates) / _MAX_WEIGHT_RATIO or 1
    return [1 / max(rate, min_rate) for rate in rates]


def measure_dev_rates(
    dev_set: Path, files: Sequence[Path], measure: Measure, test: References | None
) -> list[float]:
    """Each transcript file's error rate on the dev set. Dev clips that are also in `test` get a warning.

    Raises:
        InputError: A file cannot be read, or has none of the dev set's clips.
    """
    dev = References.read(dev_set)
    check_ids(dev)
    try:
        systems = [pair_transcripts(dev, system) for system in read_systems(files)]
    except InputError as error:
        raise InputError(f"--dev-set needs each system's transcripts of it, in --dev-hyps: {error}") from None
    if test:
        test_rows = set(zip(test.ids, test.texts, strict=True))
        test_id_by_dev_id = match_ids(test.ids, dev.ids, dev.name)
        overlap = [
            name
            for name, text in zip(dev.ids, dev.texts, strict=True)
            if (test_id_by_dev_id.get(name), text) in test_rows
        ]
        log_affected_ids("dev clips that are in the test set too, which flatters the result", overlap)
    comparison = Comparison(dev, systems, [measure])
    comparison.log_faults()
    return [system.error_counts[0].rate for system in comparison.scored]
