"""A recipe's text corpus, with uniform spelling and without held-out sentences, and its vocabulary."""

import itertools
import json
import logging
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path

from fa_eg2._io.files import build_directory_once, compute_fingerprint, get_file_signature, write_json
from fa_eg2._io.text_files import read_lines
from fa_eg2._runtime.progress import track_progress
from fa_eg2.data.corpora.colloquial import STYLES, ColloquialRewriter
from fa_eg2.data.corpora.config import CorpusConfig, TextSource
from fa_eg2.data.corpora.misspellings import find_misspellings
from fa_eg2.data.corpora.sources import read_text_lines, resolve_text_files
from fa_eg2.data.corpora.splits import Splits, make_sentence_key
from fa_eg2.data.corpora.spoken_numbers import generate_number_sentences
from fa_eg2.errors import InputError
from fa_eg2.text.letters import fold
from fa_eg2.text.normalize import UNKNOWN, split_sentences, split_words
from fa_eg2.text.packed import PackedText, Sentence
from fa_eg2.text.spelling import Speller

log = logging.getLogger(__name__)

_NON_WORDS = (UNKNOWN, "می", "نمی", "ها", "های", "هایی", "هام", "هات", "هاش", "ی", "ترین", "اند", "اید")
_STYLE_PROBABILITIES = (0.1, 0.6, 0.3)
_MIN_ATTESTED_COUNT = 2  # occurrences in the text and the reliably spelt word lists
_SPOKEN_DIRECTORY = "spoken"
_TEXT_VERSION = 3  # part of the cache key; increment it whenever text preparation changes
_WORD_LIST_FRACTION = 0.3  # total weight of a word list, relative to the text


class TextSources:
    """The text files, generated sentences with numbers, and the training transcripts.

    Where two have the same sentence the first is kept, since text is better typed than transcripts.
    """

    def __init__(self, config: CorpusConfig, splits: Splits) -> None:
        self._splits, self._number_sentence_count = splits, config.language_model.number_sentences
        self._files = [
            resolve_text_files(text.path, config.source_directory, text.shards) for text in config.text
        ]
        self.texts = [
            *config.text,
            TextSource(path=""),
            TextSource(path="", weight=config.language_model.transcript_weight, core=True),
        ]
        file_keys = [get_file_signature(path) for files in self._files for path in files]
        self.cache_key = compute_fingerprint(
            splits.cache_key, [text.model_dump() for text in config.text], file_keys
        )

    def iterate_unique_sentences(self) -> Iterator[tuple[list[str], TextSource]]:
        """Yield each distinct sentence, in its original spelling, with its source.

        Conversation keeps its repetitions, since they are the frequencies of greetings and short answers.
        """
        seen_keys: set[int] = set()
        held_out_count = 0
        numbers = map(" ".join, generate_number_sentences(self._number_sentence_count))
        all_lines = [*map(read_text_lines, self._files), numbers, self._splits.iterate_transcripts()]
        for text, lines in zip(self.texts, all_lines, strict=True):
            for line in track_progress(lines, "Reading lines of text"):
                for sentence in split_sentences(line):
                    key = hash(make_sentence_key(sentence))
                    if key not in seen_keys or (text.spoken and not text.colloquial):
                        seen_keys.add(key)
                        if self._splits.is_held_out(sentence):
                            held_out_count += 1
                        else:
                            yield sentence, text
        if held_out_count:
            log.info("%d sentences of the text are in a dev or test split, and are left out", held_out_count)


class CorpusVocabulary:
    """The accepted spellings, the lexicon with word frequencies, and the word head's classes."""

    def __init__(
        self,
        spellings: list[str],
        lexicon: dict[str, float],
        vocabulary: list[str],
        corrections: dict[str, str],
    ) -> None:
        self.lexicon, self.vocabulary = lexicon, vocabulary
        self.spell = cache(_add_corrections(Speller(spellings), corrections))

    def to_colloquial(self, sentence: Sequence[str], styles: Iterable[int]) -> list[str]:
        return [self.spell(word) for word in self._colloquial.rewrite_sentence(sentence, styles)]

    @cached_property
    def _colloquial(self) -> ColloquialRewriter:
        return ColloquialRewriter({fold(word) for word in self.vocabulary})


