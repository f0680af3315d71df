"""Finding each clip's transcript by its id, never by its position."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fa_eg2.data.manifest import Clip
from fa_eg2.errors import InputError
from fa_eg2.evaluation.inputs.hypotheses import HypothesisEntry, SystemTranscripts
from fa_eg2.evaluation.inputs.ids import clean_id, format_ids, match_ids
from fa_eg2.evaluation.inputs.references import References
from fa_eg2.evaluation.inputs.texts import TEXT_SUFFIXES
from fa_eg2.evaluation.metrics.scores import check_length

log = logging.getLogger(__name__)

DUPLICATES_MESSAGE = "duplicates with the same text, taken once"


@dataclass(frozen=True)
class System:
    """One system's text for each row of a test set, or None where it has none."""

    name: str
    texts: list[str | None]
    extra: list[str] = field(default_factory=list)  # ids that the test set lacks
    repeated: list[str] = field(default_factory=list)  # ids that it gives twice, with the same text

    def list_missing(self, ids: Sequence[str]) -> list[str]:
        return [name for name, text in zip(ids, self.texts, strict=True) if text is None]

    def list_mismatches(self, ids: Sequence[str]) -> list[tuple[str, list[str]]]:
        """Return each kind of mismatch with the test set, and the ids affected."""
        mismatches = {
            "missing, so counted as errors": self.list_missing(ids),
            "extra, so not scored": self.extra,
            DUPLICATES_MESSAGE: self.repeated,
        }
        return [
            (description, affected_ids) for description, affected_ids in mismatches.items() if affected_ids
        ]


@dataclass(frozen=True)
class EntryPairing:
    entries: list[HypothesisEntry | None]  # one for each id that was asked for
    extra: list[str]
    repeated: list[str]


def pair_transcripts(references: References, transcripts: SystemTranscripts) -> System:
    """Pair a system's transcripts with the references. Raises `InputError` if ambiguous."""
    name, pairing = transcripts.name, pair_entries(_select_ids(references, transcripts), transcripts)
    if not any(pairing.entries):
        raise InputError(
            f"{name}: none of its ids is in the test set. Its first is {format_ids(pairing.extra[:1])} and "
            f"the test set's is {format_ids(references.ids[:1])}; each line must be path<TAB>text"
        )
    system = System(name, get_texts(pairing.entries), pairing.extra, pairing.repeated)
    for description, ids in system.list_mismatches(references.ids):
        log_affected_ids(f"{name}: {description}", ids)
    return system


def _select_ids(references: References, transcripts: SystemTranscripts) -> Sequence[str]:
    """Return the test set's paths, or its `id` column if the transcripts use that."""
    first = transcripts.entries[0].id
    return references.other_ids if first in references.other_ids else references.ids


def check_ids(references: References, *, refuse: bool = True) -> None:
    """Log the clips that a test set lists twice. With `refuse`, raise `InputError` if their texts differ."""
    if len(set(references.ids)) == len(references.ids):
        return
    if refuse:
        rows = dict.fromkeys(zip(references.ids, references.texts, strict=True))
        _refuse_duplicates(references.name, _find_duplicates(name for name, _ in rows))
    log_affected_ids(
        f"{references.name}: duplicate rows, each of which is scored", _find_duplicates(references.ids)
    )


