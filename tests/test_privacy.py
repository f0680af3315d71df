"""A prepared install sends no packets and leaves no files. Runs in a loopback-only network namespace."""

import os
import subprocess
import sys
from collections import Counter

import pytest

from fa_eg2._io.files import get_cache_directory
from tests.helpers import SAMPLE, SMOKE, build_command

SCRIPT = 'ip link set lo up && "$@" && cat /proc/net/snmp > "$0" && cat /proc/net/snmp6 > "$0"6; test -s "$0"'
DIRECTORY_VARIABLES = [
    "HOME",
    "TMPDIR",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "HF_HOME",
]


@pytest.fixture
def run_isolated(tmp_path, tmp_path_factory, sample_text):
    """A function that runs a command with no telemetry opt-out variables set.

    It returns the loopback packet count, the unroutable packet count, and the names of leftover files.
    """
    home, snmp_path = tmp_path_factory.mktemp("h"), tmp_path / "snmp"
    launcher = ["unshare", "--map-root-user", "--net", "sh", "-c", SCRIPT, snmp_path]
    if sys.platform != "linux" or subprocess.run(["env", *launcher, "true"], capture_output=True).returncode:
        pytest.skip("cannot make a network namespace")
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    environment |= dict.fromkeys(DIRECTORY_VARIABLES, str(home)) | {
        "FA_EG2_CACHE": str(get_cache_directory().resolve())
    }

    def run_command(*arguments):
        snmp_path.unlink()
        result = subprocess.run([*launcher, *arguments], env=environment, cwd=home, capture_output=True)
        assert result.returncode == 0, result.stderr.decode()
        names, values = (line.split()[1:] for line in snmp_path.read_text().splitlines()[:2])
        packets = Counter(dict(zip(names, map(int, values), strict=True)))
        for name, value in map(str.split, snmp_path.with_name("snmp6").read_text().splitlines()):
            packets[name.removeprefix("Ip6")] += int(value)
        return packets["OutRequests"], packets["OutNoRoutes"], [path.name for path in home.iterdir()]

    return run_command


def build_python_command(code):
    return sys.executable, "-c", code


def test_the_fixture_detects_a_packet_and_a_leftover_file(run_isolated):
    code = """
import socket
own = socket.socket(type=socket.SOCK_DGRAM)
own.bind(("127.0.0.1", 0))
own.sendto(b"x", own.getsockname())
open("stray", "w").close()
"""
    assert run_isolated(*build_python_command(code)) == (1, 0, ["stray"])


def test_commands_send_no_packets_and_leave_no_files(run_isolated, tmp_path):
    assert run_isolated(*build_command("download")) == (0, 0, [])
    assert run_isolated(*build_command("transcribe", SAMPLE, "--out", tmp_path / "texts")) == (0, 0, [])
    assert run_isolated(*build_command("eval", "--test-set", SMOKE, "--out", tmp_path / "scores")) == (
        0,
        0,
        [],
    )


def test_a_program_that_imported_the_libraries_first_sends_nothing(run_isolated):
    code = f"""
import huggingface_hub.constants, onnxruntime
import fa_eg2
assert fa_eg2.Recognizer.from_pretrained().transcribe({str(SAMPLE)!r}).text
"""
    assert run_isolated(*build_python_command(code))[:2] == (0, 0)


def test_a_local_ray_cluster_uses_only_loopback(run_isolated, tmp_path):
    pytest.importorskip("ray")
    _, unroutable_count, _ = run_isolated(
        *build_command("transcribe", SAMPLE, "--ray", "local", "--out", tmp_path / "out")
    )
    assert unroutable_count == 0
