"""Allocator tuning that keeps a busy server's memory use near that of one transcription."""

import ctypes
import platform

_M_ARENA_MAX = -8  # from glibc's malloc.h


def limit_malloc_arenas() -> None:
    """Make all threads allocate from one malloc arena. Call it before starting any thread.

    By default glibc gives each thread an arena, and memory freed in one cannot be reused by another. A
    request's steps run on different threads, so every arena would grow to a step's peak usage.
    """
    if platform.system() == "Linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)
