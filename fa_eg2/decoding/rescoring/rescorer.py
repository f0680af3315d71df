"""N-best rescoring: from a phrase's hypotheses to its words, confidences and alternatives."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fa_eg2.decoding.base import DecodingConfig, TimedWord
from fa_eg2.decoding.biasing.bias import HotwordBias
from fa_eg2.decoding.endpointing import Phrase
from fa_eg2.decoding.rescoring.confidence import SelectedWord, compute_confidence, extract_confidence_features
from fa_eg2.decoding.rescoring.variants import (
    Variant,
    build_variants,
    get_word_texts,
    select_winning_variants,
)
from fa_eg2.lm.mixture import LanguageModel
from fa_eg2.model.heads.rescoring import CONTEXT_WORDS, HypothesisEdit, RescoringHead
from fa_eg2.text.letters import fold

_BASE_EDIT_COUNT, _EDITS_PER_WORD = 4, 0.35  # limit the edits that are rescored in a phrase
_LOW_CONFIDENCE = 0.9  # a word less confident than this gets alternatives
_MAX_ALTERNATIVES = 3
_MIN_ALTERNATIVE_POSTERIOR = 0.005


class Rescorer:
    """Finalizes one recording's phrases, in order."""

    def __init__(
        self,
        config: DecodingConfig,
        lm: LanguageModel | None,
        rescoring_head: RescoringHead | None,
        bias: HotwordBias | None,
    ) -> None:
        self._config, self._lm, self._rescoring_head, self._bias = config, lm, rescoring_head, bias
        self._context_words: list[str] = []

    def finalize_phrase(self, phrase: Phrase) -> list[TimedWord]:
        """Return the final words. Without confidence coefficients, the search's values are kept."""
        selections, coefficients = self.select_words(phrase), self._config.confidence
        words = [selection.word for selection in selections]
        if coefficients:
            pairs = zip(
                words, extract_confidence_features(selections, phrase.posteriors, self._lm), strict=True
            )
            words = [replace(word, confidence=compute_confidence(row, coefficients)) for word, row in pairs]
        if self._bias:
            words = self._bias.replacer.replace_words(self.apply_written_forms(words), phrase.posteriors)
        return [
            word if word.confidence < _LOW_CONFIDENCE else replace(word, alternatives=()) for word in words
        ]

    def apply_written_forms(self, words: list[TimedWord]) -> list[TimedWord]:
        """Replace the pronunciations of hotwords with their written forms."""
        return self._bias.apply_written_forms(words) if self._bias else words

    def select_words(self, phrase: Phrase) -> list[SelectedWord]:
        """Return the best hypothesis, with the variants that outscore it after rescoring applied."""
        best = phrase.hypotheses[0].words
        variants, word_scores = self._rescore_variants(best, build_variants(phrase.hypotheses))
        # Each word, with its rescoring score and the index range of `best` that it replaces.
        selected = [
            (word, score, index, index + 1)
            for index, (word, score) in enumerate(zip(best, word_scores, strict=True))
        ]
        for winner in reversed(select_winning_variants(variants)):
            selected[winner.start : winner.end] = [
                (word, None, winner.start, winner.end) for word in winner.words
            ]
        words, selections = [word for word, *_ in selected], []
        for index, (word, score, start, end) in enumerate(selected):
            competitors = [
                other
                for other in variants
                if (other.start < end and start < other.end) or other.start == start == end
            ]
            posterior, alternatives = _compute_posterior(
                word, [*words[index - 1 : index], *words[index + 1 : index + 2]], best, competitors
            )
            selections.append(SelectedWord(replace(word, alternatives=alternatives), posterior, score))
        self._context_words = [*self._context_words, *get_word_texts(words)][-CONTEXT_WORDS:]
        return selections

    def _rescore_variants(
        self, best: Sequence[TimedWord], variants: list[Variant]
    ) -> tuple[list[Variant], Sequence[float | None]]:
        """Return the rescored variants, and the rescoring head's score for each word of `best`."""
        edits = (
            select_edits(variants, len(best), self._config.rescoring_margin) if self._rescoring_head else []
        )
        if not self._rescoring_head or not edits:
            return variants, [None] * len(best)
        word_scores, edit_scores = self._rescoring_head.score_edits(
            self._context_words, get_word_texts(best), edits
        )
        score_by_edit = dict(zip(edits, edit_scores.tolist(), strict=True))

        def rescore_variant(variant: Variant) -> Variant:
            # The rescoring head was not trained on the user's hotwords, so it does not score them.
            if not score_by_edit.keys() >= set(variant.edits) or self._changes_hotwords(best, variant):
                return variant
            delta = self._config.rescoring_weight * sum(score_by_edit[edit] for edit in variant.edits)
            return replace(variant, score=variant.score + delta)

        return list(map(rescore_variant, variants)), word_scores.tolist()

    def _changes_hotwords(self, best: Sequence[TimedWord], variant: Variant) -> bool:
        if (bias := self._bias) is None:
            return False
        old, new = (
            [match[2] for match in bias.find_matches(get_word_texts(words))]
            for words in (best, variant.apply_to(best))
        )
        return old != new


