"""A parsed script."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from fa_eg2.formats.scripts.passages import Passage
from fa_eg2.formats.scripts.speaker_labels import apply_labels, guess_speaker_names
from fa_eg2.transcript_data import SubtitleFile


@dataclass(frozen=True)
class Script:
    """The words of a text file, without its markup, timestamps and speaker labels.

    Attributes:
        labeled_passages: The passages with their label candidates, which alignment checks against the audio.
        subtitle_file: The source file, if it can be re-timed. `Passage.cue_index` refers to its cues.
    """

    passages: tuple[Passage, ...]
    labeled_passages: tuple[Passage, ...] = ()
    subtitle_file: SubtitleFile | None = None

    @classmethod
    def from_labeled_passages(
        cls, passages: Iterable[Passage], subtitle_file: SubtitleFile | None = None
    ) -> Self:
        """Decide from the text alone which label candidates name speakers."""
        labeled_passages = tuple(passages)
        speaker_names = guess_speaker_names(labeled_passages)
        return cls(apply_labels(labeled_passages, speaker_names), labeled_passages, subtitle_file)

    @property
    def text(self) -> str:
        return " ".join(passage.text for passage in self.passages).replace("\n", " ")

    @property
    def is_subtitles(self) -> bool:
        return any(passage.start is not None for passage in self.passages)
