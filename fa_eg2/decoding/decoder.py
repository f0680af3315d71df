"""A decoder: a search algorithm with its language model, rescoring head and configuration."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from fa_eg2.decoding.base import DecodingConfig, Search, TimedWord
from fa_eg2.decoding.biasing.bias import HotwordBias
from fa_eg2.decoding.biasing.hotwords import Hotwords
from fa_eg2.decoding.endpointing import PAUSE_FRAMES, WORD_HEAD_PAUSE_FRAMES, Endpointer, Phrase
from fa_eg2.decoding.ensemble import EnsembleSearch
from fa_eg2.decoding.rescoring.rescorer import Rescorer
from fa_eg2.decoding.search.greedy import CtcGreedySearch
from fa_eg2.decoding.search.letter_beam import CtcPrefixBeamSearch
from fa_eg2.decoding.search.word_beam import WordBeamSearch
from fa_eg2.decoding.search.word_scores import WordScorer
from fa_eg2.defaults import DECODERS
from fa_eg2.encoders.xlm_roberta.model import TextEncoder
from fa_eg2.errors import InputError
from fa_eg2.lm.mixture import LanguageModel
from fa_eg2.model.acoustic.posteriors import Posteriors
from fa_eg2.model.heads.rescoring import RescoringHead

ACCURATE_CONFLICT_MESSAGE = "accurate mode cannot be combined with --fast, --no-lm or --decoder words"


@dataclass(frozen=True)
class Decoder:
    """`words` searches the word head, `letters` the character head, and `fused` both.

    Any number of recordings can share a decoder. Raises `InputError` for another `name`, and for `fused`
    without a language model.
    """

    name: str
    lm: LanguageModel | None
    config: DecodingConfig
    spell: Callable[[str], str] = str  # gives the written form of an out-of-vocabulary word
    has_character_head: bool = True  # False for an imported reader
    text_encoder: TextEncoder | None = None
    rescoring_head: RescoringHead | None = None
    accurate_config: DecodingConfig | None = None  # the `config` of `ensemble`

    def __post_init__(self) -> None:
        if self.name not in DECODERS:
            raise InputError(f"no decoder {self.name!r}; choose from {', '.join(DECODERS)}")
        if self.name == "fused" and self.lm is None:
            raise InputError("the fused decoder needs the language model; without it choose letters or words")

    def __str__(self) -> str:
        return f"The {self.name} decoder, {'with' if self.lm else 'without'} the language model"

    def with_config(self, **changes: Any) -> "Decoder":
        """A copy with these fields of `DecodingConfig` changed."""
        return replace(self, config=replace(self.config, **changes))

    @cached_property
    def ensemble(self) -> "Decoder":
        """The same decoder for two acoustic models. Raises `InputError` if its settings rule that out.

        It always runs the word head, whose cost is negligible beside that of the second encoder.
        """
        if self.accurate_config is None:
            raise InputError(ACCURATE_CONFLICT_MESSAGE)
        return replace(self, name="fused", config=self.accurate_config)

    @property
    def uses_word_head(self) -> bool:
        """Whether it needs the word head's posteriors."""
        return self.name != "letters"

    def create_stream(self, hotwords: Hotwords | None = None) -> "PhraseStream":
        """Start decoding a recording. Raises `InputError` for hotwords without a language model."""
        if hotwords and not self.lm:
            raise InputError("hotwords need the language model")
        scorer = self._get_biased_scorer(hotwords) if hotwords else self._scorer
        rescorer = Rescorer(self.config, self.lm, self.rescoring_head, scorer.bias if scorer else None)
        return PhraseStream(
            self._create_search(scorer),
            PAUSE_FRAMES if self.has_character_head else WORD_HEAD_PAUSE_FRAMES,
            rescorer,
        )

    def decode_words(
        self, recording: Iterable[Posteriors], hotwords: Hotwords | None = None
    ) -> list[TimedWord]:
        """Decode a whole recording into timed words."""
        stream, blocks = self.create_stream(hotwords), map(self.filter_word_posteriors, recording)
        return [
            word
            for phrase in stream.search_phrases(blocks)
            for word in stream.rescorer.finalize_phrase(phrase)
        ]

    def decode_text(self, recording: Iterable[Posteriors], hotwords: Hotwords | None = None) -> str:
        """Decode a whole recording into one line of text."""
        return " ".join(word.text for word in self.decode_words(recording, hotwords))

    def filter_word_posteriors(self, posteriors: Posteriors) -> Posteriors:
        """Drop the word posteriors that a stream would not compute, so that both give the same result."""
        if not self.uses_word_head:
            return replace(posteriors, word_posteriors=[])
        if (threshold := self.config.blank_skip_threshold) is None:
            return posteriors
        return replace(
            posteriors,
            word_posteriors=[entry for entry in posteriors.word_posteriors if entry.blank_logit <= threshold],
        )

    def _create_search(self, scorer: WordScorer | None) -> Search:
        if self.name == "words":
            return WordBeamSearch(scorer, self.config.word_blank)
        word_head_weight = self.config.word_head_weight if self.name == "fused" else 0.0
        if not scorer:
            return CtcGreedySearch(self.spell)
        search = CtcPrefixBeamSearch(scorer, word_head_weight, self.spell)
        if self.config.auxiliary_weight:
            return EnsembleSearch(search, CtcPrefixBeamSearch(scorer, 0.0, self.spell), scorer)
        return search

    @cached_property
    def _scorer(self) -> WordScorer | None:
        return WordScorer(self.lm, self.config) if self.lm else None

    def _get_biased_scorer(self, hotwords: Hotwords) -> WordScorer:
        """Return a scorer that is cached for all recordings that share `hotwords`."""
        assert self.lm
        if hotwords not in self._biased_scorers:
            self._biased_scorers[hotwords] = WordScorer(self.lm, self.config, HotwordBias(hotwords, self.lm))
        return self._biased_scorers[hotwords]

    @cached_property
    def _biased_scorers(self) -> WeakKeyDictionary[Hotwords, WordScorer]:
        return WeakKeyDictionary()


class PhraseStream:
    """Decodes one recording's posteriors into the final words of each phrase."""

    def __init__(self, search: Search, pause_frames: int, rescorer: Rescorer) -> None:
        self._search, self._endpointer, self.rescorer = search, Endpointer(search, pause_frames), rescorer

    @property
    def phrase_start(self) -> int | None:
        """The first frame of the unfinished phrase, or None."""
        return self._endpointer.phrase_start

    def push(self, posteriors: Posteriors) -> Iterator[list[TimedWord]]:
        """Decode the next frames, and yield the words of each phrase that ends in them."""
        return filter(None, map(self.rescorer.finalize_phrase, self._endpointer.push(posteriors)))

    def get_partial_words(self) -> list[TimedWord]:
        """Return the unfinished phrase's best words. Rescoring applies only once it ends."""
        return (
            []
            if self.phrase_start is None
            else self.rescorer.apply_written_forms(self._search.get_best_words())
        )

    def close(self) -> Iterator[list[TimedWord]]:
        """End the current phrase, and yield its words if it has any."""
        return filter(None, [self.rescorer.finalize_phrase(self._endpointer.close())])

    def search_phrases(self, recording: Iterable[Posteriors]) -> Iterator[Phrase]:
        """Yield the phrases of a whole recording, before rescoring."""
        for posteriors in recording:
            yield from self._endpointer.push(posteriors)
        yield self._endpointer.close()
