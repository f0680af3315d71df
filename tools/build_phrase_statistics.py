"""Count the phrase statistics that subtitle breaking uses, and write them into the package.

Usage: python tools/build_phrase_statistics.py ../shared/text

Punctuation, prepositions, «را» and verbs mark phrase boundaries, so the text needs no annotation.
"""

import argparse
import json
import lzma
import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

from fa_eg2.formats.breaking import statistics
from fa_eg2.formats.breaking import word_classes as classes

CORPORA = """ud-perdt-train ud-perdt ud-seraji pquad wiki-bio ntrex tico19 commonvoice lid-fas iperudt
shekasteh jadi-linuxandlife jadi-bikezen""".split()
MIN_WORD_COUNT, MIN_VERB_COUNT, MIN_PAIR_COUNT = 12, 4, 4
MIN_VERB_FINAL_SHARE = 0.3  # of a word's occurrences that end a sentence
MIN_PAIR_LIFT = 30  # observed count over the count that independence predicts
FULL_STOP, COMMA = ".", ","


def read_sentences(directory: Path) -> Iterator[list[str]]:
    """Yield the tokens of each distinct line, with punctuation reduced to `FULL_STOP` and `COMMA`."""
    normalize_token = cache(classes.normalize_token)
    for corpus in CORPORA:
        with lzma.open(directory / f"{corpus}.txt.xz", "rt", encoding="utf-8") as file:
            for line in dict.fromkeys(file):
                words = re.findall(r"[.!?؟،,؛:]|[^\s.!?؟،,؛:]+", line)
                tokens = (
                    FULL_STOP if word in ".!?؟" else COMMA if word in "،,؛:" else normalize_token(word)
                    for word in words
                )
                yield [COMMA, *filter(None, tokens), COMMA]


def count_statistics(sentences: list[list[str]]) -> dict[str, object]:
    word_counts = Counter(word for sentence in sentences for word in sentence)
    pair_counts = Counter(pair for sentence in sentences for pair in pairwise(sentence))
    verbs = {
        word
        for word, count in word_counts.items()
        if word.isalpha()
        and count >= MIN_VERB_COUNT
        and pair_counts[word, FULL_STOP] >= MIN_VERB_FINAL_SHARE * count
        and re.search("[دتمنهی]$", word)
    }
    boundaries = {FULL_STOP, COMMA, "که", *classes.PREPOSITIONS, *classes.OBJECT_MARKERS, *verbs}
    function_words = boundaries - verbs | classes.COORDINATORS | classes.DETERMINERS | classes.ENCLITICS
    content_words = {word for word in word_counts if word.isalpha()} - function_words - verbs

    start_counts: Counter[tuple[str, bool]] = Counter()
    end_counts: Counter[tuple[str, bool]] = Counter()
    for (left, right), count in pair_counts.items():
        if classes.COORDINATORS.isdisjoint((left, right)):  # these join both words and phrases
            start_counts[right, left in boundaries] += count
            end_counts[left, right in boundaries] += count
    log_odds = {
        word: [compute_log_odds(start_counts, word), compute_log_odds(end_counts, word)]
        for word in content_words
        if word_counts[word] >= MIN_WORD_COUNT
    }

    ngram_counts: Counter[tuple[str, ...]] = Counter(dict(pair_counts.items()))
    ngram_counts.update(
        ngram
        for sentence in sentences
        for ngram in zip(sentence, sentence[1:], sentence[2:], strict=False)
        if ngram[1] == "و"
    )
    total = word_counts.total()
    collocations = [
        " ".join(ngram)
        for ngram, count in ngram_counts.items()
        if count >= MIN_PAIR_COUNT
        and content_words.issuperset((ngram[0], ngram[-1]))
        and count * total >= MIN_PAIR_LIFT * word_counts[ngram[0]] * word_counts[ngram[-1]]
    ]
    return {"log_odds": log_odds, "verbs": sorted(verbs), "collocations": sorted(collocations)}


def compute_log_odds(counts: Counter[tuple[str, bool]], word: str) -> float:
    """With add-one smoothing, rounded to a multiple of 0.5."""
    return round(2 * math.log((counts[word, True] + 1) / (counts[word, False] + 1))) / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text_directory", type=Path)
    data = count_statistics(list(read_sentences(parser.parse_args().text_directory)))
    content = json.dumps(data, ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode()
    Path(statistics.__file__).with_name(statistics.DATA_FILE).write_bytes(lzma.compress(content))


if __name__ == "__main__":
    main()
