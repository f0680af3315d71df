"""Synthetic recording indexes."""

from fa_eg2 import Word
from fa_eg2.search.query import Query
from fa_eg2.search.ranking import search_indexes
from fa_eg2.search.recording_index import IndexBuilder
from tests.helpers import make_posteriors

LETTER_SECONDS = 0.08


def build_index(letters, transcript=None):
    """An index of these greedy letters, in which `_` is a pause. `transcript` has as many words."""
    builder, position = IndexBuilder(), 0
    builder.add_posteriors(make_posteriors(letters + " "), lambda frame: frame * LETTER_SECONDS / 2)
    for spoken, text in zip(letters.split(" "), (transcript or letters).split(" "), strict=True):
        start, end = position + spoken.count("_"), position + len(spoken)
        builder.add_words([Word(text.lstrip("_"), start * LETTER_SECONDS, end * LETTER_SECONDS, 0.5)])
        position = end + 1
    return builder.build_index(position * LETTER_SECONDS)


def search(query, *indexes, **options):
    """The hits, whose paths are the positions of their indexes."""
    return search_indexes(
        Query(query, **options), [(str(number), index) for number, index in enumerate(indexes)]
    )
