"""The rescoring head's training examples: n-best lists from beam search on simulated posteriors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from fa_eg2._runtime.arrays import Floats
from fa_eg2._runtime.processes import map_in_processes
from fa_eg2.decoding.base import DecodingConfig, Hypothesis
from fa_eg2.decoding.rescoring.rescorer import select_edits
from fa_eg2.decoding.rescoring.variants import build_variants, get_word_texts
from fa_eg2.decoding.search.letter_beam import CtcPrefixBeamSearch
from fa_eg2.decoding.search.word_scores import WordScorer
from fa_eg2.encoders.xlm_roberta.model import TextEncoder
from fa_eg2.evaluation.metrics.edits import compute_spacing_insensitive_distance
from fa_eg2.lm.mixture import LanguageModel
from fa_eg2.lm.ngram_file import NgramFile
from fa_eg2.lm.ngrams import train_ngrams
from fa_eg2.model.acoustic.posteriors import Posteriors
from fa_eg2.model.heads.rescoring import compute_edit_features
from fa_eg2.text.letters import BLANK, fold
from fa_eg2.text.normalize import UNKNOWN
from fa_eg2.text.packed import PackedText
from fa_eg2.training.acoustic.posterior_simulation import (
    PosteriorSimulator,
    make_one_hot_letters,
    segment_with_noise,
)
from fa_eg2.training.export.confidence_fit import label_correct_words

FEATURE_STEP = 1 / 24  # features are kept as int8, in these steps
_DECODING_CONFIG = DecodingConfig(
    alpha=0.7,
    beta=0.75,
    unknown=-12.0,
    beam=32,
    beam_margin=9.5,
    min_token_probability=5e-4,
    sum_recombined_paths=False,
)
_SCORE_MARGIN = 7.0  # wider than at inference, so that easy cases are trained on too
_BLOCK_SENTENCES = 16  # held out together, because near-duplicates are adjacent
_SENTENCES_PER_TASK = 50
_MAX_HELD_OUT_FRACTION = 0.3
_NASAL_CONFUSION_RATE = 0.2
_NGRAM_ORDER, _MAX_NGRAMS = 3, 600_000
_MAX_PHRASE_WORDS = 14
_PAUSE_PROBABILITY = 0.04  # after a word within a sentence
_RUN_ON_PROBABILITY = 0.15  # of no pause between two sentences
_NEW_RECORDING_PROBABILITY = 0.6  # that a sentence has no left context


@dataclass(frozen=True)
class NBestExample:
    """A phrase's hypotheses, with the beam search's best one first."""

    rows: NDArray[np.int8]  # as `edit_features` gives them
    signs: Floats  # `[hypotheses, rows]`: how each one's text score sums the rows' scores
    scores: Floats  # from the beam search
    errors: Floats  # word error counts
    competes: NDArray[np.bool_]  # `[hypotheses, hypotheses]`: whether two have overlapping edits
    is_correct: Floats  # 1 or 0 for each word of the best hypothesis


def create_simulator(
    compute_posteriors: Callable[[Floats], Floats], clips: Sequence[Floats]
) -> PosteriorSimulator:
    """A simulator of the character model's errors, given the features of clips that it was trained on."""
    return PosteriorSimulator(
        segment_with_noise(compute_posteriors, clips),
        make_one_hot_letters(BLANK + 1, with_blanks=True),
        use_context=True,
        nasal_confusion_rate=_NASAL_CONFUSION_RATE,
    )


def generate_nbest_examples(
    text: PackedText,
    count: int,
    simulator: PosteriorSimulator,
    encoder: TextEncoder,
    rng: np.random.Generator,
) -> Iterator[NBestExample]:
    """Yield up to `count` examples from sentences of `text`, sampled by weight.

    The search uses an n-gram model of the other sentences; one that included these would make too few errors.
    """
    held_out, training_text = _split_held_out(text, count, rng)
    held_out, seed = [held_out[i] for i in rng.permutation(len(held_out))], int(rng.integers(2**31))
    scorer = WordScorer(_train_language_model(training_text), _DECODING_CONFIG)

    def search_sentences(start: int) -> list[NBestExample]:
        rng, examples = np.random.default_rng([seed, start]), []
        for words, is_first in _sample_phrases(held_out[start : start + _SENTENCES_PER_TASK], rng):
            if is_first:
                search, context = CtcPrefixBeamSearch(scorer, word_head_weight=0), list[str]()
            search.advance(Posteriors(0, simulator.simulate(words, rng)))
            if example := _build_example(words, context, search.commit(), encoder):
                examples.append(example)
            context = [*context, *words]
        return examples

    batches = map_in_processes(search_sentences, range(0, len(held_out), _SENTENCES_PER_TASK))
    return islice(chain.from_iterable(batches), count)


