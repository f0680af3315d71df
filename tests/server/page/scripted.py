"""A recognizer that emits fixed sentences for any audio, for testing the page without the encoder."""

import itertools
import re
import threading
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from fa_eg2.errors import InputError
from fa_eg2.pipeline.session import TranscriptionSession
from fa_eg2.recognizer import Recognizer
from fa_eg2.results import Segment, Span, Word

# A word that is written as `text/alternative/alternative` has low confidence.
DEFAULT_SCRIPT = [
    "سلام، به برنامه‌ی ما خوش آمدید.",
    "امروز درباره‌ی کتاب/کباب/حساب حرف می‌زنیم.",
    "من هر روز یک کتاب می‌خوانم.",
    "شما با C++ کار می‌کنید یا با .NET؟",
    "بیشتر وقتم در کتابخانه می‌گذرد./می‌گذارد",
]
PERIOD_SECONDS, PAUSE_SECONDS = (
    3.0,
    1.0,
)  # between sentence starts, and of silence in that period


def make_segment(index, lines=DEFAULT_SCRIPT, speakers=None):
    texts = lines[index % len(lines)].split()
    word_seconds = (PERIOD_SECONDS - PAUSE_SECONDS) / len(texts)
    words = []
    for position, (text, *alternatives) in enumerate(text.split("/") for text in texts):
        start = index * PERIOD_SECONDS + PAUSE_SECONDS / 2 + position * word_seconds
        words.append(
            Word(
                text,
                round(start, 3),
                round(start + word_seconds, 3),
                0.4 if alternatives else 0.99,
                tuple(alternatives),
            )
        )
    return Segment(tuple(words), speaker=index // 2 % 2 + 1 if speakers else None)


def get_sentence_texts(count):
    """Return the texts of the first `count` sentences."""
    return [make_segment(index).text for index in range(count)]


class ScriptedRecognizer(Recognizer):
    """While `unblocked` is clear, streams block after `hang_after_seconds` of audio."""

    foreign_speech: tuple[Span, ...] = ()  # reported unless `language` is "fa"
    supports_accurate, device = False, "cpu"

    def __init__(self, lines=DEFAULT_SCRIPT):
        self.lines, self.options, self.hang_after_seconds, self.unblocked = lines, None, 0, threading.Event()
        self.decoder = SimpleNamespace(
            name="scripted", lm=None, text_encoder=object(), create_stream=lambda _: None
        )
        self.acoustic_model = SimpleNamespace(
            directory=SimpleNamespace(path=Path("scripted"), has_character_head=True)
        )
        self.unblocked.set()

    def hang(self, after=0):
        self.hang_after_seconds = after
        self.unblocked.clear()

    def create_stream(self, options, *, live=False, offset=0.0, index_builder=None):
        self.options = options
        stream = _Stream(self, self.lines, options.speakers, live, offset)
        stream.index_builder = index_builder
        stream.foreign_speech = self.foreign_speech if options.language == "auto" else ()
        return stream

    def create_alignment(self, audio, script):
        if "غلط" in script.text:
            raise InputError("the text has no words")
        return TranscriptionSession(
            _Stream(self, re.split(r"(?<=[.!]) ", script.text), None, False, 0.0), audio
        )


class _Stream:
    foreign_speech = ()
    index_builder = None

    def __init__(self, recognizer, lines, speakers, live, offset):
        self._recognizer, self._live, self._offset = recognizer, live, offset
        sentences = (make_segment(index, lines, speakers) for index in itertools.count())
        self._sentences = (segment for segment in sentences if segment.start >= offset)
        self._next = next(self._sentences)
        self.duration = 0.0

    def flush(self):
        pass

    def submit(self, samples):
        if self.duration >= self._recognizer.hang_after_seconds:
            self._recognizer.unblocked.wait()
        self.duration += len(samples) / 16000
        return True

    def read(self):
        segments = []
        while self._next.end + PAUSE_SECONDS / 2 <= self._offset + self.duration:
            segments.append(self._next)
            if self.index_builder:
                self.index_builder.add_words(
                    replace(word, text=word.text.strip("،.؟")) for word in self._next.words
                )
            self._next = next(self._sentences)
        return segments + self._get_open_segments(final=False) * self._live

    def drain(self):
        return []

    def finish(self):
        return [segment for segment in self.read() if segment.final] + self._get_open_segments(final=True)

    def _get_open_segments(self, final):
        words = tuple(word for word in self._next.words if word.end <= self._offset + self.duration)
        return [Segment(words, final, self._next.speaker)] if words else []
