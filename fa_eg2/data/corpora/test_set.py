"""Writing clips out as a test set that any program can read."""

import logging
import shutil
import wave
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fa_eg2._io.files import check_directory_empty, get_safe_suffix, write_text
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.data.clips import ClipLoader
from fa_eg2.data.corpora.config import SpeechSource
from fa_eg2.data.corpora.splits import read_split
from fa_eg2.data.manifest import Clip
from fa_eg2.errors import AudioError
from fa_eg2.formats.writers import format_tsv_row

log = logging.getLogger(__name__)

MANIFEST_FILE = "test.tsv"


def export_clips(sources: Sequence[SpeechSource], output_directory: Path) -> int:
    """Export the clips in corpus order, and return their count. An unreadable clip is logged and keeps its
    row.
    """
    check_directory_empty(output_directory)
    with TemporaryDirectory() as source_directory:
        clips = [clip for source in sources for clip in read_split(source, Path(source_directory)).clips]
        (output_directory / "clips").mkdir(parents=True)
        lines, used_names, load_clip = [format_tsv_row("path", "text", "speaker")], set(), ClipLoader()
        for index, clip in enumerate(clips):
            name = clip.path.stem + (".wav" if clip.is_excerpt else get_safe_suffix(clip.path.name))
            while name.casefold() in used_names:
                name = f"{index}-{name}"
            used_names.add(name.casefold())
            try:
                _write_clip(clip, output_directory / "clips" / name, load_clip)
            except (AudioError, FileNotFoundError) as error:
                log.warning("row %d has no audio: %s", index + 1, error)
            lines.append(format_tsv_row(f"clips/{name}", " ".join(clip.text.split()), clip.speaker))
    write_text(output_directory / MANIFEST_FILE, "".join(lines))
    return len(clips)


def _write_clip(clip: Clip, path: Path, load_clip: ClipLoader) -> None:
    if not clip.is_excerpt:
        shutil.copyfile(clip.path, path)
        return
    samples = np.rint(load_clip(clip).clip(-1, 1) * 32767).astype("<i2")
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
