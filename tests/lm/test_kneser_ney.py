from collections import Counter, defaultdict
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2.lm.kneser_ney import _estimate_discounts, estimate_ngrams, estimate_unigrams
from fa_eg2.lm.ngrams import train_ngrams
from fa_eg2.text.packed import PackedText
from tests.lm.models import train_model


@given(
    st.lists(
        st.lists(st.sampled_from("ابپتث"), min_size=1, max_size=6).map(" ".join), min_size=1, max_size=30
    ),
    st.integers(2, 4),
    st.sampled_from([3, 1000]),
)
def test_ngram_probabilities_sum_to_one_pruned_or_not(tmp_path_factory, lines, order, max_ngrams):
    file = train_model(tmp_path_factory.mktemp("sum"), lines, order, max_ngrams)
    state = file.start
    for word in lines[0].split():
        total = sum(
            10 ** file._model.BaseScore(state, other, type(state)())
            for other in [*file.lexicon.text.split(), "</s>", "<unk>", "<s>"]
        )
        assert total == pytest.approx(1, abs=0.04)  # the file keeps two decimals of each logarithm
        _, state = file.score(state, word)


@given(st.lists(st.lists(st.sampled_from("ابپتث"), min_size=1, max_size=6), min_size=1, max_size=9))
def test_partitioning_changes_no_ngram(tmp_path_factory, sentences):
    directory, text = tmp_path_factory.mktemp("parts"), PackedText.pack((words, 1.0) for words in sentences)
    train_ngrams(text, directory / "whole", order=4, max_ngrams=1000)
    with patch("fa_eg2.lm.kneser_ney.PARTITION_TOKEN_COUNT", 5):
        train_ngrams(text, directory / "parts", order=4, max_ngrams=1000)
    assert (directory / "parts").read_text("utf-8") == (directory / "whole").read_text("utf-8")


def test_discounts_match_a_worked_example():
    """With counts of counts 100, 40, 20 and 10, Y is 5/9, and D(k) = k - (k + 1) Y n(k + 1) / n(k)."""
    occurrences = np.repeat([1, 2, 3, 4, 9], [100, 40, 20, 10, 7])
    assert _estimate_discounts(occurrences) == pytest.approx([0, 5 / 9, 7 / 6, 17 / 9])


def compute_reference_trigrams(sentences, vocabulary_size):
    """Chen and Goodman's modified Kneser-Ney, with dictionaries."""
    padded = [("<s>", *words, "</s>") for words in sentences]
    counts = {3: Counter(words[index : index + 3] for words in padded for index in range(len(words) - 2))}
    counts[2] = Counter(ngram[1:] for ngram in counts[3]) + Counter(words[:2] for words in padded)
    counts[1] = Counter(ngram[1:] for ngram in counts[2])
    probability = {(): 1 / vocabulary_size}
    for order in (1, 2, 3):
        n = Counter(counts[order].values())
        assert min(n[index] for index in (1, 2, 3, 4)) >= 10  # with fewer, the trainer uses fixed discounts
        discount = {
            index: index - (index + 1) * n[1] / (n[1] + 2 * n[2]) * n[index + 1] / n[index]
            for index in (1, 2, 3)
        }
        total, backoff_mass = defaultdict(float), defaultdict(float)
        for ngram, count in counts[order].items():
            total[ngram[:-1]] += count
            backoff_mass[ngram[:-1]] += discount[min(count, 3)]
        for ngram, count in counts[order].items():
            kept = count - discount[min(count, 3)]
            probability[ngram] = (kept + backoff_mass[ngram[:-1]] * probability[ngram[1:]]) / total[
                ngram[:-1]
            ]
    return probability


def test_probabilities_match_an_independent_trainer():
    rng = np.random.default_rng(0)
    sentences = [[f"w{index}" for index in rng.zipf(1.3, rng.integers(1, 9)) % 3000] for _ in range(3000)]
    text = PackedText.pack((words, 1.0) for words in sentences)
    expected = compute_reference_trigrams(sentences, len(text.words))
    (orders,) = estimate_ngrams(text, estimate_unigrams(text, len(text.words), None), 3)
    actual = {
        tuple(text.words[index] for index in row): probability
        for ngrams in orders
        for row, probability in zip(ngrams.rows, ngrams.probability, strict=True)
    }
    assert actual == pytest.approx({ngram: value for ngram, value in expected.items() if len(ngram) > 1})
