"""The reference words that a vocabulary lacks."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from fa_eg2._io.files import StrPath
from fa_eg2._io.text_files import read_lines
from fa_eg2.errors import InputError
from fa_eg2.evaluation.metrics.rules import Normaliser
from fa_eg2.model.directory import ModelDirectory
from fa_eg2.model.word_table import VOCABULARY_FILE


@dataclass(frozen=True)
class OovSummary:
    """The out-of-vocabulary words of a test set."""

    vocabulary: str
    rate: float  # in 100 running words
    words: dict[str, int]  # the commonest first


class OovWords:
    """Finds the out-of-vocabulary (OOV) words of each reference."""

    def __init__(self, vocabulary: Path, normalise: Normaliser, references: list[str]) -> None:
        """`vocabulary` is a word list or any text; `references` are normalised."""
        known = {word for line in read_lines(vocabulary) for word in normalise.split_words(line)}
        if not known:
            raise InputError(f"{vocabulary}: holds no words")
        self._by_clip = {
            index: [word for word in words if word not in known]
            for index, words in enumerate(map(str.split, references))
            if not known.issuperset(words)
        }
        counts = Counter(word for words in self._by_clip.values() for word in words)
        total = sum(text.count(" ") + 1 for text in references if text)
        self.summary = OovSummary(
            vocabulary.name, 100 * counts.total() / max(total, 1), dict(counts.most_common())
        )

    def count_recognised(self, hypotheses: list[str]) -> int:
        """Count the OOV words that occur in their own clips' normalised `hypotheses`."""
        total = 0
        for index, unknown in self._by_clip.items():
            words = hypotheses[index].split()
            if len(unknown) == 1:
                total += unknown[0] in words
            else:
                total += (Counter(unknown) & Counter(words)).total()
        return total


def get_vocabulary_path(model: StrPath | None = None) -> Path:
    """Return the path of a model's word-head vocabulary, by default the shipped model's."""
    directory = ModelDirectory.open(model)
    return directory.path / directory.word_table / VOCABULARY_FILE