def pair_entries(ids: Sequence[str], transcripts: SystemTranscripts) -> EntryPairing:
    """Find the entry for each of `ids`. Timed rows match excerpts, or else are joined by recording."""
    name, entries = transcripts.name, _drop_partial_entries(ids, transcripts)
    untimed = [entry for entry in entries if not entry.span]
    timed, repeated = _deduplicate(name, ((_get_excerpt_id(entry), entry) for entry in entries if entry.span))
    excerpts = match_ids(ids, [key for key in timed if "#" in key], name)
    untimed += [
        HypothesisEntry(key, entry.text, None, entry.sources)
        for key, entry in timed.items()
        if key in excerpts
    ]
    untimed += _join_segments(entry for key, entry in timed.items() if key not in excerpts)

    targets = match_ids(ids, [entry.id for entry in untimed], name)
    if len(ids) == len(untimed) == 1 and any(
        clip_id.endswith(TEXT_SUFFIXES) for clip_id in (ids[0], untimed[0].id)
    ):
        targets = {untimed[0].id: ids[0]}  # two texts of one recording, whatever their files are called
    entry_by_id, repeated_targets = _deduplicate(
        name, ((targets[entry.id], entry) for entry in untimed if entry.id in targets)
    )
    extra = list(dict.fromkeys(entry.id for entry in untimed if entry.id not in targets))
    return EntryPairing(list(map(entry_by_id.get, ids)), extra, repeated + repeated_targets)


def get_texts(entries: Iterable[HypothesisEntry | None]) -> list[str | None]:
    return [entry.text if entry else None for entry in entries]


def log_affected_ids(description: str, ids: Sequence[str]) -> None:
    if ids:
        log.warning("%s (%d): %s", description, len(ids), format_ids(ids))


def _drop_partial_entries(ids: Sequence[str], transcripts: SystemTranscripts) -> list[HypothesisEntry]:
    """Leave out each `x.partial.txt`, and the `x.txt` beside it, which an earlier run wrote.

    A recording that is itself called `x.partial.wav` is told apart by the test set.
    """
    partial = [entry for entry in transcripts.entries if entry.file.endswith(".partial")]
    reference_matches = match_ids(
        ids, [entry.id for entry in partial if ".partial." in entry.id], transcripts.name
    )
    unfinished = {entry.file for entry in partial if entry.id not in reference_matches}
    stale = {file.removesuffix(".partial") for file in unfinished}
    # If `x.partial.txt` was taken, the partial transcript is `x.2.partial.txt`.
    partial_stems = {entry.file.removesuffix(".partial") for entry in partial}
    stale |= {file.rpartition(".")[0] for file in stale if file.rpartition(".")[2].isdigit()} & partial_stems
    names = list(dict.fromkeys(entry.id for entry in transcripts.entries if entry.file in stale))
    log_affected_ids(f"{transcripts.name}: older than the partial transcript beside it, so not scored", names)
    excluded = unfinished | stale
    return [entry for entry in transcripts.entries if entry.file not in excluded]


def _deduplicate(
    name: str, keyed: Iterable[tuple[str, HypothesisEntry]]
) -> tuple[dict[str, HypothesisEntry], list[str]]:
    """Return the entries by key, and the keys that are repeated with the same text."""
    entry_by_key: dict[str, HypothesisEntry] = {}
    agrees: dict[str, bool] = {}
    for key, entry in keyed:
        if entry_by_key.setdefault(key, entry) is not entry:
            agrees[key] = agrees.get(key, True) and entry_by_key[key].text.split() == entry.text.split()
    _refuse_duplicates(name, [key for key, same in agrees.items() if not same])
    return entry_by_key, list(agrees)


def _refuse_duplicates(name: str, ids: Sequence[str]) -> None:
    if ids:
        raise InputError(f"{name}: duplicate ids with different texts; keep one of each: {format_ids(ids)}")


def _find_duplicates(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _get_excerpt_id(entry: HypothesisEntry) -> str:
    start, end = entry.span or (0.0, None)
    return clean_id(Clip(Path(entry.id), start=start, end=end).name)


def _join_segments(segments: Iterable[HypothesisEntry]) -> Iterator[HypothesisEntry]:
    recordings = defaultdict(list)
    for entry in segments:
        recordings[entry.id].append(entry)
    for name, parts in recordings.items():
        parts.sort(key=lambda entry: entry.span[0] if entry.span else 0)
        text = " ".join(part.text for part in parts)
        check_length(text, name)
        yield HypothesisEntry(name, text, None, [row for part in parts for row in part.sources])
