"""Opening ONNX Runtime sessions."""

from pathlib import Path
from typing import TypeAlias

import onnxruntime

from fa_eg2.errors import ModelError

Session: TypeAlias = onnxruntime.InferenceSession

onnxruntime.disable_telemetry_events()  # for a program that imported it before fa_eg2

_DISABLED_OPTIMIZERS = [
    "QuickGeluFusion",  # the fused SiLU is slower than Sigmoid and Mul
    "GemmTransposeFusion",  # crashes on the reader's graphs before ONNX Runtime 1.30
]


def open_session(graph: Path, thread_count: int = 1, *, content: bytes | None = None) -> Session:
    """Open a CPU session that runs on the calling thread. Raises `ModelError` if `graph` does not load.

    Running blocks concurrently is faster than intra-op parallelism within one block. Each session has its
    own memory arena: sharing one would save 100 MB, and cost 7% more time.

    Args:
        content: A serialized graph to load in place of the file's. It uses the file's external weights.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # other sessions need the cores
    options.log_severity_level = 4
    # Memory patterns are cached per input shape, and every clip has a different shape.
    options.enable_mem_pattern = False
    options.enable_mem_reuse = False  # the arena then reuses the last buffer, which is still in the CPU cache
    options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    if content:
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(graph.parent)
        )
    try:
        return Session(
            content or graph, options, ["CPUExecutionProvider"], disabled_optimizers=_DISABLED_OPTIMIZERS
        )
    except Exception as error:  # ONNX Runtime's errors share no narrower base class
        raise ModelError(f"ONNX Runtime cannot load {graph}: {' '.join(str(error).split())}") from None
