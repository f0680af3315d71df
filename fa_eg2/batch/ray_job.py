"""A job whose recordings are transcribed on a Ray cluster."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from tqdm import tqdm

from fa_eg2._runtime.ray import Cluster
from fa_eg2.batch.job import TranscriptionJob
from fa_eg2.batch.tasks import TranscriptionTask
from fa_eg2.pipeline.options import TranscriptionOptions
from fa_eg2.recognizer import Recognizer
from fa_eg2.results import Transcript

_MAX_BATCH_BYTES, _MAX_BATCH_FILES = 1 << 20, 32  # small files go to a worker together


class RayJob(TranscriptionJob):
    """Transcribes on Ray workers. Logging, counting and writing stay in the driver process."""

    def __init__(
        self,
        load_recognizer: Callable[[], Recognizer],
        options: TranscriptionOptions,
        cluster: Cluster,
        *,
        doubt_advice: str = "",
    ) -> None:
        super().__init__(load_recognizer, options, doubt_advice=doubt_advice)
        self._cluster = cluster

    def transcribe(self, tasks: Sequence[TranscriptionTask]) -> Iterator[Transcript]:
        batches = self._cluster.map(
            partial(_create_worker, self._load_recognizer, self.options), _batch_tasks(tasks)
        )
        transcripts = (transcript for batch in batches for transcript in batch)
        yield from tqdm(transcripts, total=len(tasks), unit="file", disable=None, leave=False)


def _batch_tasks(tasks: Sequence[TranscriptionTask]) -> list[list[TranscriptionTask]]:
    batches: list[list[TranscriptionTask]] = []
    batch_bytes = _MAX_BATCH_BYTES
    for task in tasks:
        if batch_bytes >= _MAX_BATCH_BYTES or len(batches[-1]) == _MAX_BATCH_FILES:
            batches.append([])
            batch_bytes = 0
        batches[-1].append(task)
        if task.clip and task.is_file and not task.clip.is_excerpt:
            batch_bytes += task.clip.path.stat().st_size
    return batches


def _create_worker(
    load_recognizer: Callable[[], Recognizer], options: TranscriptionOptions
) -> Callable[[list[TranscriptionTask]], list[Transcript]]:
    job = TranscriptionJob(cache(load_recognizer), options)
    return lambda tasks: list(job.transcribe(tasks))
