"""The decoder's language model: an interpolation of n-gram files, applied to unpunctuated speech."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from fa_eg2.lm.morphology import list_analyses, list_partial_analyses
from fa_eg2.lm.ngram_file import NgramFile

_States = tuple[Hashable, ...]  # one for each file

_END = "</s>"
_BOUNDARY_WITHOUT_PAUSE_FACTOR = 0.1  # scales the sentence-end probability where there is no pause
_MIN_END_PROBABILITY = 0.02  # speech can stop in the middle of a sentence
_CACHE_SIZE = 1 << 14
# The spoken model's weight follows its posterior for each word, as in online expectation-maximisation.
# It starts at its minimum, so that a formal first sentence is not written colloquially.
_MIN_SPOKEN_WEIGHT, _MAX_SPOKEN_WEIGHT = 0.05, 0.85
_ADAPTATION_RATE = 0.3
_LOOK_AHEAD_SPOKEN_WEIGHT = 0.4  # a look-ahead score has no context, so it assumes this weight


@dataclass(frozen=True, slots=True)
class Context:
    """What the next word's probability depends on. Equal n-gram states compare equal, so they recombine."""

    states: _States = ()
    spoken_weight: float = field(default=0.0, compare=False)

    def mix_probabilities(self, general: float, spoken: float) -> float:
        return general + self.spoken_weight * (spoken - general)


class LanguageModel:
    """A linear interpolation of weighted n-gram files, so that no file can veto another's words.

    Args:
        components: Each file with its weight. The first is the general one.
        spoken: A model of colloquial speech, whose words are among the general model's. It takes a part of
            that model's weight, which follows the words so far. With it, a known stem with spoken clitics or
            a spoken verb ending is a known word.
    """

    def __init__(
        self, components: Sequence[tuple[NgramFile, float]], spoken: NgramFile | None = None
    ) -> None:
        self._components = [(file, weight) for file, weight in components if weight > 0]
        self._spoken = spoken if components[0][1] > 0 else None
        files = [*(file for file, _ in self._components), *filter(None, [self._spoken])]
        self.start = Context(tuple(file.start for file in files), _MIN_SPOKEN_WEIGHT if self._spoken else 0.0)
        self._score_form = lru_cache(_CACHE_SIZE)(self._interpolate)

    def score_word(self, context: Context, word: str, after_pause: bool) -> tuple[float, Context]:
        """Return the probability of `word`, which is 0 if it is unknown, and the next context.

        Speech has no sentence boundaries, so the word either continues the sentence or starts a new one. A
        new sentence is more probable if `after_pause` is set.
        """
        weight = context.spoken_weight
        general, spoken, states = self._score(context.states, word)
        if not (total := context.mix_probabilities(general, spoken)):
            return 0.0, Context(states, weight)
        if context != self.start:
            boundary = self._score_end(context)
            boundary = (
                boundary + _MIN_END_PROBABILITY if after_pause else boundary * _BOUNDARY_WITHOUT_PAUSE_FACTOR
            )
            new_general, new_spoken, new_states = self._score(self.start.states, word)
            restart = boundary * context.mix_probabilities(new_general, new_spoken)
            states = states if total >= restart else new_states
            total, spoken = total + restart, spoken + boundary * new_spoken
        if self._spoken:
            weight += _ADAPTATION_RATE * (weight * spoken / total - weight)
            weight = min(max(weight, _MIN_SPOKEN_WEIGHT), _MAX_SPOKEN_WEIGHT)
        return total, Context(states, weight)

    def score_end(self, context: Context) -> float:
        """Return the probability that the utterance ends after `context`."""
        return self._score_end(context) + _MIN_END_PROBABILITY

    def get_unigram(self, pronunciation: str) -> float:
        """Return the total unigram probability of the listed words that have this pronunciation."""
        return sum([weight * file.lexicon.get_unigram(pronunciation) for file, weight in self._components])

    def get_best_unigram(self, prefix: str) -> float:
        """Return the highest unigram probability of a word whose pronunciation starts with `prefix`."""
        best = sum([weight * file.lexicon.get_best_unigram(prefix) for file, weight in self._components])
        for stem, probability in list_partial_analyses(prefix) if self._spoken else ():
            best = max(best, _LOOK_AHEAD_SPOKEN_WEIGHT * probability * self.get_unigram(stem))
        return best

    def get_spellings(self, pronunciation: str) -> list[str]:
        """Return the known words that have this pronunciation."""
        if (listed := self._get_listed_spellings(pronunciation)) or not self._spoken:
            return listed
        analyses = list_analyses(pronunciation)
        return list(
            dict.fromkeys(a.spell(stem) for a in analyses for stem in self._get_listed_spellings(a.stem))
        )

    def _get_listed_spellings(self, pronunciation: str) -> list[str]:
        return list(
            dict.fromkeys(
                word for file, _ in self._components for word in file.lexicon.get_spellings(pronunciation)
            )
        )

    def _score_end(self, context: Context) -> float:
        general, spoken, _ = self._score_form(context.states, _END)
        return context.mix_probabilities(general, spoken)

    def _score(self, states: _States, word: str) -> tuple[float, float, _States]:
        """As `_interpolate`, with a back-off through the stem for a word that the spoken model lacks."""
        general, spoken, next_states = self._score_form(states, word)
        if not self._spoken or word in self._spoken:
            return general, spoken, next_states
        best = general
        for analysis in list_analyses(word):
            stem_general, stem_spoken, stem_states = self._score_form(states, analysis.stem)
            probability = analysis.probability * (stem_general + stem_spoken) / 2
            spoken += probability
            if probability > best:
                best, next_word = probability, analysis.next_word
                next_states = self._score_form(stem_states, next_word)[2] if next_word else stem_states
        return general, spoken, next_states

    def _interpolate(self, states: _States, word: str) -> tuple[float, float, _States]:
        """Return the word's probability with a spoken weight of 0 and of 1, and the next states."""
        probabilities, next_states = [], []
        for (file, weight), state in zip(self._components, states, strict=False):
            probability, next_state = file.score(state, word)
            probabilities.append(weight * probability)
            next_states.append(next_state)
        total = sum(probabilities)
        if not self._spoken:
            return total, total, tuple(next_states)
        probability, next_state = self._spoken.score(states[-1], word)
        spoken_total = sum(probabilities[1:], self._components[0][1] * probability)
        return total, spoken_total, (*next_states, next_state)
