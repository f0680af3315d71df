"""Embedding the vocabulary with EmbeddingGemma 2's text model."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from fa_eg2._io.files import StrPath, compute_fingerprint, write_atomically
from fa_eg2._runtime.arrays import Floats
from fa_eg2._runtime.devices import select_dtype
from fa_eg2._runtime.progress import report_progress
from fa_eg2.encoders.embeddinggemma.download import CHECKPOINT, get_source_directory, locate_weights
from fa_eg2.encoders.embeddinggemma.gpu import load_torch_model
from fa_eg2.model.word_table import TABLE_FILE, WordTable, dequantize_rows, quantize_rows

PROMPT = "task: search result | query: "
_FILES = [CHECKPOINT, "config.json", "tokenizer.json", "tokenizer_config.json"]
_CPU = torch.device("cpu")
_BATCH_SIZE, _CHUNK_SIZE = 64, 2048
_ANCHOR_COUNT = 4000  # words of a base table that are embedded again to recover its whitening
_SHRINKAGE = 0.02  # as a fraction of the mean variance; bounds the gain of low-variance directions


def build_word_table(
    words: Sequence[str],
    output_directory: Path,
    cache_directory: Path,
    encoder_directory: StrPath | None = None,
    device: torch.device = _CPU,
    base_table: WordTable | None = None,
) -> None:
    """Write the quantised word table into `output_directory`.

    Args:
        cache_directory: Holds raw embeddings, so that no word is embedded twice.
        base_table: A table whose rows are reused. New words are mapped into its whitened space.
    """
    get_embeddings = partial(
        _get_or_embed_words,
        cache_directory / locate_weights(encoder_directory).fingerprint,
        encoder_directory,
        device,
    )
    rows = (
        _extend_table(base_table, words, get_embeddings)
        if base_table
        else quantize_rows(whiten_embeddings(get_embeddings(words)))
    )
    with write_atomically(output_directory / TABLE_FILE) as temporary_path:
        np.save(temporary_path, rows)


def _get_or_embed_words(
    cache_directory: Path, encoder_directory: StrPath | None, device: torch.device, words: Sequence[str]
) -> Floats:
    cached: dict[str, Floats] = {}
    for path in sorted(cache_directory.glob("[!.]*.npz")):
        with np.load(path) as chunk:
            cached.update(zip(chunk["words"].tolist(), chunk["rows"], strict=True))
    for chunk_words, rows in embed_words(
        [word for word in words if word not in cached], encoder_directory, device
    ):
        with write_atomically(cache_directory / f"{compute_fingerprint(chunk_words)}.npz") as temporary_path:
            np.savez(temporary_path, words=chunk_words, rows=rows)
        cached.update(zip(chunk_words, rows, strict=True))
    return np.stack([cached[word] for word in words])


def _extend_table(
    base_table: WordTable, words: Sequence[str], get_embeddings: Callable[[Sequence[str]], Floats]
) -> NDArray[np.uint8]:
    """Whitening is linear, so least squares on a sample of the base table's words recovers it."""
    rows = dict(zip(base_table.words, base_table.rows, strict=True))
    if new_words := [word for word in words if word not in rows]:
        anchors = base_table.words[:: max(len(base_table.words) // _ANCHOR_COUNT, 1)]
        raw = np.pad(get_embeddings([*anchors, *new_words]), [(0, 0), (0, 1)], constant_values=1).astype(
            np.float64
        )
        targets = dequantize_rows(np.stack([rows[word] for word in anchors]))
        mapped = raw[len(anchors) :] @ np.linalg.lstsq(raw[: len(anchors)], targets, rcond=1e-5)[0]
        rows.update(
            zip(new_words, quantize_rows(mapped / np.linalg.norm(mapped, axis=1, keepdims=True)), strict=True)
        )
    return np.stack([rows[word] for word in words])


def whiten_embeddings(rows: Floats) -> Floats:
    """Whiten and normalise the rows. Raw word embeddings are strongly anisotropic."""
    centred = rows - rows.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(rows))
    whitened = centred @ (axes / np.sqrt(variances + _SHRINKAGE * variances.mean())) @ axes.T
    return np.asarray(whitened / np.linalg.norm(whitened, axis=1, keepdims=True), np.float32)


def embed_words(
    words: Sequence[str], encoder_directory: StrPath | None = None, device: torch.device = _CPU
) -> Iterator[tuple[list[str], Floats]]:
    """Yield chunks of words with their mean-pooled unit embeddings, in order of token count."""
    if not words:
        return
    from transformers import AutoTokenizer

    directory = get_source_directory(encoder_directory, _FILES)
    token_ids = AutoTokenizer.from_pretrained(directory)([PROMPT + word for word in words])["input_ids"]
    model = load_torch_model(encoder_directory, select_dtype(device)).language_model.to(device)
    by_length = sorted(range(len(words)), key=lambda index: len(token_ids[index]))
    with report_progress("Embedding words", len(words)) as advance:
        for start in range(0, len(words), _CHUNK_SIZE):
            chunk, rows = by_length[start : start + _CHUNK_SIZE], []
            for _, same_length in groupby((token_ids[i] for i in chunk), len):
                for batch in torch.tensor(list(same_length), device=device).split(_BATCH_SIZE):
                    with torch.inference_mode():
                        rows.append(model(input_ids=batch).last_hidden_state.float().mean(dim=1))
                    advance(len(batch))
            yield [words[i] for i in chunk], torch.nn.functional.normalize(torch.cat(rows)).cpu().numpy()
