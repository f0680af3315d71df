"""The language head: each frame's log odds of being speech in a language other than Persian."""

from typing import Self

import numpy as np

from fa_eg2._onnx.session import Session
from fa_eg2._runtime.arrays import Floats
from fa_eg2.model.directory import LANGUAGE_HEAD_FILE, ModelDirectory
from fa_eg2.model.heads.loading import open_head
from fa_eg2.model.schema import FEATURES_INPUT


class LanguageHead:
    """Any number of threads can share it."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @classmethod
    def open(cls, directory: ModelDirectory) -> Self | None:
        """The directory's head, or None if it has none."""
        session = open_head(directory, LANGUAGE_HEAD_FILE)
        return cls(session) if session else None

    def __call__(self, features: Floats) -> Floats:
        """`[frames]` log odds for `[frames, stacked_dim]` features."""
        return np.asarray(self._session.run(None, {FEATURES_INPUT: features})[0])
