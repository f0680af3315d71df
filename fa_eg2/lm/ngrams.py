"""Training a pruned n-gram model, and writing it as ARPA."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from fa_eg2._io.files import open_compressed, write_atomically
from fa_eg2.lm.kneser_ney import Ints, NgramEstimates, Reals, estimate_ngrams, estimate_unigrams
from fa_eg2.lm.ngram_file import FORMAT_LINE, FORMAT_VERSION
from fa_eg2.text.packed import PackedText


@dataclass
class _Order:
    """The model's n-grams of one order. `context` and `suffix` index the next lower order."""

    rows: Ints
    probability: Reals
    backoff: Reals
    context: Ints = field(init=False)
    suffix: Ints = field(init=False)


def train_ngrams(
    text: PackedText,
    output_path: Path,
    *,
    order: int,
    max_ngrams: int,
    prior: Mapping[str, float] | None = None,
) -> None:
    """Write a pruned ARPA model to `output_path`. Its vocabulary includes every word in `prior`."""
    words = list(dict.fromkeys([*text.words, *(prior or ())]))
    unigram = estimate_unigrams(
        text, len(words), np.array([prior.get(word, 0.0) for word in words]) if prior else None
    )
    unigram_estimates = NgramEstimates(np.arange(len(words), dtype=np.int32)[:, None], unigram, unigram)
    kept = [
        ngrams
        for ngrams in _prune_ngrams(estimate_ngrams(text, unigram, order), max_ngrams)
        if len(ngrams.rows)
    ]
    orders = _link_orders([unigram_estimates, *kept], len(words))
    _compute_backoff_weights(orders)
    with (
        write_atomically(output_path) as temporary_path,
        open_compressed(temporary_path, "wt", encoding="utf-8", newline="\n") as file,
    ):
        file.writelines(_format_arpa_lines(orders, words))


def _prune_ngrams(partitions: Iterable[list[NgramEstimates]], max_ngrams: int) -> list[NgramEstimates]:
    """Keep the `max_ngrams` n-grams with the highest log-likelihood gain."""
    best: list[NgramEstimates] = []
    for partition in partitions:
        gains = np.concatenate([ngrams.gain for ngrams in best + partition])
        min_gain = np.partition(gains, -max_ngrams)[-max_ngrams] if len(gains) > max_ngrams else -np.inf
        best = [
            _select_by_gain(min_gain, (best + partition)[n :: len(partition)]) for n in range(len(partition))
        ]
    return best


def _select_by_gain(min_gain: float, batches: list[NgramEstimates]) -> NgramEstimates:
    kept = ([array[ngrams.gain >= min_gain] for array in vars(ngrams).values()] for ngrams in batches)
    return NgramEstimates(*map(np.concatenate, zip(*kept, strict=True)))


def _link_orders(kept: list[NgramEstimates], vocabulary_size: int) -> list[_Order]:
    """Link each n-gram to its context and suffix, which ARPA requires. Pruned ones are added with probability
    0.
    """
    orders: list[_Order] = []
    for ngrams in reversed(kept):
        required_rows = [orders[0].rows[:, :-1], orders[0].rows[:, 1:]] if orders else []
        rows = np.concatenate([ngrams.rows, *required_rows])
        index = np.zeros(len(rows), np.int64)
        for column in rows.T:
            _, first_indices, index = np.unique(
                index * vocabulary_size + column, return_index=True, return_inverse=True
            )
        kept_indices, *links = np.split(index, [len(ngrams.rows), (len(rows) + len(ngrams.rows)) // 2])
        if orders:
            orders[0].context, orders[0].suffix = links
        orders.insert(
            0, _Order(rows[first_indices], np.zeros(len(first_indices)), np.ones(len(first_indices)))
        )
        orders[0].probability[kept_indices] = ngrams.probability
    return orders


def _compute_backoff_weights(orders: list[_Order]) -> None:
    """Normalise each context's distribution, and give pruned n-grams their back-off probability."""
    for lower_order, ngrams in pairwise(orders):
        is_explicit, lower_probability = ngrams.probability > 0, lower_order.probability[ngrams.suffix]
        explicit_mass = np.bincount(ngrams.context, ngrams.probability, len(lower_order.rows))
        lower_order_mass = np.bincount(ngrams.context, lower_probability * is_explicit, len(lower_order.rows))
        lower_order.backoff = (1 - explicit_mass).clip(min=1e-9) / (1 - lower_order_mass).clip(min=1e-9)
        ngrams.probability = np.where(
            is_explicit, ngrams.probability, lower_order.backoff[ngrams.context] * lower_probability
        )


def _format_arpa_lines(orders: list[_Order], words: list[str]) -> Iterator[str]:
    yield f"{FORMAT_LINE}{FORMAT_VERSION}\n\\data\\\n"
    yield from (f"ngram {n}={len(ngrams.rows)}\n" for n, ngrams in enumerate(orders, 1))
    vocabulary = np.array(words, object)
    for n, ngrams in enumerate(orders, 1):
        yield f"\n\\{n}-grams:\n"
        texts = map(" ".join, zip(*vocabulary[ngrams.rows.T], strict=True))
        scores = np.log10([ngrams.probability, ngrams.backoff]).round(2).tolist()
        for text, score, backoff in zip(texts, *scores, strict=True):
            yield f"{score}\t{text}\t{backoff}\n" if backoff else f"{score}\t{text}\n"
    yield "\n\\end\\\n"