def select_edits(variants: Sequence[Variant], word_count: int, margin: float) -> list[HypothesisEdit]:
    """Return the edits to rescore for a phrase of `word_count` words.

    `variants` are sorted best first. There are no edits if the best hypothesis leads by more than `margin`.
    """
    edits: dict[HypothesisEdit, None] = {}
    for variant in variants:
        if variant.score < -margin or len(edits) >= _BASE_EDIT_COUNT + _EDITS_PER_WORD * word_count:
            break
        edits |= dict.fromkeys(variant.edits)
    return list(edits)


def _compute_posterior(
    word: TimedWord,
    neighbours: Sequence[TimedWord],
    best: Sequence[TimedWord],
    competitors: Sequence[Variant],
) -> tuple[float, tuple[str, ...]]:
    """Return a word's posterior among the hypotheses that differ there, and its alternatives."""
    max_score = max([0.0, *(variant.score for variant in competitors)])
    masses: dict[str, float] = {}
    for words, score in _list_competitors(best, competitors):
        overlapping = [
            other for other in words if _covers_midpoint(other, word) or _covers_midpoint(word, other)
        ]
        # Text that also covers a neighbouring word cannot replace this word alone.
        covers_neighbour = any(
            _covers_midpoint(other, neighbour) for other in overlapping for neighbour in neighbours
        )
        text = (
            word.text
            if get_word_texts(overlapping) == [word.text]
            else ""
            if covers_neighbour
            else " ".join(get_word_texts(overlapping))
        )
        masses[text] = masses.get(text, 0) + math.exp(score - max_score)
    total, word_mass = sum(masses.values()), masses.pop(word.text, 0)
    others = [text for text, mass in masses.items() if text and mass >= _MIN_ALTERNATIVE_POSTERIOR * total]
    return word_mass / total, tuple(sorted(others, key=lambda text: -masses[text])[:_MAX_ALTERNATIVES])


def _list_competitors(
    best: Sequence[TimedWord], competitors: Sequence[Variant]
) -> Iterator[tuple[Sequence[TimedWord], float]]:
    """Yield each hypothesis and its score, except losing ones that differ only in spacing."""
    yield best, 0.0
    for variant in competitors:
        if variant.score > 0 or fold("".join(get_word_texts(variant.words))) != fold(
            "".join(get_word_texts(variant.replaced))
        ):
            yield variant.apply_to(best), variant.score


def _covers_midpoint(word: TimedWord, other: TimedWord) -> bool:
    """Whether the midpoint of `other` lies within `word`."""
    return 2 * word.first <= other.first + other.last <= 2 * word.last