def _build_example(
    spoken_words: Sequence[str], context: Sequence[str], hypotheses: list[Hypothesis], encoder: TextEncoder
) -> NBestExample | None:
    """Return None if no alternative is within `_SCORE_MARGIN` of the best hypothesis."""
    best, variants = hypotheses[0].words, build_variants(hypotheses)
    edits = select_edits(variants, len(best), _SCORE_MARGIN)
    if not edits:
        return None
    variants = [variant for variant in variants if set(variant.edits) <= set(edits)]
    rows, signs = compute_edit_features(encoder, context, get_word_texts(best), edits)
    reference = list(map(fold, spoken_words))
    candidates = [
        list(map(fold, get_word_texts(words))) for words in (best, *(v.apply_to(best) for v in variants))
    ]
    competes = np.ones((len(candidates), len(candidates)), bool)
    competes[1:, 1:] = [[variant.is_contiguous_with(other) for other in variants] for variant in variants]
    edit_membership = [
        [False] * len(edits),
        *([edit in variant.edits for edit in edits] for variant in variants),
    ]
    return NBestExample(
        rows=np.rint(rows / FEATURE_STEP).clip(-127, 127).astype(np.int8),
        signs=np.array(edit_membership, np.float32) @ signs,
        scores=np.array([0, *(variant.score for variant in variants)], np.float32),
        errors=np.array(
            [compute_spacing_insensitive_distance(reference, words) for words in candidates], np.float32
        ),
        competes=competes,
        is_correct=label_correct_words(" ".join(spoken_words), get_word_texts(best)),
    )


def _split_held_out(
    text: PackedText, count: int, rng: np.random.Generator
) -> tuple[list[list[str]], PackedText]:
    """Sample about `count` sentences in blocks, and return them with the rest of the text."""
    starts = np.arange(0, len(text.weights), _BLOCK_SENTENCES)
    weights = np.maximum.reduceat(text.weights, starts)
    block_count = max(min(count // _BLOCK_SENTENCES, int(_MAX_HELD_OUT_FRACTION * len(starts))), 1)
    blocks: dict[int, list[list[str]]] = {
        block: []
        for block in rng.choice(len(starts), block_count, replace=False, p=weights / weights.sum()).tolist()
    }

    def iterate_training_sentences() -> Iterator[tuple[list[str], float]]:
        for index, (words, weight) in enumerate(text):
            if index // _BLOCK_SENTENCES in blocks:
                blocks[index // _BLOCK_SENTENCES].append(words)
            if index // _BLOCK_SENTENCES not in blocks or len(starts) == 1:
                yield words, weight

    training_text = PackedText.pack(iterate_training_sentences())
    return [words for block in blocks.values() for words in block if UNKNOWN not in words], training_text


def _train_language_model(text: PackedText) -> LanguageModel:
    with TemporaryDirectory() as directory:
        train_ngrams(text, path := Path(directory, "lm.arpa"), order=_NGRAM_ORDER, max_ngrams=_MAX_NGRAMS)
        return LanguageModel([(NgramFile.open(path), 1.0)])


def _sample_phrases(sentences: list[list[str]], rng: np.random.Generator) -> Iterator[tuple[list[str], bool]]:
    """Split the sentences at random pauses. Yields each phrase, and whether it starts a recording."""
    phrase: list[str] = []
    is_first = True
    for sentence in sentences:
        for index, word in enumerate(sentence, 1):
            phrase.append(word)
            at_end = index == len(sentence)
            if len(phrase) == _MAX_PHRASE_WORDS or rng.random() < (
                1 - _RUN_ON_PROBABILITY if at_end else _PAUSE_PROBABILITY
            ):
                yield phrase, is_first
                phrase, is_first = [], at_end and rng.random() < _NEW_RECORDING_PROBABILITY
