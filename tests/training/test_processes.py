import os
import subprocess
import sys

import psutil
import pytest

from fa_eg2._runtime import processes
from fa_eg2._runtime.processes import map_in_processes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

BLOCKED_PROGRAM = """
import os, time
from fa_eg2._runtime import processes
processes.count_usable_cores = lambda: 2
list(processes.map_in_processes(lambda _: (os.write(1, b"%d\\n" % os.getpid()), time.sleep(600)), range(24)))
"""


def test_results_keep_their_order_and_errors_reach_the_caller(monkeypatch):
    monkeypatch.setattr(processes, "count_usable_cores", lambda: 2)
    squares, process_ids = zip(*map_in_processes(lambda n: (n * n, os.getpid()), range(30)), strict=True)
    assert list(squares) == [n * n for n in range(30)]
    assert os.getpid() not in process_ids
    with pytest.raises(ZeroDivisionError):
        list(map_in_processes(lambda n: 1 / n, range(30)))


def test_workers_exit_when_their_parent_is_killed():
    with subprocess.Popen([sys.executable, "-c", BLOCKED_PROGRAM], stdout=subprocess.PIPE) as parent:
        workers = [psutil.Process(int(parent.stdout.readline())) for _ in range(2)]
        parent.kill()
        assert parent.communicate(timeout=60)[0] == b""  # the pipe closes only when every worker has exited
    assert parent.pid not in {worker.pid for worker in workers}
