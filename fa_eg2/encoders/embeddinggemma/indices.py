"""The gather indices that let the encoder's graphs batch blocks of several recordings.

A batch concatenates its blocks' frames. Each layer prepends all the blocks' left context, and gathers by
these indices, so that a frame attends only to its own recording.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fa_eg2.encoders.embeddinggemma.config import (
    ATTENTION_CONTEXT,
    CONVOLUTION_CONTEXT,
    HEAD_COUNT,
    KEY_SPAN,
    QUERY_GROUP_SIZE,
)

Arrays = dict[str, NDArray[Any]]
Indexes = NDArray[np.int64]


def build_gather_indices(positions: Sequence[int], lengths: Sequence[int]) -> Arrays:
    """The index inputs for blocks of `lengths` frames that start at `positions` in their recordings."""
    attention_rows = _locate_block_rows(lengths, ATTENTION_CONTEXT)
    convolution_rows = _locate_block_rows(lengths, CONVOLUTION_CONTEXT)
    block_of_frame = np.repeat(np.arange(len(lengths)), lengths)
    return {
        **_build_attention_indices(positions, attention_rows),
        "attention_carried": np.concatenate([rows[-ATTENTION_CONTEXT:] for rows in attention_rows]),
        "convolution_carried": np.concatenate([rows[-CONVOLUTION_CONTEXT:] for rows in convolution_rows]),
        "convolution_rows": np.concatenate(convolution_rows),
        "convolution_results": np.arange(sum(lengths)) + CONVOLUTION_CONTEXT * block_of_frame,
    }


def _locate_block_rows(lengths: Sequence[int], context: int) -> list[Indexes]:
    """Return, for each block, the batch indices of its `context` rows and then its frames."""
    starts = len(lengths) * context + np.cumsum([0, *lengths])
    return [
        np.concatenate([index * context + np.arange(context), np.arange(starts[index], starts[index + 1])])
        for index in range(len(lengths))
    ]


def _build_attention_indices(positions: Sequence[int], attention_rows: list[Indexes]) -> Arrays:
    """Return the rows of each attention group, and the position of each frame's result.

    Groups are aligned to the start of the recording, so that the summation order is the same for any block
    size. Int8 rounding would amplify any difference.
    """
    query_rows, key_rows, result_rows, masks = [], [], [], []
    slot_count = 0  # queries in the groups so far, padding included
    for position, rows in zip(positions, attention_rows, strict=True):
        frames, padding = len(rows) - ATTENTION_CONTEXT, position % QUERY_GROUP_SIZE
        starts = np.arange(-padding, frames, QUERY_GROUP_SIZE)[:, None]
        queries, keys = starts + np.arange(QUERY_GROUP_SIZE), starts + np.arange(KEY_SPAN) - ATTENTION_CONTEXT
        distance = queries[:, :, None] - keys[:, None, :]
        masks.append((distance >= 0) & (distance <= ATTENTION_CONTEXT) & (keys[:, None, :] >= -position))
        query_rows.append(
            rows[ATTENTION_CONTEXT:].take(queries, mode="clip") - len(attention_rows) * ATTENTION_CONTEXT
        )
        key_rows.append(rows.take(keys + ATTENTION_CONTEXT, mode="clip"))
        result_rows.append(slot_count + padding + np.arange(frames))
        slot_count += queries.size
    heads = np.arange(HEAD_COUNT)
    return {
        "query_rows": np.concatenate(query_rows) * HEAD_COUNT + heads[:, None, None],
        "key_rows": np.concatenate(key_rows) * HEAD_COUNT + heads[:, None, None],
        "result_rows": np.concatenate(result_rows)[:, None] + heads * slot_count,
        "mask": np.where(np.concatenate(masks), np.float32(0), np.float32(-1e9)),
    }
