import json
import shutil
from pathlib import Path

import pytest

from fa_eg2 import InputError
from fa_eg2.audio.source import Selection
from fa_eg2.batch.outputs import JOURNAL_FILE, OutputDirectory
from fa_eg2.batch.tasks import TranscriptionTask
from fa_eg2.data.manifest import Clip
from tests.helpers import ROOT

RELEASED = ROOT / "tests/fixtures/released"


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def open_output_directory():
    return OutputDirectory(Path("out"), "settings", [], overwrite=False)


def create_target(directory, recording, format_name="txt"):
    path = Path(recording)
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.touch()
    (output_target,) = directory.assign_targets(
        TranscriptionTask(recording, Clip(path), Path(path.name), Selection()), [format_name]
    )
    return output_target


def read_outputs():
    return {path.name: path.read_text() for path in Path("out").glob("[!.]*")}


def test_concurrent_jobs_never_share_a_name():
    first, second = open_output_directory(), open_output_directory()
    a, b = create_target(first, "a/talk.wav"), create_target(second, "b/talk.wav")
    second.write_target(b, b"b", is_complete=True)
    first.write_target(a, b"a", is_complete=True)
    assert read_outputs() == {"talk.txt": "b", "talk-2.txt": "a"}
    later = open_output_directory()
    assert all(later.is_done(create_target(later, name)) for name in ("a/talk.wav", "b/talk.wav"))


def test_a_name_collision_in_the_journal_is_resolved():
    directory = open_output_directory()
    directory.write_target(create_target(directory, "a/talk.wav"), b"a", is_complete=True)
    journal = Path("out", JOURNAL_FILE)
    journal.write_text(journal.read_text().replace("../a/", "../b/") + journal.read_text())
    directory = open_output_directory()
    b = create_target(directory, "b/talk.wav")
    assert not directory.is_done(b)
    directory.write_target(b, b"b", is_complete=True)
    assert read_outputs() == {"talk.txt": "a", "talk-2.txt": "b"}


def test_recordings_with_one_base_name_are_numbered_in_order():
    directory = open_output_directory()
    for index, output_target in enumerate(
        [create_target(directory, f"{index}/audio.wav") for index in range(30)]
    ):
        directory.write_target(output_target, b"%d" % (index + 1), is_complete=True)
    assert read_outputs() == {"audio.txt": "1"} | {f"audio-{index}.txt": str(index) for index in range(2, 31)}


@pytest.mark.parametrize(
    "line", ["{}", "[]", "7", '{"format_version": 1, "output": "x"}', '{"format_version": "1"}', "\udcff"]
)
def test_a_broken_journal_line_is_skipped(line):
    directory = open_output_directory()
    directory.write_target(create_target(directory, "talk.wav"), b"a", is_complete=True)
    with Path("out", JOURNAL_FILE).open("a", errors="surrogateescape") as journal:
        journal.write("\n" + line)
    directory = open_output_directory()
    assert directory.is_done(create_target(directory, "talk.wav"))


def test_a_journal_from_a_newer_release_is_refused():
    open_output_directory()
    Path("out", JOURNAL_FILE).write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="newer fa-eg2"):
        open_output_directory()


def test_a_release_0_2_journal_still_identifies_generated_files():
    Path("out").mkdir()
    shutil.copy(RELEASED / "job-journal-1.jsonl", Path("out", JOURNAL_FILE))
    shutil.copy(RELEASED / "transcript-1.json", "out/sample_fa.json")
    directory = open_output_directory()
    directory.write_target(
        create_target(directory, "other/sample_fa.wav", "json"), b"other", is_complete=True
    )
    directory.write_target(create_target(directory, "sample_fa.wav", "json"), b"again", is_complete=True)
    assert read_outputs() == {"sample_fa.json": "again", "sample_fa-2.json": "other"}