class Corpus:
    """A text corpus, cached in the work directory. In `text`, words outside the lexicon are `UNKNOWN`."""

    def __init__(self, config: CorpusConfig, splits: Splits) -> None:
        self._config, self._splits, self._sources = config, splits, TextSources(config, splits)
        settings = config.model_dump(include={"word_lists", "vocabulary", "language_model", "seed"})
        word_list_keys = [get_file_signature(source.path) for source in config.word_lists]
        self.cache_key = compute_fingerprint(_TEXT_VERSION, self._sources.cache_key, settings, word_list_keys)

    @cached_property
    def text(self) -> PackedText:
        return PackedText.load(self._directory)

    @cached_property
    def spoken_text(self) -> PackedText:
        """The sources with a `spoken` weight. It is empty if there are none."""
        return PackedText.load(self._directory / _SPOKEN_DIRECTORY)

    @cached_property
    def words(self) -> CorpusVocabulary:
        return CorpusVocabulary(*json.loads((self._directory / "words.json").read_bytes()))

    @cached_property
    def _directory(self) -> Path:
        return build_directory_once(self._config.work / f"text-{self.cache_key}", self._build)

    def _build(self, directory: Path) -> None:
        core = {word for text in self._splits.iterate_transcripts() for word in split_words(text)}
        sources: list[TextSource] = []  # of each sentence

        def iterate_raw_sentences() -> Iterator[Sentence]:
            for sentence, text in self._sources.iterate_unique_sentences():
                core.update(sentence if text.core else ())
                sources.append(text)
                yield sentence, text.weight

        raw_text = PackedText.pack(iterate_raw_sentences())
        if not sources:
            raise InputError(
                "nothing is left to train on: every transcript is empty, or in a dev or test split"
            )
        vocabulary_fields = _build_vocabulary(self._config, raw_text, core)
        write_json(directory / "words.json", vocabulary_fields)
        spoken: list[Sentence] = []

        def iterate_sentences() -> Iterator[Sentence]:
            pairs = self._respell_sentences(raw_text, sources, CorpusVocabulary(*vocabulary_fields))
            for (sentence, rewritten), source in zip(pairs, sources, strict=True):
                if rewritten:
                    yield rewritten, source.weight * source.colloquial
                yield sentence, source.weight
                if source.spoken:
                    spoken.append((rewritten or sentence, source.spoken))

        PackedText.pack(iterate_sentences()).save(directory)
        (directory / _SPOKEN_DIRECTORY).mkdir()
        PackedText.pack(spoken).save(directory / _SPOKEN_DIRECTORY)

    def _respell_sentences(
        self, raw_text: PackedText, sources: list[TextSource], vocabulary: CorpusVocabulary
    ) -> Iterator[tuple[list[str], list[str] | None]]:
        """Yield each sentence in standard spelling, with its colloquial rewriting if it has one."""
        spellings = {word: word for word in vocabulary.lexicon}
        spellings |= {word: spellings.get(vocabulary.spell(word), UNKNOWN) for word in raw_text.words}
        rng = random.Random(self._config.seed)
        styles = itertools.chain.from_iterable(
            iter(lambda: rng.choices(STYLES, _STYLE_PROBABILITIES, k=1000), None)
        )
        for (written, _), source in zip(raw_text, sources, strict=True):
            sentence = [spellings[word] for word in written]
            rewritten = vocabulary.to_colloquial(sentence, styles) if source.colloquial else sentence
            is_new = rewritten != sentence and not self._splits.is_held_out(rewritten)
            yield sentence, [spellings.get(word, UNKNOWN) for word in rewritten] if is_new else None


def _build_vocabulary(
    config: CorpusConfig, raw_text: PackedText, core: set[str]
) -> tuple[list[str], dict[str, float], list[str], dict[str, str]]:
    counts, weights = raw_text.count_words(), raw_text.count_words(weighted=True)
    spellings, total, total_weight = Counter(counts), sum(counts.values()), sum(weights.values())
    observations = [(word, count, weights[word]) for word, count in counts.items()]
    for source in config.word_lists:
        list_counts = _read_word_list(source.path)
        scale = _WORD_LIST_FRACTION / list_counts.total()
        observations += [
            (word, n, n * scale * source.weight * total_weight) for word, n in list_counts.items()
        ]
        core = core.union(list_counts if source.core else ())
        if source.well_spelt:
            spellings.update({word: n * scale * total for word, n in list_counts.items()})
    speller = Speller.from_counts(spellings)
    standard = cache(speller)
    attested = {standard(word) for word, count in spellings.items() if count >= _MIN_ATTESTED_COUNT}
    corrections = find_misspellings(
        _sum_by_word((standard(form), weight) for form, _, weight in observations), attested
    )
    spell = _add_corrections(standard, corrections)
    core = set(map(spell, core)) - {UNKNOWN}
    occurrences = _sum_by_word((spell(form), count) for form, count, _ in observations)
    frequency = _sum_by_word((spell(form), weight) for form, _, weight in observations)
    kept = {word for word, count in occurrences.items() if count >= config.vocabulary.min_count} - {
        UNKNOWN
    } | core
    # A core word is unseen if its sentence was in the text too, spaced otherwise.
    lexicon = dict(sorted(((word, frequency.get(word, 1.0)) for word in kept), key=lambda x: (-x[1], x[0])))
    size, max_lexicon_size = config.vocabulary.size, max(config.vocabulary.size, config.vocabulary.lexicon)
    lexicon = {
        word: weight
        for rank, (word, weight) in enumerate(lexicon.items())
        if rank < max_lexicon_size or word in core
    }
    if len(core) > size:
        raise InputError(f"the core text has {len(core)} words, more than vocabulary.size ({size})")
    classes = core.union([word for word in lexicon if word not in core][: size - len(core)])
    return list(speller.words), lexicon, [word for word in lexicon if word in classes], corrections


def _add_corrections(speller: Callable[[str], str], corrections: dict[str, str]) -> Callable[[str], str]:
    return lambda word: corrections.get(spelling := speller(word), spelling)


def _sum_by_word(amounts: Iterable[tuple[str, float]]) -> dict[str, float]:
    totals: dict[str, float] = {}
    for word, amount in amounts:
        totals[word] = totals.get(word, 0) + amount
    return totals


def _read_word_list(path: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for line in read_lines(path):
        *entry, count = line.replace(",", " ").split() or [""]
        if (
            count.isdecimal()
            and len(entry_words := split_words(" ".join(entry))) == 1
            and entry_words[0] not in _NON_WORDS
        ):
            counts[entry_words[0]] += int(count)
    if not counts.total():
        raise InputError(f"{path}: no lines with a Persian word and its count")
    return counts
