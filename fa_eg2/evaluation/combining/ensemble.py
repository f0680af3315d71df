"""Several systems' transcripts, paired by clip for combination."""

import logging
from collections.abc import Sequence
from statistics import fmean

from fa_eg2.errors import InputError
from fa_eg2.evaluation.combining.candidate import Candidate, CombinationMethod
from fa_eg2.evaluation.inputs.hypotheses import HypothesisEntry, SystemTranscripts
from fa_eg2.evaluation.inputs.ids import format_ids
from fa_eg2.evaluation.inputs.pairing import (
    DUPLICATES_MESSAGE,
    System,
    get_texts,
    log_affected_ids,
    pair_entries,
)

log = logging.getLogger(__name__)


class SystemEnsemble:
    """Covers every clip that any system has. A system that lacks a clip has no vote on it."""

    def __init__(self, systems: Sequence[SystemTranscripts], test_ids: Sequence[str] = ()) -> None:
        """`ids` starts with `test_ids`, followed by the clips that only the systems have."""
        self.names = [system.name for system in systems]
        self.ids = list(test_ids)
        entries_by_system: dict[int, list[HypothesisEntry | None]] = {}
        # Timed rows come last, when it is known which excerpts the others name.
        for index, system in sorted(enumerate(systems), key=lambda item: item[1].entries[0].span is not None):
            paired = pair_entries(self.ids, system)
            if self.ids and not any(paired.entries):
                raise InputError(
                    f"{system.name} has no clip in common with the {'test set' if test_ids else 'others'}: "
                    f"its first id is {format_ids(paired.extra[:1])}, against {format_ids(self.ids[:1])}"
                )
            if paired.extra:
                self.ids += paired.extra
                log_affected_ids(
                    f"{system.name}: extra, so combined but not scored", paired.extra * bool(test_ids)
                )
                paired = pair_entries(self.ids, system)
            log_affected_ids(f"{system.name}: {DUPLICATES_MESSAGE}", paired.repeated)
            entries_by_system[index] = paired.entries
        self._entries = [
            entries_by_system[index] + [None] * (len(self.ids) - len(entries_by_system[index]))
            for index in range(len(systems))
        ]
        for paired_system in self.get_systems():
            log_affected_ids(
                f"{paired_system.name}: missing, so without a vote", paired_system.list_missing(self.ids)
            )
        self._weights = [1.0] * len(systems)
        self._confidences: list[list[Sequence[float]]] = [[()] * len(self.ids)] * len(systems)
        self._means = [1.0] * len(systems)

    def get_systems(self) -> list[System]:
        """Return each system's text for each of `ids`."""
        return list(map(System, self.names, map(get_texts, self._entries)))

    def set_weights(self, weights: Sequence[float]) -> None:
        """Set each system's voting weight, in order."""
        self._weights = [weight / max(weights) for weight in weights]
        named_weights = zip(self.names, self._weights, strict=True)
        log.info("Weights: %s", ", ".join(f"{name} {weight:.2f}" for name, weight in named_weights))

    def use_confidences(self) -> None:
        """Weigh each word by its confidence. A system that gives none gets the others' mean.

        Raises:
            InputError: No system gives confidences.
        """
        confidences: list[list[Sequence[float]]] = [
            [entry.parse_confidences() if entry else () for entry in entries] for entries in self._entries
        ]
        values = [[value for clip in clips for value in clip] for clips in confidences]
        if not any(values):
            raise InputError(
                "these files have no word confidences; give --dev-set, --dev-wer or --weights, "
                "or transcribe with --format jsonl"
            )
        overall = fmean(fmean(system_values) for system_values in values if system_values)
        self._confidences = confidences
        self._means = [fmean(system_values) if system_values else overall for system_values in values]
        for name in (
            name for name, system_values in zip(self.names, values, strict=True) if not system_values
        ):
            log.info("%s gives no confidences; its words get the others' mean, %.2f", name, overall)

    def combine(self, method: CombinationMethod, excluded_index: int | None = None) -> list[str | None]:
        """Return a text for each of `ids`, or None where no system has one. System `excluded_index` does not
        vote.
        """
        voters = [index for index in range(len(self.names)) if index != excluded_index]
        voters.sort(key=lambda index: -self._weights[index])
        texts: list[str | None] = []
        for clip in range(len(self.ids)):
            candidates = [
                Candidate(
                    entry.text, self._weights[index], self._confidences[index][clip], self._means[index]
                )
                for index in voters
                if (entry := self._entries[index][clip])
            ]
            texts.append(" ".join(method(candidates).split()) if candidates else None)
        return texts
