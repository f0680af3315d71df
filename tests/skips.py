"""A pytest plugin with which `.ci/run` reruns skipped tests and rejects those that are skipped again."""

from pathlib import Path

import pytest

# CI can install everything else that a test needs.
ALLOWED_REASONS = ("GPU", "../shared")


def pytest_addoption(parser):
    parser.addoption("--skip-log", type=Path, help="append each skipped test's node id to this file at once")
    parser.addoption(
        "--strict-skips", action="store_true", help="fail on a skip, unless a GPU or ../shared is missing"
    )


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # xdist forwards its workers' reports to the controller
        config.pluginmanager.register(SkipTracker(config.option.skip_log, config.option.strict_skips))


class SkipTracker:
    def __init__(self, log_path, is_strict):
        self.log_path, self.is_strict = log_path, is_strict
        self.rejected_skips = {}

    def pytest_runtest_logreport(self, report):
        if not report.skipped or hasattr(report, "wasxfail"):
            return
        if self.log_path:
            with self.log_path.open("a", encoding="utf-8") as log_file:
                log_file.write(f"{report.nodeid}\n")
        *_, reason = report.longrepr
        if self.is_strict and not any(allowed in reason for allowed in ALLOWED_REASONS):
            self.rejected_skips[report.nodeid] = reason

    pytest_collectreport = pytest_runtest_logreport

    def pytest_sessionfinish(self, session, exitstatus):
        if self.rejected_skips:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif self.is_strict and exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK  # every module was skipped for an allowed reason

    def pytest_terminal_summary(self, terminalreporter):
        for node_id, reason in self.rejected_skips.items():
            terminalreporter.write_line(f"NOT RUN {node_id} - {reason}", red=True)
