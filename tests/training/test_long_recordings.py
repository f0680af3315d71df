import os
import shutil

import numpy as np
import pytest

from fa_eg2.data.corpora.config import SpeechSource
from fa_eg2.data.manifest import read_manifest
from fa_eg2.training.data.long_recordings.corpus import Segmenter
from fa_eg2.training.data.long_recordings.sources import segment_source
from tests.helpers import SAMPLE, encode_audio

UNSPOKEN_TEXT = "قیمت نفت دوباره گران شد"


@pytest.fixture
def long_recording(tmp_path, dev_clips):
    """A directory with eight real sentences in one recording, and a text that lacks the third."""
    (directory := tmp_path / "in").mkdir()
    parts = [np.append(samples, np.zeros(16000)) for _, samples in dev_clips[:8]]
    (directory / "talk.wav").write_bytes(encode_audio(np.concatenate(parts)))
    lines = [text for text, _ in dev_clips[:8]]
    (directory / "talk.txt").write_text("\n".join([UNSPOKEN_TEXT, *lines[:2], *lines[3:]]), "utf-8")
    return directory, lines, np.cumsum([*map(len, parts)]) / 16000


def test_zip_of_recordings_becomes_a_manifest_of_matching_clips(tmp_path, cli, long_recording):
    directory, lines, ends = long_recording
    for name in ("bare.wav", "wrong.wav"):
        shutil.copy(SAMPLE, directory / name)
    (directory / "wrong.txt").write_text(UNSPOKEN_TEXT, "utf-8")
    status, _, err = cli(
        "data", "align", shutil.make_archive(directory, "zip", directory), "--out", tmp_path / "out"
    )
    assert (status, "Kept 0." in err) == (0, True), err
    clips = read_manifest(tmp_path / "out/train.tsv")
    line_indices = [np.searchsorted(ends, (clip.start + clip.end) / 2) for clip in clips]
    assert len(set(line_indices) - {2}) == len(set(line_indices)) >= 6
    assert all(
        clip.text in lines[index] and clip.path.is_file()
        for clip, index in zip(clips, line_indices, strict=True)
    )
    exclusions = (tmp_path / "out/left_out.tsv").read_text("utf-8")
    assert all(reason in exclusions for reason in ("no text", "does not match", "not in the text"))
    assert "is not empty" in cli("data", "align", directory, "--out", tmp_path / "out")[2]


def test_long_row_is_segmented_once_except_in_a_test_split(tmp_path, recognizer, long_recording):
    directory, lines, _ = long_recording
    (directory / "rows.tsv").write_text(f"path\ttext\ntalk.wav\t{' '.join(lines)}\n{SAMPLE}\tسلام\n", "utf-8")
    train, test = (SpeechSource(manifest=directory / "rows.tsv", role=role) for role in ("train", "test"))
    segmented = segment_source(
        train, Segmenter(None, lambda _: recognizer.acoustic_model, tmp_path), tmp_path
    )
    *segments, short = read_manifest(segmented.manifest)
    assert len(segments) >= 6 and all(segment.end - segment.start < 16 for segment in segments)
    assert (short.path.resolve(), short.text, short.is_excerpt) == (SAMPLE, "سلام", False)

    cached_segmenter, mtime = Segmenter(None, pytest.fail, tmp_path), os.stat(segmented.manifest).st_mtime_ns
    assert (segment_source(train, cached_segmenter, tmp_path), os.stat(segmented.manifest).st_mtime_ns) == (
        segmented,
        mtime,
    )
    assert segment_source(test, cached_segmenter, tmp_path) == test


def test_work_directory_inside_the_source_does_not_hide_a_later_correction(recognizer, long_recording):
    directory, lines, _ = long_recording
    source, work = SpeechSource(manifest=directory, role="train"), directory / "work"
    segmenter = Segmenter(None, lambda _: recognizer.acoustic_model, work)
    before = read_manifest(segment_source(source, segmenter, work).manifest)
    (directory / "talk.txt").write_text("\n".join(lines[:2]), "utf-8")
    assert len(read_manifest(segment_source(source, segmenter, work).manifest)) < len(before)
