"""Which text file each recording is trained on."""

import json
import os
import shutil
from datetime import timedelta
from pathlib import Path
from zipfile import ZipFile

import docx
import pytest

from fa_eg2.audio.source import Selection
from fa_eg2.batch.inputs import find_recordings
from fa_eg2.batch.outputs import JOURNAL_FILE, OutputDirectory
from fa_eg2.batch.tasks import create_tasks
from fa_eg2.errors import InputError
from fa_eg2.formats import render
from fa_eg2.formats.scripts import read_script
from fa_eg2.results import Segment, Transcript, Word
from fa_eg2.training.data.long_recordings.pairs import find_pairs
from tests.helpers import FIXTURES, SAMPLE

RECOGNIZED, CORRECTED = "قیمت نفت دوباره گرام شد", "قیمت نفت دوباره گران شد"
FORMATS = ["srt", "vtt", "txt", "md", "docx", "json", "tsv"]
MTIME = 1_700_000_000


def render_text(text, kind):
    words = tuple(Word(word, index, index + 1, 1.0) for index, word in enumerate(text.split()))
    return render(Transcript((Segment(words),), len(words)), kind)


def write_text_file(path, text, mtime=MTIME):
    path.write_bytes(render_text(text, path.suffix[1:].lower()))
    os.utime(path, (mtime, mtime))


def write_job_outputs(directory, formats):
    """Write what `transcribe DIRECTORY --output-dir DIRECTORY` writes, with its journal."""
    outputs = OutputDirectory(directory, None, [], overwrite=False)
    for task in create_tasks(
        find_recordings([str(directory)]), Selection(), split_channels=False, speakers=False
    ):
        for target in outputs.assign_targets(task, formats):
            outputs.write_target(target, render_text(RECOGNIZED, target.format_name), is_complete=True)


def zip_directory(directory):
    return Path(shutil.make_archive(directory, "zip", directory))


def zip_into_directory(directory):
    (outer := directory.with_name("outer") / "nested").mkdir(parents=True)
    shutil.move(zip_directory(directory), outer)
    return outer.parent


def zip_twice(directory):
    return zip_directory(zip_into_directory(directory))


def copy_without_mtimes(directory):
    return shutil.copytree(directory, directory.with_name("copy"), copy_function=shutil.copyfile)


def keep_in_place(directory):
    return directory


def select_subdirectory(directory):
    return directory / "day1"


def pair_texts(source):
    pairing = find_pairs(source, source.parent / ".store")
    texts = {recording.stem: read_script(path).text for recording, path in pairing.texts.items()}
    return texts, {path.name: reason for path, reason in pairing.excluded.items()}


@pytest.fixture
def directory(tmp_path):
    (path := tmp_path / "talks" / "day1").mkdir(parents=True)
    for name in ("talk.ogg", "other.ogg"):
        shutil.copy(SAMPLE, path / name)
    return path


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("transfer", [select_subdirectory, zip_directory, zip_twice, copy_without_mtimes])
def test_the_corrected_text_is_selected_over_newer_uncorrected_outputs(directory, kind, transfer):
    write_job_outputs(directory.parent, FORMATS)
    write_text_file(directory / f"talk.{kind}", CORRECTED)
    texts, excluded = pair_texts(transfer(directory.parent))
    assert texts == {"talk": CORRECTED}
    assert list(excluded) == ["other.ogg"] and "uncorrected" in excluded["other.ogg"]


@pytest.mark.parametrize("transfer", [keep_in_place, zip_directory, zip_into_directory])
@pytest.mark.parametrize(("older", "newer"), [("talk.srt", "talk.docx"), ("talk.docx", "TALK.fa.TXT")])
def test_without_a_journal_the_newest_text_is_selected(directory, transfer, older, newer):
    write_text_file(directory / older, RECOGNIZED)
    write_text_file(directory / newer, CORRECTED, MTIME + 600)
    assert pair_texts(transfer(directory))[0] == {"talk": CORRECTED}


