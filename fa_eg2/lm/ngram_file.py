"""One ARPA or KenLM binary file, opened for scoring."""

import locale
import lzma
import mmap
import os
import re
import shutil
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from itertools import dropwhile, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

import kenlm

from fa_eg2._io.files import open_compressed, translate_write_errors
from fa_eg2._io.text_files import read_lines
from fa_eg2._io.versions import check_format_version
from fa_eg2.errors import ModelError
from fa_eg2.lm.lexicon import Lexicon
from fa_eg2.text.letters import WRITTEN_CHARACTERS, normalize_letters

FORMAT_VERSION = 1
FORMAT_LINE = "# fa-eg2 language model, format "
_LOCALE_LOCK = threading.Lock()
_BINARY_MAGIC = b"mmap lm "
_PERSIAN = re.compile(f"[{WRITTEN_CHARACTERS}]+")


class NgramFile:
    """Scores words in our spelling. `tokens` maps those that the file spells differently."""

    def __init__(self, model: kenlm.Model, lexicon: Lexicon, tokens: dict[str, str]) -> None:
        self._model, self.lexicon, self._tokens = model, lexicon, tokens
        self.start: Hashable = kenlm.State()
        model.BeginSentenceWrite(self.start)

    @classmethod
    def open(cls, path: Path, spell: Callable[[str], str] = str) -> "NgramFile":
        """Open an ARPA file, which may be compressed, or a KenLM binary one.

        `spell` corrects the words of a file that another program made. Raises `ModelError` if the file
        is missing, damaged, from a newer release or without Persian words.
        """
        with TemporaryDirectory() as temporary_directory:
            try:
                with path.open("rb") as file:
                    is_binary = file.read(len(_BINARY_MAGIC)) == _BINARY_MAGIC
                plain_path = path if is_binary else _write_plain_copy(path, Path(temporary_directory))
                model = load_kenlm(plain_path)
                words = _read_binary_words(plain_path) if is_binary else _read_arpa_words(plain_path)
            except (OSError, ValueError, EOFError, lzma.LZMAError) as error:
                cause = getattr(error, "strerror", None) or "not an ARPA or KenLM binary file, or damaged"
                raise ModelError(f"{getattr(error, 'filename', None) or path}: {cause}") from None
        ngram_file = cls.from_model(
            model, words, spell if is_binary or not read_format_version(path) else None
        )
        if not ngram_file.lexicon.text:
            raise ModelError(f"{path}: the language model lists no Persian words")
        return ngram_file

    @classmethod
    def from_model(
        cls, model: kenlm.Model, tokens: list[str], spell: Callable[[str], str] | None = None
    ) -> "NgramFile":
        """Build the lexicon of a model's Persian `tokens`. Without `spell` they are in our spelling."""
        unigrams = {token: 10 ** model.score(token, bos=False, eos=False) for token in tokens}
        token_by_word = {}
        for token in sorted(unigrams, key=unigrams.__getitem__):  # the most probable spelling wins
            if _PERSIAN.fullmatch(word := normalize_letters(token) if spell else token):
                token_by_word[spell(word) if spell else word] = token
        lexicon = Lexicon.from_words(
            list(token_by_word), [unigrams[token] for token in token_by_word.values()]
        )
        return cls(model, lexicon, {word: token for word, token in token_by_word.items() if word != token})

    def __contains__(self, word: str) -> bool:
        return self._tokens.get(word, word) in self._model

    def score(self, state: Hashable, word: str) -> tuple[float, Hashable]:
        """Return the probability of `word`, which is 0 if it is not in the vocabulary, and the next state."""
        token, next_state = self._tokens.get(word, word), kenlm.State()
        probability = 10 ** self._model.BaseScore(state, token, next_state)
        return probability if token in self._model else 0.0, next_state


def load_kenlm(path: Path) -> kenlm.Model:
    """Load an uncompressed ARPA or binary file. `path` may be non-ASCII. Raises `OSError`."""
    config = kenlm.Config()
    config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    with _use_utf8_locale():
        return kenlm.Model(os.fsencode(path), config)


@contextmanager
def _use_utf8_locale() -> Iterator[None]:
    """KenLM hands its path to the C library as UTF-8, which on Windows expects the locale's code page."""
    if sys.platform != "win32":
        yield
        return
    with _LOCALE_LOCK:
        previous_locale = locale.setlocale(locale.LC_CTYPE)
        locale.setlocale(locale.LC_CTYPE, ".UTF-8")
        try:
            yield
        finally:
            locale.setlocale(locale.LC_CTYPE, previous_locale)


def _write_plain_copy(path: Path, directory: Path) -> Path:
    """Copy an ARPA file into the form that KenLM requires: uncompressed, without BOM, with LF line ends."""
    plain_path = directory / "lm.arpa"
    with (
        translate_write_errors(plain_path),
        open_compressed(path, "rt", encoding="utf-8-sig") as source,
        plain_path.open("w", encoding="utf-8", newline="\n") as destination,
    ):
        shutil.copyfileobj(source, destination)
    return plain_path


def read_format_version(arpa: Path) -> int:
    """The version in an ARPA file's first line, or 0 if another program made it.

    Raises `ModelError` if it is newer than this release reads.
    """
    match = re.match(f"{FORMAT_LINE}(\\d+)", next(read_lines(arpa), ""))
    version = int(match[1]) if match else 0
    check_format_version(version, FORMAT_VERSION, arpa, ModelError)
    return version


def _read_arpa_words(arpa: Path) -> list[str]:
    lines = dropwhile(lambda line: line.strip() != "\\1-grams:", read_lines(arpa))
    next(lines)
    return [
        line.split()[1] for line in takewhile(lambda line: line[:1] != "\\", lines) if len(line.split()) > 1
    ]


def _read_binary_words(path: Path) -> list[str]:
    """KenLM ends a binary file with its words, `<unk>` first, each closed by a NUL."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.rfind(b"<unk>\0")
        return data[start:].decode(errors="replace").split("\0") if start >= 0 else []
