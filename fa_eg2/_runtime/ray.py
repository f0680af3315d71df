"""Running tasks on a Ray cluster, with each result delivered exactly once and in order."""

import logging
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from fa_eg2.errors import FaEg2Error, InputError

Task = TypeVar("Task")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Cluster:
    """Workers only compute. The caller stores their results, so a failed worker leaves no partial output."""

    address: str  # `auto`, HOST:PORT, or `local` to start a cluster on this computer
    threads: int  # for each worker
    gpu: bool

    def map(self, make: Callable[[], Callable[[Task], Result]], tasks: Sequence[Task]) -> Iterator[Result]:
        """Yield each task's result in order. `make` runs once per worker, and returns the task function.

        A task's `FaEg2Error` is raised at that task's position. A cluster failure also raises `FaEg2Error`.
        """
        if tasks:
            with _connect_to_cluster(self.address) as ray:
                yield from self._map_tasks(ray, make, tasks)

    def _map_tasks(self, ray: Any, make: object, tasks: Sequence[object]) -> Iterator[Any]:
        required_resources = {"CPU": self.threads} | ({"GPU": 1} if self.gpu else {})
        worker_count = sum(
            min(int(node["Resources"].get(name, 0) // count) for name, count in required_resources.items())
            for node in ray.nodes()
            if node["Alive"]
        )
        if not worker_count:
            raise InputError(f"no node of the Ray cluster has the resources {required_resources}")
        rows = [{"index": index, "task": pickle.dumps(task)} for index, task in enumerate(tasks)]
        results = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
            _Worker,
            fn_constructor_args=(make, os.getcwd()),
            compute=ray.data.ActorPoolStrategy(
                min_size=1, max_size=worker_count, initial_size=min(worker_count, len(rows))
            ),
            num_cpus=self.threads,
            num_gpus=int(self.gpu),
        )
        buffered_results: dict[int, bytes] = {}  # out-of-order results, by task index
        next_index = 0
        try:
            for batch in results.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
                buffered_results |= {row["index"]: row["result"] for row in batch.to_pylist()}
                while next_index in buffered_results:
                    if isinstance(result := pickle.loads(buffered_results.pop(next_index)), FaEg2Error):
                        raise result
                    yield result
                    next_index += 1
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise FaEg2Error(f"the Ray cluster failed ({cause}); run again to resume") from None


class _Worker:
    def __init__(self, make: Callable[[], Callable[[Any], Any]], working_directory: str) -> None:
        os.chdir(working_directory)  # relative paths resolve as in the caller
        self._get_task_function = cache(make)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        try:
            result = self._get_task_function()(pickle.loads(row["task"]))
        except FaEg2Error as error:
            result = error
        return {"index": row["index"], "result": pickle.dumps(result)}


@contextmanager
def _connect_to_cluster(address: str) -> Iterator[Any]:
    if address == "local":  # despite its name, this keeps Ray to loopback on any system
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    from unittest.mock import patch

    import ray
    import ray.data

    try:
        # With no dashboard, Ray's API server only serves usage reports. Even with those off, it asks the
        # cloud providers' metadata hosts where it runs, and no setting stops that. So it is not started.
        with patch("ray._private.node.Node.start_api_server", create=True):
            ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    ray.data.DataContext.get_current().enable_progress_bars = False
    try:
        yield ray
    finally:
        ray.shutdown()
