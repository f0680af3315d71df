"""ROVER: align the candidates, and vote on each word."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fa_eg2.evaluation.combining.candidate import Candidate
from fa_eg2.evaluation.combining.mbr import find_medoid
from fa_eg2.evaluation.metrics.confusion_network import build_confusion_network
from fa_eg2.evaluation.metrics.edits import MAX_RESPACED_WORDS
from fa_eg2.evaluation.metrics.rules import FOLDED


class _Vote(NamedTuple):
    key: str  # the folded letters, or "" for leaving the word out
    written: str
    weight: float


def combine_rover(candidates: Sequence[Candidate]) -> str:
    """Return the text that wins a weighted vote on each word.

    Words that differ only in spelling, spacing or punctuation vote together, and their most frequent form is
    written.
    """
    if len({candidate.text for candidate in candidates}) == 1:
        return candidates[0].text
    word_votes = list(map(_list_votes, candidates))
    keys = {vote.key for votes in word_votes for vote in votes}
    ballots = [list(_merge_split_words(votes, keys)) for votes in word_votes]
    gaps = [_Vote("", "", candidate.weight * candidate.mean_confidence) for candidate in candidates]
    queues = list(map(iter, ballots))
    winners = (
        _select_winner(
            [next(queue) if key else gap for key, queue, gap in zip(slot, queues, gaps, strict=True)]
        )
        for slot in build_confusion_network([[vote.key for vote in votes] for votes in ballots])
    )
    return " ".join(filter(None, winners))


def _list_votes(candidate: Candidate) -> list[_Vote]:
    confidences = candidate.confidences
    return [
        _Vote(
            "".join(words),
            written,
            candidate.weight * (confidences[index] if confidences else candidate.mean_confidence),
        )
        for index, written, words in FOLDED.tokenize(candidate.text)
    ]


def _merge_split_words(votes: list[_Vote], keys: set[str]) -> Iterator[_Vote]:
    """Merge each run of words that another system writes as one word."""
    start = 0
    while start < len(votes):
        size, key = 1, votes[start].key
        letters = key
        for run_length, vote in enumerate(votes[start + 1 : start + MAX_RESPACED_WORDS], 2):
            letters += vote.key
            if letters in keys:
                size, key = run_length, letters
        if size == 1:
            yield votes[start]
        else:
            _, written, weights = zip(*votes[start : start + size], strict=True)
            yield _Vote(key, " ".join(written), sum(weights) / size)
        start += size


def _select_winner(votes: list[_Vote]) -> str:
    if len({vote.written for vote in votes}) == 1:
        return votes[0].written
    tied = _find_top_choices((vote.key, vote.weight) for vote in votes)
    key = tied[0]
    if len(tied) > 1 and key:  # break the tie by similarity to the other words
        words = [vote for vote in votes if vote.key in tied and vote.key]
        key = words[find_medoid([[vote.key] for vote in words], [vote.weight for vote in words])].key
    return _find_top_choices((vote.written, vote.weight) for vote in votes if vote.key == key)[0]


def _find_top_choices(choices: Iterable[tuple[str, float]]) -> list[str]:
    """Return the choices that tie for the highest total weight, in order of first appearance."""
    totals: dict[str, float] = {}
    for choice, weight in choices:
        totals[choice] = totals.get(choice, 0) + weight
    max_total = max(totals.values())
    return [choice for choice, total in totals.items() if total >= max_total * (1 - 1e-9)]
