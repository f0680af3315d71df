"""Saving and restoring zip backups, including those that other programs have repacked."""

import io
import json
import unicodedata
import zipfile

from playwright.sync_api import expect

from tests.server.page.driver import make_audio
from tests.server.page.scripted import make_segment


def make_members(stem, seconds):
    """Return the members of a microphone recording's backup. It has no checksum to identify its audio."""
    entry = {"name": stem, "created": seconds, "finished": True, "speakerNames": {}}
    entry["media"] = {"name": f"{stem}.wav", "rate": 16000}
    words = [{"text": word.text, "start": word.start, "end": word.end} for word in make_segment(0).words]
    record = {
        "format_version": 1,
        "audioName": f"{stem}.wav",
        "entry": entry,
        "sentences": [{"words": words}],
    }
    return {f"{stem}.wav": make_audio(seconds), f"{stem}.fa-eg2": json.dumps(record)}


def make_zip(members, comment=b"", encoding=None):
    """`encoding` writes the names in that encoding, without the UTF-8 flag."""

    class MemberInfo(zipfile.ZipInfo):
        def _encodeFilenameFlags(self):
            if encoding:
                return self.filename.encode(encoding, "replace"), self.flag_bits
            return super()._encodeFilenameFlags()

    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.comment = comment
        for name, content in members.items():
            archive.writestr(MemberInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def expect_durations(tab, durations):
    """The list is ordered by `created`, which `make_members` sets to the duration."""
    expect(tab("#entries li")).to_have_count(len(durations))
    for index, seconds in enumerate(sorted(durations, reverse=True)):
        tab("#entries .summary").nth(index).click()
        expect(tab("#video")).to_have_js_property("duration", seconds)


def test_repacked_backups_are_restored(tab):
    finder_members = {"backup/": b""}
    for name, content in make_members("آزمون", 3).items():
        name = unicodedata.normalize("NFD", name)
        finder_members |= {f"__MACOSX/backup/._{name}": b"\0\5\26\7", f"backup/{name}": content}
    explorer_members = {f"backup\\{name}": content for name, content in make_members("گفت‌وگو", 4).items()}
    tab.choose_files(
        {
            "finder.zip": make_zip(finder_members, encoding="utf-8"),
            "explorer.zip": make_zip(explorer_members, encoding="cp720"),
            "comment.zip": make_zip(make_members("یادداشت", 5), comment=b"a comment"),
            "nested.zip": make_zip({"inner.zip": make_zip(make_members("درونی", 6))}),
        }
    )
    expect(tab("#entries bdi")).to_have_text(["درونی", "یادداشت", "گفت‌وگو", "آزمون"])
    expect_durations(tab, [3, 4, 5, 6])
    expect(tab("#queue")).to_be_hidden()


def test_recordings_with_one_name_keep_their_audio_and_are_restored_once(tab):
    backups = {f"{seconds}.zip": make_zip(make_members("talk", seconds)) for seconds in (3, 4)}
    tab.choose_files(backups)
    expect_durations(tab, [3, 4])
    tab.choose_files(backups)
    expect(tab.get_notice("source")).to_contain_text("۲ متن از پیش")
    expect(tab("#entries li")).to_have_count(2)
    tab.correct(0, "تغییر کرد")
    tab.choose_files(backups)  # an earlier version of a transcript is not a duplicate
    expect(tab("#entries li")).to_have_count(3)


def test_a_broken_zip_or_record_is_named_and_does_not_block_other_files(tab):
    tab.choose_files(
        {
            "a.wav": make_audio(3),
            "broken.zip": make_zip(make_members("talk", 3))[:-99],
            "records.zip": make_zip({"bad.fa-eg2": "null", **make_members("good", 3)}),
            "b.wav": make_audio(3),
        }
    )
    expect(tab("#entries bdi")).to_have_text(["b.wav", "a.wav", "good"])
    expect(tab("#jobs bdi")).to_have_text(["broken.zip", "bad.fa-eg2"])


def test_a_backup_is_saved_after_the_source_has_moved_and_the_server_has_stopped(tab, server, tmp_path):
    (source := tmp_path / "گفت‌وگو.wav").write_bytes(make_audio(3))
    tab.drop_paths(source)
    expect(tab.sentences).to_have_count(1)
    tab.wait_until_saved()
    source.rename(tmp_path / "moved.wav")
    server.stop()
    with zipfile.ZipFile(tab.click_to_download("#back-up-all").path()) as backup:
        assert backup.read(source.name) == make_audio(3)
        # Info-ZIP's unzip converts the names in an MS-DOS archive from a legacy code page.
        assert {member.create_system for member in backup.infolist()} == {3}
