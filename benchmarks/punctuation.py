"""The F1 of punctuation marks on held-out speech and text.

usage: punctuation.py [dev]

The head's thresholds were tuned on `dev`: Common Voice's dev split and every second sentence of the texts. By
default the test split and the remaining sentences are scored.
"""

import sys
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np
from common import (
    DEV,
    SHARED,
    STORIES,
    TEST,
    concatenate_clips,
    load_manifest_clips,
    print_table_header,
    print_table_row,
)

from fa_eg2 import Recognizer, Segment, Word
from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.edges import trim_silence
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.data.corpora.sources import read_text_lines
from fa_eg2.model.heads.punctuation import COMMA, FULL_STOP, MARKS, NO_MARK, QUESTION, PunctuationHead
from fa_eg2.pipeline.postprocessing.chain import END_OF_STREAM
from fa_eg2.pipeline.postprocessing.punctuation import MarkPredictor, Punctuator
from fa_eg2.training.heads.punctuation.examples import (
    PunctuatedWords,
    is_held_out_sentence,
    parse_punctuated_sentences,
)

MarkPairs = list[tuple[int, int]]  # each word's expected and predicted mark

MARK_GROUPS = {"Sentence ends": (FULL_STOP, QUESTION), "Question marks": (QUESTION,), "Commas": (COMMA,)}
TEXT_CORPORA = {
    "everyday text": ("commonvoice", "lid-fas"),
    "colloquial text": ("iperudt", "jadi-linuxandlife", "jadi-bikezen"),
    "news and books": ("ud-seraji",),  # entirely excluded from training
}
PERMUTATION_COUNT = 3  # random orders in which the clips are concatenated


def get_mark(word: Word) -> int:
    return MARKS.index(word.text[-1]) if word.text[-1] in MARKS else NO_MARK


def generate_recordings(manifest, permutation_count: int) -> Iterator[tuple[Floats, list[float], list[int]]]:
    """Concatenate the trimmed single-sentence clips, with pauses of 0 to 0.3 s.

    Yields the samples, each clip's start time, and each clip's final mark.
    """
    texts, clips = load_manifest_clips(manifest)
    parsed = [list(parse_punctuated_sentences([text + "."])) for text in texts]
    single_sentences = [
        (clip_sentences[0], trim_silence(clip))
        for clip_sentences, clip in zip(parsed, clips, strict=True)
        if len(clip_sentences) == 1
    ]
    single_sentences = [(sentence, clip) for sentence, clip in single_sentences if len(sentence) > 2]
    rng = np.random.default_rng(0)
    for _ in range(permutation_count):
        sentences, parts = zip(
            *(single_sentences[index] for index in rng.permutation(len(single_sentences))), strict=True
        )
        samples, spans = concatenate_clips(parts, rng.uniform(0, 0.3, len(parts)))
        yield samples, [start for start, _ in spans], [sentence[-1][1] for sentence in sentences]


def pair_speech_marks(words: Sequence[Word], starts: list[float], marks: list[int]) -> MarkPairs:
    """A clip's mark is expected on its last recognized word. The recording's last word is not scored."""
    clip_indexes = np.searchsorted(starts[1:], [(word.start + word.end) / 2 for word in words]).tolist()
    expected_marks = [
        marks[index] if index != next_index else NO_MARK for index, next_index in pairwise(clip_indexes)
    ]
    missed_pairs = [(mark, NO_MARK) for index, mark in enumerate(marks) if index not in clip_indexes]
    return [*zip(expected_marks, map(get_mark, words), strict=False), *missed_pairs]


def load_held_out_sentences(names: Sequence[str], is_dev: bool) -> list[PunctuatedWords]:
    lines = read_text_lines([SHARED / f"text/{name}.txt.xz" for name in names])
    unique_sentences = {
        tuple(sentence)
        for sentence in parse_punctuated_sentences(lines)
        if "ud-seraji" in names or is_held_out_sentence(sentence)
    }
    sentences = sorted(map(list, unique_sentences))[is_dev::2]
    return [sentences[index] for index in np.random.default_rng(0).permutation(len(sentences))]


def pair_text_marks(head: MarkPredictor, sentences: list[PunctuatedWords]) -> MarkPairs:
    """Punctuate the reference words, given equal durations and no pauses."""
    texts, expected_marks = zip(*chain(*sentences), strict=True)
    words = tuple(Word(text, index * 0.4, (index + 1) * 0.4, 1) for index, text in enumerate(texts))
    punctuated_words = [
        word for segment in Punctuator(head).push([Segment(words)], END_OF_STREAM) for word in segment.words
    ]
    return list(zip(expected_marks, map(get_mark, punctuated_words), strict=True))[:-1]


def format_f1(pairs: MarkPairs, marks: Sequence[int]) -> str:
    """Format the F1 of `marks`, followed by their count in the reference."""
    is_expected, is_predicted = np.isin(pairs, marks).T
    if not is_expected.any():
        return ""
    f1 = 200 * (is_expected & is_predicted).sum() / (is_expected.sum() + is_predicted.sum())
    return f"{f1:.1f} ({is_expected.sum()})"


def main(is_dev: bool) -> None:
    recognizer = Recognizer.from_pretrained()
    head = PunctuationHead.open(recognizer.reader.directory, recognizer.decoder.text_encoder)
    print_table_header("F1 (marks)", *MARK_GROUPS)
    speech = (
        {"Common Voice dev": (DEV, PERMUTATION_COUNT)}
        if is_dev
        else {"Common Voice test": (TEST, PERMUTATION_COUNT), "stories": (STORIES, 1)}
    )
    for name, source in speech.items():
        pairs = [
            pair
            for samples, starts, marks in generate_recordings(*source)
            for pair in pair_speech_marks(recognizer.transcribe(samples, SAMPLE_RATE).words, starts, marks)
        ]
        print_table_row(f"{name}, spoken", *(format_f1(pairs, marks) for marks in MARK_GROUPS.values()))
    for name, sources in TEXT_CORPORA.items():
        pairs = pair_text_marks(head, load_held_out_sentences(sources, is_dev))
        print_table_row(
            f"{name}, with no pauses", *(format_f1(pairs, marks) for marks in MARK_GROUPS.values())
        )


if __name__ == "__main__":
    main("dev" in sys.argv)
