"""Building a language model from a user's own text."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from tqdm import tqdm

from fa_eg2._io.text_files import read_lines
from fa_eg2.defaults import DOMAIN_LM_MAX_NGRAMS, DOMAIN_LM_ORDER
from fa_eg2.errors import InputError
from fa_eg2.lm.ngrams import train_ngrams
from fa_eg2.text.letters import has_persian
from fa_eg2.text.normalize import UNKNOWN, split_sentences
from fa_eg2.text.packed import PackedText, Sentence
from fa_eg2.text.spelling import Speller


def build_domain_model(
    text: Iterable[Sentence],
    output_path: Path,
    general_speller: Speller,
    *,
    order: int = DOMAIN_LM_ORDER,
    max_ngrams: int = DOMAIN_LM_MAX_NGRAMS,
) -> dict[str, float]:
    """Train a domain n-gram model, write it to `output_path`, and return the word counts.

    Words that `general_speller` knows take its spelling, so that both models share a vocabulary.
    """
    raw_text = PackedText.pack(text)
    counts = raw_text.count_words()
    domain_speller = Speller.from_counts(counts)

    @cache
    def spell(word: str) -> str:
        return general_speller(word if general_speller.has_word(word) else domain_speller(word))

    respelled_text = PackedText.pack(([*map(spell, words)], weight) for words, weight in raw_text)
    train_ngrams(respelled_text, output_path, order=order, max_ngrams=max_ngrams)
    counts.pop(UNKNOWN, None)
    return counts


def read_sentences(paths: Iterable[Path]) -> Iterator[Sentence]:
    for path in paths:
        lines, words = tqdm(read_lines(path), path.name, unit=" lines", disable=None, leave=False), None
        for words in (sentence for line in lines if has_persian(line) for sentence in split_sentences(line)):
            yield words, 1.0
        if words is None:
            raise InputError(f"{path}: the file contains no Persian text")
