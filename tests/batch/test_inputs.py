import shutil
import sys
from pathlib import Path

import pytest

from fa_eg2.batch.inputs import find_recordings
from tests.helpers import SAMPLE


@pytest.fixture
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("in/a.wav", "in/[1] b.wav", "in/sub/no-suffix", "in/.hidden/c.wav", "elsewhere/d.wav"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SAMPLE, name)
    for name in ("in/notes.txt", "in/code.ts", "in/broken.mp3"):
        Path(name).write_text("Some words.")
    return Path("in")


def find_relative_paths(*names):
    return [recording.relative_path.as_posix() for recording in find_recordings(names)]


def test_a_scan_finds_files_with_audio_or_a_media_suffix(directory):
    assert find_relative_paths("in") == ["[1] b.wav", "a.wav", "broken.mp3", "sub/no-suffix"]


@pytest.mark.skipif(sys.platform == "win32", reason="making links needs a privilege")
def test_directory_symlinks_are_followed_once(directory):
    original_paths = find_relative_paths("in")
    links = {"far": "../elsewhere", "again": "sub", "sub/loop": "..", "up": "..", "unplugged": "../gone"}
    for name, target in links.items():
        (directory / name).symlink_to(target)
    assert find_relative_paths("in") == sorted([*original_paths, "far/d.wav", "unplugged"])


def test_an_unreadable_directory_fails_the_job(directory, monkeypatch, cli):
    def iterdir(path, original_iterdir=Path.iterdir):
        if path.name == "locked":
            raise PermissionError(13, "Permission denied")
        return original_iterdir(path)

    Path("elsewhere/locked").mkdir()
    monkeypatch.setattr(Path, "iterdir", iterdir)
    exit_code, _, stderr = cli("transcribe", "elsewhere", "--output-dir", "out", "--fast")
    assert (exit_code, Path("out/d.txt").exists()) == (1, True)
    assert "locked" in stderr
    assert "1 failed" in stderr


def test_patterns_are_expanded(directory):
    assert find_relative_paths("in/*.wav") == ["[1] b.wav", "a.wav"]
    assert find_relative_paths("in/[1]*") == ["[1] b.wav"]
    assert find_relative_paths("**/?.wav") == ["d.wav", "a.wav"]
    assert find_relative_paths("in/*.flac") == ["*.flac"]


@pytest.mark.parametrize(
    ("name", "content"),
    [("list.txt", "path\tstart\na.wav\t1\n"), ("list.json", '{"audio": "a.wav", "offset": 1}')],
)
def test_a_text_or_json_file_is_a_manifest_if_it_lists_recordings(directory, name, content):
    (directory / name).write_text(content, "utf-16")
    assert find_relative_paths(f"in/{name}", "in/notes.txt") == ["a.1s.wav", "notes.txt"]
