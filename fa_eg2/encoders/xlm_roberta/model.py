"""The frozen text encoder: XLM-RoBERTa's lower layers, for rescoring and punctuation."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fa_eg2._hub.pinned import PinnedFile
from fa_eg2._hub.prepared import get_or_build_artifact
from fa_eg2._onnx.session import open_session
from fa_eg2._runtime.arrays import Floats
from fa_eg2.encoders.xlm_roberta.config import LAYER_COUNT
from fa_eg2.encoders.xlm_roberta.tokenizer import END_ID, START_ID, SubwordTokenizer
from fa_eg2.errors import ModelError

REPOSITORY = "FacebookAI/xlm-roberta-base"
REVISION = "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089"
CHECKPOINT = "model.safetensors"

_WEIGHTS = PinnedFile(
    REPOSITORY,
    REVISION,
    CHECKPOINT,
    sha256="62c8839ec27eedce2e2549a45e1b6e7ccd686f3d6387004454934cdce87d955d",
    tensors=(
        *(f"roberta.embeddings.{part}" for part in ("LayerNorm", "position_embeddings", "token_type")),
        *(f"roberta.encoder.layer.{layer}." for layer in range(LAYER_COUNT)),
    ),
)
_GRAPH_VERSION = 2  # increment if the graph's results or speed change; it is in the artifact name
_GRAPH_FILE = "text.onnx"
_MAX_POSITION = 511
_MAX_THREAD_COUNT = 4  # a pass has only tens of tokens
_MAX_BATCH_TOKENS = 128  # attention cost is quadratic in the batch length


class TextEncoder:
    """Any number of threads can share it.

    The first one made on a computer downloads and prepares the layers.

    Args:
        subwords_path: A model directory's file of subwords and their embeddings.
        thread_count: The maximum number of threads in one pass. The passes for a recording's last words
            follow the audio encoder's, so the other cores would be idle.
    """

    def __init__(self, subwords_path: Path, thread_count: int = 1) -> None:
        self._session = open_session(get_or_build_text_graph(), min(thread_count, _MAX_THREAD_COUNT))
        self.tokenizer = SubwordTokenizer(subwords_path)

    def encode(self, ids: list[int], positions: Sequence[int], attention_mask: NDArray[np.bool_]) -> Floats:
        """Each token's features, `[tokens, FEATURE_DIM]`.

        Args:
            ids: The tokens' pieces.
            positions: Each token's index in its own text, from 0.
            attention_mask: `[tokens, tokens]`, true where the row's token attends to the column's.
        """
        inputs = {
            "embeddings": self.tokenizer.get_embeddings(ids),
            "positions": np.minimum(positions, _MAX_POSITION, dtype=np.int64),
            "mask": np.where(attention_mask, np.float32(0), np.float32(-1e9)),
        }
        return np.asarray(self._session.run(None, inputs)[0])

    def compute_word_features(self, texts: Sequence[Sequence[str]]) -> list[Floats]:
        """For each list of words, `[words + 1, FEATURE_DIM]`.

        A word's row is the mean over its pieces, and the last row is that of the closing `</s>`.
        """
        tokenized = [[[START_ID], *map(self.tokenizer.tokenize_word, words), [END_ID]] for words in texts]
        features = []
        for batch in _batch_texts(tokenized):
            words = [*chain(*batch)]
            lengths = [sum(map(len, text)) for text in batch]
            text_indices = np.repeat(range(len(batch)), lengths)
            tokens = self.encode(
                [*chain(*words)], [*chain(*map(range, lengths))], text_indices == text_indices[:, None]
            )
            means = pool_subwords(tokens, words)
            features += [rows[1:] for rows in np.split(means, np.cumsum([len(text) for text in batch])[:-1])]
        return features


def pool_subwords(tokens: Floats, words: Sequence[Sequence[int]]) -> Floats:
    """The mean of each word's rows of `tokens`. `words` are lists of pieces, in the tokens' order."""
    sizes = np.array([len(word) for word in words])
    return np.asarray(np.add.reduceat(tokens, sizes.cumsum() - sizes) / sizes[:, None].astype(np.float32))


def _batch_texts(texts: list[list[list[int]]]) -> Iterator[list[list[list[int]]]]:
    batch: list[list[list[int]]] = []
    for text in texts:
        if batch and sum(map(len, chain(*batch, text))) > _MAX_BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(text)
    if batch:
        yield batch


def get_or_build_text_graph() -> Path:
    """The encoder's ONNX graph, downloaded and built on first use. Raises `ModelError` if that fails."""

    def build_graph(directory: Path) -> None:
        from safetensors import safe_open

        from fa_eg2.encoders.xlm_roberta.graph import build_text_encoder

        try:
            with _WEIGHTS.fetch_verified() as checkpoint, safe_open(checkpoint, "np") as tensors:
                build_text_encoder(tensors.get_tensor, directory / _GRAPH_FILE)
        except ModelError as error:
            raise ModelError(f"{error}. With --fast (fast=True) this text encoder is not needed") from error

    return get_or_build_artifact(f"text-encoder-{_GRAPH_VERSION}-{REVISION[:8]}", build_graph) / _GRAPH_FILE
