"""The index file's life cycle. A file's text stands for its speech, so no encoder is needed."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from fa_eg2 import AudioError, InputError
from fa_eg2.batch.inputs import find_recordings
from fa_eg2.data.discovery import SEARCH_INDEX_NAME
from fa_eg2.search.directory import search_paths
from fa_eg2.search.query import Query
from tests.helpers import FIXTURES
from tests.search.indexes import build_index

INDEX_PATH = Path("notes", SEARCH_INDEX_NAME)
ALL_PATHS = ["notes/a.mp3", "notes/sub/b.mp3"]


class Archive:
    """Searches the directory `notes`. `indexed_names` lists what the latest search had to index."""

    def search(self, query="ترامپ", paths=("notes",), checksum=1, index_path=None, max_indexed_count=99):
        def index_recording(source, progress):
            if len(self.indexed_names) == max_indexed_count:
                raise KeyboardInterrupt
            self.indexed_names.append(Path(source.name).name)
            text = Path(source.name).read_text("utf-8")
            return build_index(text), AudioError(f"{source.name}: cut off") if "خراب" in text else None

        self.indexed_names = []
        model = SimpleNamespace(has_character_head=True, checksums={"letters.onnx": checksum})
        model.drop_accurate_branch = lambda: model
        hits = search_paths(Query(query), paths, model, index_recording, index_path)
        return sorted(Path(hit.path).as_posix() for hit in hits)


@pytest.fixture
def archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes/sub").mkdir(parents=True)
    for name, text in {"a.mp3": "ترامپ آمد", "sub/b.mp3": "دیدار ترامپ", "a.txt": "ترامپ"}.items():
        Path("notes", name).write_text(text, "utf-8")
    return Archive()


@pytest.fixture
def warnings(monkeypatch):
    messages = []
    for module in ("store", "directory"):
        monkeypatch.setattr(
            f"fa_eg2.search.{module}.log.warning", lambda text, *values: messages.append(text % values)
        )
    return messages


def test_only_new_and_changed_recordings_are_indexed(archive):
    assert (archive.search(), archive.indexed_names) == (ALL_PATHS, ["a.mp3", "b.mp3"])
    before = INDEX_PATH.read_bytes()
    assert (archive.search(), archive.indexed_names, INDEX_PATH.read_bytes()) == (ALL_PATHS, [], before)
    Path("notes/a.mp3").write_text("هوا خوب است", "utf-8")
    Path("notes/c.mp3").write_text("با ترامپ", "utf-8")
    assert (archive.search(), archive.indexed_names) == (["notes/c.mp3", ALL_PATHS[1]], ["a.mp3", "c.mp3"])


def test_moved_copied_and_touched_recordings_are_not_indexed_again(archive):
    archive.search()
    Path("notes/a.mp3").rename("notes/sub/z.mp3")
    shutil.copy("notes/sub/b.mp3", "notes/copy.mp3")
    os.utime("notes/sub/b.mp3", (1, 1))
    Path("notes").rename("moved")
    assert archive.search(paths=["moved"]) == ["moved/copy.mp3", "moved/sub/b.mp3", "moved/sub/z.mp3"]
    assert archive.indexed_names == []


def test_a_deleted_recording_leaves_no_words_in_the_index(archive):
    archive.search()
    assert "دیدار".encode() in INDEX_PATH.read_bytes()
    Path("notes/sub/b.mp3").unlink()
    assert archive.search() == ["notes/a.mp3"]
    assert "دیدار".encode() not in INDEX_PATH.read_bytes()


def test_searching_one_file_keeps_the_other_entries(archive):
    archive.search()
    assert archive.search(paths=["notes/a.mp3", "notes/../notes/a.mp3"]) == ["notes/a.mp3"]
    assert (archive.search(), archive.indexed_names) == (ALL_PATHS, [])


def test_an_interrupted_search_resumes(archive):
    with pytest.raises(KeyboardInterrupt):
        archive.search(max_indexed_count=1)
    assert (archive.search(), archive.indexed_names) == (ALL_PATHS, ["b.mp3"])


def test_another_model_indexes_again(archive):
    archive.search()
    assert (archive.search(checksum=2), archive.indexed_names) == (ALL_PATHS, ["a.mp3", "b.mp3"])


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"not a database",
        lambda data: data[: len(data) // 2],
        lambda data: data[:100] + bytes(len(data) - 100),
        lambda data: data[:-4096] + b"\xff" * 4096,
        lambda data: data[:-12288] + bytes(12288),
        lambda data: data.replace(b"model_id", b"model_xx"),
        lambda data: data.replace("ترامپ".encode(), "ژرامپ".encode()),
    ],
)
def test_a_damaged_index_is_rebuilt(archive, damage):
    archive.search()
    INDEX_PATH.write_bytes(damage(INDEX_PATH.read_bytes()))
    assert archive.search() == ALL_PATHS
    assert (archive.search(), archive.indexed_names) == (ALL_PATHS, [])


def test_an_index_from_a_newer_release_is_refused_and_kept(archive):
    archive.search()
    with closing(sqlite3.connect(INDEX_PATH)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = INDEX_PATH.read_bytes()
    with pytest.raises(InputError, match="newer fa-eg2"):
        archive.search()
    assert INDEX_PATH.read_bytes() == before


def test_a_read_only_index_is_used_and_new_recordings_are_still_searched(archive, monkeypatch, warnings):
    archive.search()
    Path("notes/c.mp3").write_text("با ترامپ", "utf-8")
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda path, _: connect(f"file:{path}?mode=ro", uri=True))
    assert (len(archive.search()), archive.indexed_names) == (3, ["c.mp3"])
    INDEX_PATH.unlink()
    assert (len(archive.search()), len(archive.indexed_names)) == (3, 3)
    assert ["cannot save" in message for message in warnings] == [True, True]


def test_a_named_index_file_is_used_but_no_other_file_is_replaced(archive):
    archive.search(index_path="elsewhere/notes.index")
    assert (archive.search(index_path="elsewhere/notes.index"), archive.indexed_names) == (ALL_PATHS, [])
    assert not INDEX_PATH.exists()
    with pytest.raises(InputError, match="not a search index"):
        archive.search(index_path="notes/a.txt")
    assert Path("notes/a.txt").read_text("utf-8") == "ترامپ"


def test_a_damaged_recording_is_searched_as_far_as_it_goes_and_reported_each_time(archive, warnings):
    Path("notes/c.mp3").write_text("ترامپ خراب", "utf-8")
    assert len(archive.search()) == 3
    assert (len(archive.search()), archive.indexed_names) == (3, [])
    assert warnings == [f"{Path('notes/c.mp3')}: cut off"] * 2


def test_paths_without_recordings_are_refused_and_get_no_index(archive):
    Path("empty").mkdir()
    for path, message in (("empty", "no readable audio"), ("missing", "no such file")):
        with pytest.raises(InputError, match=message):
            archive.search(paths=[path])
    assert not any(Path("empty").iterdir())


def test_the_index_file_is_not_an_input_of_transcribe(archive):
    shutil.copy(FIXTURES.parents[1] / "sample_fa.wav", INDEX_PATH)
    assert [Path(recording.label).as_posix() for recording in find_recordings(["notes"])] == ALL_PATHS


def test_a_released_index_is_used_without_indexing(archive):
    shutil.copy(FIXTURES / "released/search-index-1.sqlite", INDEX_PATH)
    assert (archive.search(), archive.indexed_names) == (ALL_PATHS, [])
    assert archive.search("دیدار") == ["notes/sub/b.mp3"]
