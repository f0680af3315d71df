"""Writing the numbers of a finished transcript in digits."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from fa_eg2.pipeline.postprocessing.chain import END_OF_STREAM
from fa_eg2.pipeline.postprocessing.digits import DigitConverter
from fa_eg2.results import Segment, Word

_WORD_CORE = re.compile(r"\w(?:.*\w)?")


class _LeadingPunctuation(Word):
    pass


class _TrailingPunctuation(Word):
    pass


def convert_to_digits(segments: Sequence[Segment]) -> tuple[Segment, ...]:
    """Apply `DigitConverter` to each speaker turn, with punctuation temporarily detached."""
    converted: list[Segment] = []
    for _, turn in groupby(segments, lambda segment: segment.speaker):
        detached = [replace(segment, words=tuple(_detach_punctuation(segment.words))) for segment in turn]
        converted += DigitConverter().push(detached, END_OF_STREAM)
    return tuple(replace(segment, words=_attach_punctuation(segment.words)) for segment in converted)


def _detach_punctuation(words: Iterable[Word]) -> Iterator[Word]:
    for word in words:
        core = _WORD_CORE.search(word.text)
        start, end = core.span() if core else (0, len(word.text))
        if start:
            yield _LeadingPunctuation(word.text[:start], word.start, word.start, word.confidence)
        yield replace(word, text=word.text[start:end])
        if end < len(word.text):
            yield _TrailingPunctuation(word.text[end:], word.end, word.end, word.confidence)


def _attach_punctuation(tokens: Iterable[Word]) -> tuple[Word, ...]:
    words: list[Word] = []
    prefix = ""
    for token in tokens:
        if isinstance(token, _LeadingPunctuation):
            prefix = token.text
        elif isinstance(token, _TrailingPunctuation):
            words[-1] = replace(words[-1], text=words[-1].text + token.text)
        else:
            words.append(replace(token, text=prefix + token.text))
            prefix = ""
    return tuple(words)
