"""Writer for KenLM's probing binary format, which loads without parsing.

KenLM's wheels read this format but cannot write it. The input must be one of our own ARPA files, which list
the context and suffix of every n-gram.
"""

import struct
from array import array
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fa_eg2._io.text_files import read_lines
from fa_eg2.text.normalize import UNKNOWN

_MAGIC = b"mmap lm http://kheafield.com/code format version 5\n"
_BUCKETS_PER_ENTRY = 1.5
_MASK = 2**64 - 1

_Array = NDArray[Any]


def write_probing(arpa: Path, output_path: Path) -> list[str]:
    """Convert an ARPA file, which may be compressed, and return its words."""
    ids = {UNKNOWN: 0}
    orders = list(_read_orders(arpa, ids))
    counts = [len(rows) for rows, _ in orders]
    # The header holds sentinel values for the byte order, then the table's parameters and the n-gram counts.
    header = struct.pack("=56s3f3IQ", _MAGIC, 0, 1, -0.5, 1, 2**32 - 1, 0, 1)
    header += struct.pack(f"=B3xfI?3xI{len(counts)}Q4x", len(counts), _BUCKETS_PER_ENTRY, 0, True, 0, *counts)
    hashes = np.array([_compute_murmur_hash(word.encode()) for word in ids], np.uint64)
    with output_path.open("wb") as file:
        file.write(header + struct.pack("=2I", 0, len(ids)))
        file.write(_build_hash_table(hashes[1:], np.arange(1, len(ids), dtype=np.uint32)[:, None], len(ids)))
        for n, (rows, scores) in enumerate(orders, 1):
            keys, higher_order = _hash_ngrams(rows), orders[n][0] if n < len(orders) else None
            if higher_order is None:
                file.write(_build_hash_table(keys, -np.abs(scores[:, :1]), len(keys)))
                break
            # KenLM keeps two flags in sign bits: the probability's says whether a longer n-gram ends
            # with this one, and a zero back-off's says whether one starts with it.
            scores[:, 0] = np.abs(scores[:, 0]) * np.where(
                np.isin(keys, _hash_ngrams(higher_order[:, 1:])), 1, -1
            )
            has_no_backoff = scores[:, 1] == 0
            scores[has_no_backoff, 1] = np.where(
                np.isin(keys[has_no_backoff], _hash_ngrams(higher_order[:, :-1])), 0.0, -0.0
            )
            if n == 1:
                file.write(np.pad(scores[keys.argsort()], [(0, 1), (0, 0)]).tobytes())
            else:
                file.write(_build_hash_table(keys, scores, len(keys)))
        file.write("\0".join([*ids, ""]).encode())
    return list(ids)


def _read_orders(arpa: Path, ids: dict[str, int]) -> Iterator[tuple[_Array, _Array]]:
    """Yield, for each order, the n-grams' word ids and their log probabilities and back-off weights."""
    lines, n = read_lines(arpa), 0
    for line in lines:
        if line.endswith("-grams:"):
            n, rows, scores = n + 1, array("I"), array("f")
            for score, *fields in takewhile(bool, map(str.split, lines)):
                rows.extend([ids.setdefault(word, len(ids)) for word in fields[:n]])
                scores.extend([float(score), float(fields[n]) if len(fields) > n else 0])
            yield np.array(rows, np.uint64).reshape(-1, n), np.array(scores, np.float32).reshape(-1, 2)


def _hash_ngrams(rows: _Array) -> _Array:
    """KenLM's hash of each n-gram, from its word ids, last word first."""
    keys = rows[:, -1]
    for word_ids in rows.T[-2::-1]:
        keys = keys * np.uint64(8978948897894561157) ^ (word_ids + 1) * np.uint64(17894857484156487943)
    return keys


def _build_hash_table(keys: _Array, values: _Array, entry_count: int) -> bytes:
    """A hash table with linear probing: an entry is in the first free bucket from `key % size` onwards."""
    size = max(entry_count + 1, int(np.float32(_BUCKETS_PER_ENTRY) * np.float32(entry_count)))
    table = np.zeros(size, [("key", np.uint64), ("value", values.dtype, values.shape[1:])])
    home_buckets = (keys % size).astype(np.int64)
    order, steps = home_buckets.argsort(kind="stable"), np.arange(len(keys))
    buckets = np.maximum.accumulate(home_buckets[order] - steps) + steps
    is_overflow = buckets >= size
    buckets[is_overflow] = np.setdiff1d(np.arange(size), buckets[~is_overflow], assume_unique=True)[
        : is_overflow.sum()
    ]
    table["key"][buckets], table["value"][buckets] = keys[order], values[order]
    return table.tobytes()


def _compute_murmur_hash(data: bytes) -> int:
    """MurmurHash64A with a seed of 0."""
    factor, block_count = 0xC6A4A7935BD1E995, len(data) // 8
    value = len(data) * factor & _MASK
    for block in struct.unpack_from(f"<{block_count}Q", data):
        block = block * factor & _MASK
        value = (value ^ (block ^ block >> 47) * factor) * factor & _MASK
    if tail := data[8 * block_count :]:
        value = (value ^ int.from_bytes(tail, "little")) * factor & _MASK
    value = (value ^ value >> 47) * factor & _MASK
    return value ^ value >> 47
