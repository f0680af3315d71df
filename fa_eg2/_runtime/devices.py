"""Selecting a torch device and its fastest dtype, and translating out-of-memory errors."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from fa_eg2.errors import InputError, ModelError

# Only torch's own allocator raises `OutOfMemoryError`. The driver and cuBLAS use these messages.
_OUT_OF_MEMORY_MESSAGES = ("CUDA error: out of memory", "CUBLAS_STATUS_ALLOC_FAILED")


class GpuMemoryError(ModelError):
    """A GPU has too little free memory."""


def resolve_device(name: str) -> torch.device:
    """Parse `cpu`, `cuda` or `cuda:N`. Raises `InputError` if the device is not available."""
    device_type, _, device_index = name.partition(":")
    if name != "cpu" and (device_type != "cuda" or not (device_index or "0").isdecimal()):
        raise InputError(f"no device {name!r}; choose cpu, cuda or cuda:N")
    if device_type == "cuda" and int(device_index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"torch {torch.__version__} finds no GPU `{name}`; it needs a CUDA build and a driver"
        )
    return torch.device(name)


@contextmanager
def translate_memory_errors(device: torch.device, remedy: str = "free some") -> Iterator[None]:
    """A context that raises `GpuMemoryError` if the device runs out of memory."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError) or any(
            message in str(error) for message in _OUT_OF_MEMORY_MESSAGES
        ):
            # A caller may keep the error, so its traceback is unlinked: the frames there hold tensors.
            # Clearing them is not enough, since torch runs a module that has hooks in a closure.
            traceback = error.__traceback__
            while traceback:
                traceback.tb_next, traceback = None, traceback.tb_next
            raise GpuMemoryError(f"{device} is out of memory; {remedy}, or use the CPU") from None
        raise


def select_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 if `device` multiplies it natively, and otherwise float32: emulation is slow."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
    return torch.bfloat16 if is_native else torch.float32


def create_autocast(device: torch.device, precision: str) -> torch.autocast:
    """A context that computes in bfloat16 if `precision` is `auto` and `device` supports it natively."""
    is_enabled = precision == "auto" and select_dtype(device) == torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16, enabled=is_enabled)
