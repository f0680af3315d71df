"""The int8 encoder on ONNX Runtime.

Its layers are split into pipeline stages. One thread runs a batch through all of them, and the next batch
follows one stage behind on another thread, so a single recording uses several cores. Every batch reads all
the weights regardless of its length, so short blocks of different recordings are batched.
"""

import threading
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fa_eg2._onnx.session import open_session
from fa_eg2._runtime.arrays import Floats
from fa_eg2._runtime.threads import count_usable_cores, submit_background_task
from fa_eg2.encoders.base import Encoder, EncoderSpec, EncoderStream, FeatureFuture, HiddenStateCallback
from fa_eg2.encoders.embeddinggemma.config import ATTENTION_CONTEXT, CONVOLUTION_CONTEXT, MEL_CONTEXT, WIDTH
from fa_eg2.encoders.embeddinggemma.download import get_or_build_graphs
from fa_eg2.encoders.embeddinggemma.indices import Arrays, build_gather_indices
from fa_eg2.encoders.embeddinggemma.mel import (
    HOP,
    MEL_BINS,
    MELS_PER_FRAME,
    SAMPLES_PER_FRAME,
    compute_log_mel,
)
from fa_eg2.encoders.embeddinggemma.stream import MelBlockStream

StreamingState = list[Future[Arrays]]  # each stage's left context for the next block

_SUBSAMPLING_ROWS = 16 * MELS_PER_FRAME  # keeps the large feature maps in one core's cache
_MIN_BLOCK_FRAMES = 32  # a smaller block is bound by memory bandwidth


@dataclass(frozen=True)
class _Block:
    """The next frames of one recording."""

    recording: object
    mel: Floats  # preceded by `MEL_CONTEXT` rows
    position: int
    frames: int
    input_state: StreamingState | None  # from the recording's previous block
    output_state: StreamingState
    on_hidden_states: HiddenStateCallback | None
    features: Future[Floats]


