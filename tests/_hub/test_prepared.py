import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from fa_eg2._hub.prepared import get_or_build_artifact
from fa_eg2._io.files import write_atomically

CONTENT = bytes(range(256)) * 4000


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setenv("FA_EG2_CACHE", str(tmp_path))

    def build(directory):
        build.call_count += 1
        (directory / "weights").write_bytes(CONTENT)

    build.call_count = 0
    return build


def flip_bit_and_restore_timestamps(directory):
    original_status = (directory / "weights").stat()
    (directory / "weights").write_bytes(CONTENT[:700_000] + bytes([CONTENT[700_000] ^ 1]) + CONTENT[700_001:])
    os.utime(directory / "weights", ns=(original_status.st_atime_ns, original_status.st_mtime_ns))


@pytest.mark.parametrize(
    "corrupt",
    [
        flip_bit_and_restore_timestamps,
        lambda directory: (directory / "weights").write_bytes(CONTENT[:-1]),
        lambda directory: (directory / "weights").unlink(),
        lambda directory: (directory / "checksums.json").unlink(),
        lambda directory: (directory / "checksums.json").write_bytes(bytes(40)),
        lambda directory: (directory / "checksums.json").write_text("{}"),
    ],
)
def test_corrupted_artifact_is_rebuilt(build, corrupt):
    corrupt(get_or_build_artifact("artifact", build))
    assert (get_or_build_artifact("artifact", build) / "weights").read_bytes() == CONTENT
    assert build.call_count == 2


def test_copy_with_other_timestamps_and_extra_files_is_reused(build):
    directory = get_or_build_artifact("artifact", build)
    os.utime(directory / "weights", (0, 0))
    (directory / ".DS_Store").touch()
    assert (get_or_build_artifact("artifact", build), build.call_count) == (directory, 1)


def test_interrupted_build_is_restarted(build, tmp_path):
    (tmp_path / "artifact.part").mkdir()
    (tmp_path / "artifact.part/stale").touch()
    assert sorted(path.name for path in get_or_build_artifact("artifact", build).iterdir()) == [
        "checksums.json",
        "weights",
    ]


def test_concurrent_calls_build_once(build):
    barrier = threading.Barrier(4)

    def read(_):
        barrier.wait()
        return (get_or_build_artifact("artifact", build) / "weights").read_bytes()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, range(4))) == [CONTENT] * 4
    assert build.call_count == 1


def test_files_are_synced_before_the_rename(build, tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file), (tmp_path / "x").exists())))
    files = get_or_build_artifact("x", build).iterdir()
    assert {(status.st_ino, is_renamed) for status, is_renamed in synced} == {
        (path.stat().st_ino, False) for path in files
    }


def test_disk_full_error_names_the_path_and_leaves_no_temporary_files(build, tmp_path):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with (
        pytest.raises(OSError, match=r"No space.*talk\.srt"),
        write_atomically(tmp_path / "talk.srt") as temporary_path,
    ):
        raise_disk_full(temporary_path.write_text("half"))
    with pytest.raises(OSError, match=r"No space.*artifact"):
        get_or_build_artifact("artifact", raise_disk_full)
    assert {path.name for path in tmp_path.iterdir()} <= {"artifact.lock"}
