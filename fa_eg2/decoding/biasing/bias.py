"""Contextual biasing: how hotwords raise probabilities in a search, and rewrite its result.

A search decodes a hotword's pronunciation as ordinary words, with a boost added to their joint probability.
The boost is cancelled if only a prefix of a phrase follows, so that hypothesis scores as it would without
hotwords. The written form replaces the words afterwards.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from fa_eg2.decoding.base import TimedWord
from fa_eg2.decoding.biasing.hotwords import Hotwords
from fa_eg2.decoding.biasing.replacement import HotwordReplacer
from fa_eg2.lm.mixture import LanguageModel
from fa_eg2.text.letters import ALPHABET, HOMOPHONES, fold, to_sounded_form

_MIN_DISTINCTIVE_LENGTH = 5  # letters; a shorter pronunciation is similar to many frequent words
_BOOST_FACTOR_PER_MISSING_LETTER = 0.3
_HOMOPHONE_TRANSLATION = {
    ord(ALPHABET[letter]): ALPHABET[group[0]] for group in HOMOPHONES for letter in group
}


@dataclass(eq=False, slots=True)
class _TrieNode:
    """A node in the trie of the hotwords' pronunciations, in which each edge is a word."""

    children: dict[str, "_TrieNode"] = field(default_factory=dict)
    boost: float = 0.0  # the maximum over the hotwords with this prefix
    written: str = ""  # of the hotword that ends here


class PrefixMatch(NamedTuple):
    """A prefix of a hotword phrase, with its language model probability."""

    node: _TrieNode
    probability: float


class HotwordBias:
    """A list of hotwords, compiled for decoding.

    Attributes:
        replacer: Recovers the hotwords that the search missed.
    """

    def __init__(self, hotwords: Hotwords, lm: LanguageModel) -> None:
        self._root = _TrieNode()
        self._folded_words: set[str] = set()  # of every pronunciation
        # A derived pronunciation is dropped if it is also a Persian word more probable than its boost.
        written_forms = {
            pronunciation: written
            for pronunciation, written in hotwords.written.items()
            if pronunciation not in hotwords.derived
            or lm.get_unigram(pronunciation) < hotwords.boosts[pronunciation]
        }
        for pronunciation, written in written_forms.items():
            factor = _BOOST_FACTOR_PER_MISSING_LETTER ** max(_MIN_DISTINCTIVE_LENGTH - len(pronunciation), 0)
            self._insert_hotword(
                pronunciation, written, hotwords.boosts[pronunciation] * factor * hotwords.weight
            )
        self._sorted_words = sorted(self._folded_words)
        self._max_boost = max((node.boost for node in self._root.children.values()), default=0.0)
        self.replacer = HotwordReplacer(
            written_forms,
            hotwords.derived,
            hotwords.weight,
            lambda word: lm.get_unigram(to_sounded_form(word)) > 0,
        )

    def get_max_boost(self, prefix: str) -> float:
        """Return an upper bound on the boost of a word that starts with `prefix`."""
        words, folded_prefix = self._sorted_words, fold(prefix)
        index = bisect_left(words, folded_prefix)
        return self._max_boost if index < len(words) and words[index].startswith(folded_prefix) else 0.0

    def contains_word(self, word: str) -> bool:
        """Whether the word is part of a hotword."""
        return fold(word) in self._folded_words

    def advance_match(
        self, match: PrefixMatch | None, word: str, probability: float
    ) -> tuple[float, PrefixMatch | None]:
        """Return the word's biased probability, and the incomplete match after it."""
        key, prefix_probability, factor = _compute_key(word), 1.0, 1.0
        if match and (node := match.node.children.get(key)):
            prefix_probability, factor = match.probability, 1 / (match.probability + match.node.boost)
            if match.node.written:  # the prefix is a complete hotword, which keeps its boost
                prefix_probability = factor = 1.0
        else:
            node, factor = self._root.children.get(key), compute_cancellation_factor(match)
        if node is None:
            return probability * factor, None
        joint = prefix_probability * probability
        return (joint + node.boost) * factor, PrefixMatch(node, joint) if node.children else None

    def apply_written_forms(self, words: Sequence[TimedWord]) -> list[TimedWord]:
        """Return the words, with each sequence that matches a hotword merged into its written form."""
        result, position = [], 0
        for start, end, written in self.find_matches([word.text for word in words]):
            matched = words[start:end]
            alternatives = matched[0].alternatives if len(matched) == 1 else ()
            confidence = fmean(word.confidence for word in matched)
            hotword = TimedWord(written, matched[0].first, matched[-1].last, confidence, alternatives)
            result += [*words[position:start], hotword]
            position = end
        return [*result, *words[position:]]

    def find_matches(self, words: Sequence[str]) -> Iterator[tuple[int, int, str]]:
        """Yield the start, end and written form of each hotword among the words, by longest match."""
        keys, start = list(map(_compute_key, words)), 0
        while start < len(keys):
            node, longest = self._root, None
            for end in range(start, len(keys)):
                if keys[end] not in node.children:
                    break
                node = node.children[keys[end]]
                longest = (start, end + 1, node.written) if node.written else longest
            if longest:
                yield longest
            start = longest[1] if longest else start + 1

    def _insert_hotword(self, pronunciation: str, written: str, boost: float) -> None:
        node = self._root
        for word in pronunciation.split():
            node = node.children.setdefault(_compute_key(word), _TrieNode())
            node.boost = max(node.boost, boost)
            self._folded_words.add(fold(word))
        node.written = written


def compute_cancellation_factor(match: PrefixMatch | None) -> float:
    """Return the factor that cancels the boost of an incomplete match."""
    if match is None or match.node.written:
        return 1.0
    return match.probability / (match.probability + match.node.boost)


def _compute_key(word: str) -> str:
    """All spellings of one word share a key. Short homophones (صد, سد) do not."""
    key = fold(word)
    return key.translate(_HOMOPHONE_TRANSLATION) if len(key) >= _MIN_DISTINCTIVE_LENGTH else key