class CpuEncoder(Encoder):
    block_frames = 256
    chunk_seconds = 9.6

    def __init__(self, spec: EncoderSpec, threads: int | None = None) -> None:
        self.spec = spec
        self._threads = threads or count_usable_cores()
        self.max_pending_chunks = self._threads + 1
        self.prefetch_count = 4 * self._threads
        self._queue: deque[_Block] = deque()
        self._lock = threading.Lock()
        self._last_future: Future[Floats] | None = None
        subsampling_graph, *stages = get_or_build_graphs(spec.local_directory, spec.pruning_mask)
        self._stages = [submit_background_task(self._threads, partial(_Stage, graph)) for graph in stages]
        self._subsampling = open_session(subsampling_graph)

    def _count_blocks(self, frames: int) -> int:
        """An idle encoder splits even a short clip, so that it uses every thread."""
        is_idle = self._last_future is None or self._last_future.done()
        return max(-(-frames // self.block_frames), min(self._threads, frames // _MIN_BLOCK_FRAMES) * is_idle)

    def wait_until_loaded(self) -> None:
        for stage in self._stages:
            stage.result()

    def create_stream(self, on_hidden_states: HiddenStateCallback | None = None) -> EncoderStream:
        input_state: StreamingState | None = None
        mel, position = np.zeros((MEL_CONTEXT, MEL_BINS), np.float32), 0

        recording = object()

        def encode_block(rows: Floats) -> FeatureFuture:
            nonlocal input_state, mel, position
            mel, frames = np.concatenate([mel[-MEL_CONTEXT:], rows]), len(rows) // MELS_PER_FRAME
            output_state: StreamingState = [Future() for _ in self._stages]
            block = _Block(
                recording, mel, position, frames, input_state, output_state, on_hidden_states, Future()
            )
            input_state, position, self._last_future = output_state, position + frames, block.features
            self._queue.append(block)
            submit_background_task(self._threads, self._run_next_batch)
            return block.features.result

        return MelBlockStream(encode_block, self._count_blocks)

    def compute_hidden_states(self, samples: Floats) -> Floats:
        """The `[frames, WIDTH]` hidden states that `on_hidden_states` would get. No later layer runs."""
        frames = len(samples) // SAMPLES_PER_FRAME
        mel = compute_log_mel(np.pad(samples[: frames * SAMPLES_PER_FRAME], (HOP, 0)))
        x = self._subsample(np.pad(mel, [(MEL_CONTEXT, 0), (0, 0)]))
        return self._stages[0].result().run({"x": x, **build_gather_indices([0], [frames])}, [None])[0]

    def _run_next_batch(self) -> None:
        """Run as many queued blocks as fit in a batch, at most one for each recording.

        Batches start in queue order, so any batch that this one waits for is already running.
        """
        blocks: list[_Block] = []
        with self._lock:
            while self._queue and (not blocks or self._fits_batch(self._queue[0], blocks)):
                blocks.append(self._queue.popleft())
        try:
            if blocks:
                self._run_batch(blocks)
        except BaseException as error:
            futures: list[Future[Any]] = [future for block in blocks for future in block.output_state]
            for future in [*futures, *(block.features for block in blocks)]:
                if not future.done():
                    future.set_exception(error)

    def _fits_batch(self, block: _Block, others: list[_Block]) -> bool:
        is_distinct = all(other.recording is not block.recording for other in others)
        return is_distinct and block.frames + sum(other.frames for other in others) <= self.block_frames

    def _run_batch(self, blocks: list[_Block]) -> None:
        lengths = [block.frames for block in blocks]
        indexes = build_gather_indices([block.position for block in blocks], lengths)
        boundaries = np.cumsum(lengths[:-1], dtype=int)
        x = _concatenate([self._subsample(block.mel) for block in blocks])
        for index, stage in enumerate(self._stages):
            states = [block.input_state[index].result() if block.input_state else None for block in blocks]
            x, next_states = stage.result().run({"x": x, **indexes}, states)
            for block, output, rows in zip(blocks, np.split(x, boundaries), next_states, strict=True):
                if (
                    block.on_hidden_states and index == 0
                ):  # before the state is set, so the calls are in order
                    block.on_hidden_states(output)
                block.output_state[index].set_result(rows)
        for block, output in zip(blocks, np.split(x, boundaries), strict=True):
            block.features.set_result(output)

    def _subsample(self, mel: Floats) -> Floats:
        pieces = (
            mel[index : index + MEL_CONTEXT + _SUBSAMPLING_ROWS]
            for index in range(0, len(mel) - MEL_CONTEXT, _SUBSAMPLING_ROWS)
        )
        return np.concatenate([self._subsampling.run(None, {"mel": piece})[0] for piece in pieces])


class _Stage:
    def __init__(self, graph: Path) -> None:
        self._session = open_session(graph)
        rows = {"attention": ATTENTION_CONTEXT, "convolution": CONVOLUTION_CONTEXT}
        self._initial_state = {
            node.name: np.zeros((rows[node.name.split(".")[1]], WIDTH), np.float32)
            for node in self._session.get_inputs()
            if node.name.startswith("past.")
        }
        self._outputs = ["y", *(name.replace("past.", "next.") for name in self._initial_state)]

    def run(self, inputs: Arrays, states: list[Arrays | None]) -> tuple[Floats, list[Arrays]]:
        """Return the stage's output and each block's next state. A first block's state is None."""
        names = list(self._initial_state)
        past = {
            name: _concatenate([(state or self._initial_state)[name] for state in states]) for name in names
        }
        y, *next_states = self._session.run(self._outputs, inputs | past)
        by_block = zip(*(rows.reshape(len(states), -1, WIDTH) for rows in next_states), strict=True)
        return y, [dict(zip(names, rows, strict=True)) for rows in by_block]


def _concatenate(parts: list[Floats]) -> Floats:
    """Avoid copying a single part: a copy releases the GIL, which the search may then hold."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
