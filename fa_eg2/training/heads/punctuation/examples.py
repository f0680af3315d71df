"""Converting punctuated text into simulated recognizer output: unsegmented words, errors and pauses."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from fa_eg2._runtime.arrays import Floats
from fa_eg2.data.corpora.colloquial import STYLES, ColloquialRewriter
from fa_eg2.data.corpora.splits import make_sentence_key
from fa_eg2.model.heads.punctuation import COMMA, FULL_STOP, NO_MARK, QUESTION
from fa_eg2.text.letters import LETTERS
from fa_eg2.text.normalize import UNKNOWN, split_words
from fa_eg2.text.numbers import spell_digits, to_digits

Rng = np.random.Generator
PunctuatedWords = list[tuple[str, int]]  # words, each with the class of the mark after it

_PARENTHETICAL = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_CLAUSE = re.compile(r"([^.!?؟؛،,:]+)([.!?؟؛،,:][\s.!?؟»\"]*)?")
_MAX_SENTENCE_WORDS, _MAX_PASSAGE_WORDS = 50, 80
_CONFUSABLE_WORD_COUNT = 20_000  # the most frequent words, which are the candidates for substitutions
_OPENERS = ("بعد", "بعد", "بعدش", "خب", "حالا", "یعنی", "ولی", "خلاصه")
_FILLERS = ("مثلاً", "یعنی", "حالا", "این", "ا", "یه", "در واقع")


def parse_punctuated_sentences(lines: Iterable[str]) -> Iterator[PunctuatedWords]:
    """Yield the sentences that end with a mark and are entirely Persian, with digits spelt out.

    `!` and `؛` count as full stops, and `:` as a comma. Text in brackets is removed.
    """
    for line in lines:
        sentence: PunctuatedWords = []
        for clause, punctuation in _CLAUSE.findall(spell_digits(_PARENTHETICAL.sub(" ", line))):
            clause_words = split_words(clause)
            if not clause_words or not punctuation or (len(clause_words[-1]) == 1 and punctuation[0] == "."):
                break  # a heading, a fragment or an abbreviation
            mark = QUESTION if {*punctuation} & {*"?؟"} else COMMA if punctuation[0] in "،,:" else FULL_STOP
            sentence += _attach_mark(clause_words, mark)
            if mark != COMMA:
                if len(sentence) <= _MAX_SENTENCE_WORDS and all(word != UNKNOWN for word, _ in sentence):
                    yield sentence
                sentence = []


def is_held_out_sentence(sentence: PunctuatedWords) -> bool:
    """One sentence in twenty-five is excluded from training, for evaluating the head."""
    return zlib.crc32(make_sentence_key([word for word, _ in sentence]).encode()) % 25 == 0


def convert_to_colloquial(
    sentence: PunctuatedWords, colloquial: ColloquialRewriter, rng: Rng
) -> PunctuatedWords:
    """The sentence in colloquial forms, sometimes with an opening word or a filler."""
    spoken: PunctuatedWords = [(str(rng.choice(_OPENERS)), NO_MARK)] if rng.random() < 0.2 else []
    for written, mark in _split_clauses(sentence):
        clause: list[str] = []
        for word in written:
            clause += [*(rng.choice(_FILLERS).split() if rng.random() < 0.015 else ()), word]
        styles = rng.choice(STYLES, len(clause), p=[0.1, 0.6, 0.3]).tolist()
        spoken += _attach_mark(colloquial.rewrite_sentence(clause, styles), mark)
    return spoken


def convert_numbers_to_digits(sentence: PunctuatedWords) -> PunctuatedWords:
    """The sentence as the head gets it when numbers are written in digits."""
    return [
        pair
        for clause, mark in _split_clauses(sentence)
        for pair in _attach_mark(to_digits(" ".join(clause)).split(), mark)
    ]


class WordErrorSimulator:
    """Simulates recognition errors. `vocabulary` is in order of descending frequency."""

    def __init__(self, vocabulary: Sequence[str]) -> None:
        self._words_by_deletion: defaultdict[str, list[str]] = defaultdict(list)
        for word in vocabulary[:_CONFUSABLE_WORD_COUNT]:
            for key in _list_deletions(word):
                self._words_by_deletion[key].append(word)

    def __call__(self, passage: PunctuatedWords, error_rate: float, rng: Rng) -> PunctuatedWords:
        """With probability `error_rate`, each word is corrupted or, if it is short, deleted."""
        result: PunctuatedWords = []
        for word, mark in passage:
            if rng.random() >= error_rate:
                result.append((word, mark))
            elif len(word) > 2 or mark != NO_MARK or not result:
                result += _attach_mark(self._corrupt_word(word, rng), mark)
        return result

    def _corrupt_word(self, word: str, rng: Rng) -> list[str]:
        """Substitute a similarly spelt vocabulary word, or else edit one letter or split the word."""
        neighbours = [
            other for key in _list_deletions(word) for other in self._words_by_deletion.get(key, ())[:3]
        ]
        if (neighbours := [other for other in neighbours if other != word]) and rng.random() < 0.6:
            return [neighbours[rng.integers(len(neighbours))]]
        position, letter = int(rng.integers(len(word))), LETTERS[rng.integers(len(LETTERS))]
        replacement = str(
            rng.choice(["", letter, word[position] + letter, word[position] + " "], p=[0.3, 0.3, 0.15, 0.25])
        )
        return split_words(word[:position] + replacement + word[position + 1 :]) or [word]


def sample_passages(
    sources: Sequence[Sequence[PunctuatedWords]], simulate_errors: WordErrorSimulator, rng: Rng
) -> Iterator[PunctuatedWords]:
    """Join all sentences into passages, in shuffled runs from one source.

    Like the windows of a transcript, some passages start or stop in the middle of a sentence.
    """
    runs = [
        [source[i] for i in order[start : start + 4]]
        for source in sources
        for order in [rng.permutation(len(source))]
        for start in range(0, len(source), 4)
    ]
    passage: PunctuatedWords = []
    length = 0
    for sentence in chain.from_iterable(runs[i] for i in rng.permutation(len(runs))):
        if not passage:
            length = int(rng.integers(1, 16) if rng.random() < 0.45 else rng.integers(16, _MAX_PASSAGE_WORDS))
            sentence = sentence[rng.integers(len(sentence)) :] if rng.random() < 0.1 else sentence
        passage += sentence
        if len(passage) >= length:
            dropped_count = int(rng.integers(len(sentence))) if rng.random() < 0.4 else 0
            yield simulate_errors(
                passage[: len(passage) - dropped_count], max(rng.uniform(-0.1, 0.25), 0), rng
            )
            passage = []


def simulate_pauses(marks: ArrayLike, rng: Rng) -> Floats:
    """The seconds of pause after each word, in a random speaking style. The last pause is infinite."""
    marks = np.asarray(marks)

    def sample_durations(probability: float, median: float, sigma: float) -> Floats:
        lengths = rng.lognormal(np.log(median), sigma, len(marks)) * (rng.random(len(marks)) < probability)
        return lengths.astype(np.float32)

    style = rng.choice(["flat", "hurried", "spontaneous", "deliberate"], p=[0.15, 0.35, 0.3, 0.2])
    pauses = sample_durations(rng.uniform(0, 0.6), 0.04, 0.8)  # word times are not exact
    if style != "flat":
        hesitation_rate = rng.uniform(0.04, 0.2) if style == "spontaneous" else 0.025
        pauses += sample_durations(hesitation_rate, 0.45, 0.9)
        pauses += (marks == COMMA) * sample_durations(rng.uniform(0.1, 0.8), 0.25, 0.7)
        sentence_pauses = {"hurried": (0.8, 0.2), "spontaneous": (0.6, 0.6), "deliberate": (0.95, 0.8)}
        probability, median = sentence_pauses[style]
        pauses += (marks >= FULL_STOP) * sample_durations(probability, median, 0.7)
    pauses[-1] = np.inf
    return pauses


def _attach_mark(clause: Sequence[str], mark: int) -> PunctuatedWords:
    return [*((word, NO_MARK) for word in clause[:-1]), (clause[-1], mark)]


def _split_clauses(sentence: PunctuatedWords) -> Iterator[tuple[list[str], int]]:
    clause: list[str] = []
    for word, mark in sentence:
        clause.append(word)
        if mark != NO_MARK:
            yield clause, mark
            clause = []


def _list_deletions(word: str) -> list[str]:
    """The word and its single-letter deletions. Words that share one are within two edits."""
    return [word[:position] + word[position + 1 :] for position in range(len(word) + 1)]