def test_resaving_or_renaming_an_output_is_no_correction(directory):
    write_job_outputs(directory, ["srt", "docx"])
    document = docx.Document(directory / "talk.docx")
    document.core_properties.author = "Sara"
    document.save(directory / "talk.docx")
    (directory / "other.ogg").rename(directory / "renamed.ogg")
    (directory / "renamed.srt").write_bytes((directory / "other.srt").read_bytes().replace(b"\n", b"\r\n"))
    with pytest.raises(InputError, match="no recording with a corrected text"):
        pair_texts(directory)
    (directory / JOURNAL_FILE).unlink()
    assert pair_texts(directory) == ({"talk": RECOGNIZED, "renamed": RECOGNIZED}, {})


def test_texts_with_equal_mtimes_are_told_apart_by_content_or_refused(directory):
    for name, text in {"talk.srt": RECOGNIZED, "talk.docx": CORRECTED, "other.txt": CORRECTED}.items():
        write_text_file(directory / name, text)
    assert "talk.docx, talk.srt differ" in pair_texts(directory)[1]["talk.ogg"]

    write_text_file(directory / "talk.txt", RECOGNIZED)
    assert pair_texts(directory)[0]["talk"] == CORRECTED

    (directory / "talk.txt").unlink()
    document = docx.Document(directory / "talk.docx")
    document.core_properties.modified += timedelta(minutes=9)
    document.save(directory / "talk.docx")
    assert pair_texts(copy_without_mtimes(directory))[0]["talk"] == CORRECTED


def test_the_time_spent_copying_a_recording_does_not_make_a_text_newer(directory):
    os.truncate(directory / "talk.ogg", 100_000_000)
    os.utime(directory / "talk.ogg", (MTIME + 20, MTIME + 20))
    write_text_file(directory / "talk.docx", CORRECTED)
    write_text_file(directory / "talk.srt", RECOGNIZED, MTIME + 20)
    write_text_file(directory / "other.txt", CORRECTED)
    assert "differ" in pair_texts(directory)[1]["talk.ogg"]


def test_a_newer_text_in_an_unsupported_format_is_not_replaced_by_an_older_one(directory):
    write_text_file(directory / "talk.srt", RECOGNIZED)
    (directory / "talk.rtf").write_text(r"{\rtf1 corrected}")
    with pytest.raises(InputError, match="RTF"):
        pair_texts(directory)


def test_unusable_files_do_not_stop_a_directory(directory):
    write_text_file(directory / "talk.docx", CORRECTED)
    (directory / "broken.zip").write_bytes(b"PK\x03\x04 truncated")
    (directory / "talk.json").write_text('{"title": "downloader metadata"}')
    (directory / "talk.txt").mkdir()
    for name in ("talk.srt", "talk.mp4", "gone.zip"):
        (directory / name).symlink_to(directory / "missing")
    texts, excluded = pair_texts(directory)
    assert texts == {"talk": CORRECTED}
    assert excluded.keys() == {"broken.zip", "gone.zip", "talk.mp4", "other.ogg"}
    with pytest.raises(InputError, match=r"broken\.zip cannot be extracted"):
        pair_texts(directory / "broken.zip")


def test_a_page_backup_contributes_only_corrected_transcripts(tmp_path):
    shutil.copy(FIXTURES / "released/page-backup-1.zip", backup := tmp_path / "transcripts.zip")
    with ZipFile(backup, "a") as archive:
        record = json.loads(archive.read("talk.fa-eg2"))
        record["sentences"] = [{"words": [{"text": word} for word in RECOGNIZED.split()]}]
        for stem, text in {"unedited": RECOGNIZED, "edited-later": CORRECTED}.items():
            archive.writestr(f"{stem}.ogg", archive.read("talk.ogg"))
            archive.writestr(f"{stem}.srt", render_text(text, "srt"))
            archive.writestr(f"{stem}.fa-eg2", json.dumps(record))
        archive.writestr("aligned.ogg", archive.read("talk.ogg"))
        archive.writestr("aligned.srt", render_text(RECOGNIZED, "srt"))
        archive.writestr("aligned.fa-eg2", json.dumps(record | {"entry": {"aligned": True}}))
    texts, excluded = pair_texts(backup)
    assert texts.keys() == {"talk", "edited-later", "aligned"} and texts["talk"].startswith("درود بر شما")
    assert "uncorrected" in excluded["unedited.ogg"]
