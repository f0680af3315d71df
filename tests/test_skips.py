"""The two test passes of `.ci/run`, on a small suite."""

import os
import subprocess
import sys

import pytest

from tests.helpers import ROOT


@pytest.fixture
def run_pytest(tmp_path):
    def run(*arguments):
        environment = os.environ | {
            "PYTHONPATH": str(ROOT),
            "PYTEST_ADDOPTS": "",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        command = [sys.executable, "-m", "pytest", "-p", "tests.extras", "-p", "tests.skips", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


def test_skipped_tests_are_logged_and_only_allowed_reasons_pass_twice(run_pytest, tmp_path):
    (tmp_path / "test_extra.py").write_text("raise ModuleNotFoundError(name='torch')")
    (tmp_path / "test_cases.py").write_text(
        """
import pytest

def test_passes(): pass

@pytest.mark.parametrize("reason", ["needs a GPU", "needs ../shared", "needs Chromium"])
def test_skips(reason): pytest.skip(reason)
"""
    )
    assert run_pytest("--skip-log=skipped").returncode == 0
    result = run_pytest("--strict-skips", "@skipped")
    assert result.returncode == 1
    assert "4 skipped" in result.stdout and "passed" not in result.stdout
    assert [line for line in result.stdout.splitlines() if line.startswith("NOT RUN")] == [
        "NOT RUN test_extra.py - Skipped: needs torch, from the `dev` extra",
        "NOT RUN test_cases.py::test_skips[needs Chromium] - Skipped: needs Chromium",
    ]
    assert run_pytest("--strict-skips", "test_cases.py", "-k", "not Chromium").returncode == 0


def test_a_missing_required_module_is_an_error(run_pytest, tmp_path):
    (tmp_path / "test_broken.py").write_text("import fa_eg2_missing_module")
    assert run_pytest().returncode == pytest.ExitCode.INTERRUPTED
