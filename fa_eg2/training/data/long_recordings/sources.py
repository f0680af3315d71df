"""Replacing a recipe's source of long recordings with a manifest of short clips."""

import logging
from collections.abc import Iterator
from pathlib import Path

from fa_eg2._io.files import compute_fingerprint
from fa_eg2.data.corpora.config import SpeechSource
from fa_eg2.data.corpora.splits import read_split
from fa_eg2.data.manifest import Clip
from fa_eg2.errors import InputError
from fa_eg2.formats.scripts import read_script
from fa_eg2.training.data.long_recordings.corpus import Segmenter, needs_alignment, write_manifest
from fa_eg2.training.data.long_recordings.pairs import Pairing, find_pairs, may_contain_pairs

log = logging.getLogger(__name__)

_TRANSCRIBED_ROLES = ("train", "inexact", "dev", "test")


def segment_source(source: SpeechSource, segmenter: Segmenter, store: Path) -> SpeechSource:
    """Return `source` if it has only short clips, or else a copy whose manifest `segmenter` has written.

    Test recordings are not segmented: keeping only the parts that the model agrees with would bias its score.
    """
    if source.role not in _TRANSCRIBED_ROLES:
        return source
    directory = segmenter.store / compute_fingerprint(source.model_dump(exclude={"copies"}))
    try:
        clips = read_split(source, store).clips
    except InputError:
        if not may_contain_pairs(Path(source.manifest)):
            raise
        pairing = find_pairs(Path(source.manifest), segmenter.store)
        if source.role == "test":
            manifest = write_manifest(_read_whole_clips(pairing), directory)
        else:
            manifest = segmenter.segment_pairs(pairing).write(directory)
    else:
        if source.role == "test" or not any(map(needs_alignment, clips)):
            return source
        manifest = segmenter.segment_rows(clips).write(directory)
    return source.model_copy(update={"manifest": str(manifest)})


def _read_whole_clips(pairing: Pairing) -> Iterator[Clip]:
    for path, reason in pairing.excluded.items():
        log.warning("%s is left out: %s", path, reason)
    for recording, text in pairing.texts.items():
        try:
            yield Clip(recording, read_script(text).text)
        except InputError as error:
            log.warning("%s is left out: %s", recording, error)
