"""The word head: the table's top words by cosine similarity to each output vector."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fa_eg2._hub.prepared import get_or_build_artifact
from fa_eg2._onnx.session import open_session
from fa_eg2._runtime.arrays import Floats
from fa_eg2.model.acoustic.posteriors import WordPosterior
from fa_eg2.model.directory import ModelDirectory
from fa_eg2.model.word_table import EMBEDDING_SIZE, QUANTIZATION_SCALE, TABLE_FILE, ZERO_POINT, WordTable

_TOP_WORDS = 12
_QUERY_BATCH_SIZE = 64  # each query has a logit for every word
_MAX_QUANTIZED_VALUE = 63  # seven bits: with eight, AVX2's pairwise products could overflow
_GRAPH_FILE = "nearest.onnx"


class WordHead:
    """The table is a graph constant, which multiplies several times faster than a graph input."""

    def __init__(self, directory: ModelDirectory) -> None:
        self._words = directory.table.words
        (table_checksum,) = (
            value for name, value in directory.checksums.items() if name.endswith(TABLE_FILE)
        )
        artifact = get_or_build_artifact(
            f"table-1-{table_checksum:08x}",
            lambda output_directory: _build_graph(directory.table, output_directory),
        )
        self._session = open_session(artifact / _GRAPH_FILE)

    def compute_word_posteriors(
        self, directions: Floats, blank: Floats, frames: list[int]
    ) -> Iterator[WordPosterior]:
        scales = np.abs(directions).max(axis=1, keepdims=True) / _MAX_QUANTIZED_VALUE
        queries = (np.rint(directions / scales) + _MAX_QUANTIZED_VALUE).astype(np.uint8)
        for batch in (
            slice(start, start + _QUERY_BATCH_SIZE) for start in range(0, len(frames), _QUERY_BATCH_SIZE)
        ):
            inputs = {"queries": queries[batch], "steps": scales[batch], "blank": blank[batch, None]}
            results = (result.tolist() for result in self._session.run(None, inputs))
            for frame, logit, classes, probabilities, (blank_probability,) in zip(
                frames[batch], blank[batch].tolist(), *results, strict=True
            ):
                words: dict[str, float] = {}  # two imported classes can be one word
                for class_id, value in zip(classes, probabilities, strict=True):
                    words[self._words[class_id]] = words.get(self._words[class_id], 0) + value
                yield WordPosterior(frame, blank_probability, words, logit)


def _build_graph(table: WordTable, output_directory: Path) -> None:
    from fa_eg2._onnx.graph import Graph

    word_count = len(table.words)
    with (output_directory / "table.weights").open("wb") as weights:
        graph = Graph(weights, "table.weights")
        queries = graph.input("queries", np.uint8, ["count", EMBEDDING_SIZE])
        scales, blank = (graph.input(name, np.float32, ["count", 1]) for name in ("steps", "blank"))
        columns = (table.rows.T - np.uint8(ZERO_POINT)).view(np.int8)
        cosines = graph.op(
            "ms.MatMulIntegerToFloat",
            queries,
            columns,
            QUANTIZATION_SCALE,
            1.0,
            np.uint8(_MAX_QUANTIZED_VALUE),
        )
        logits = graph.op("Concat", graph.op("Mul", cosines, scales), blank, axis=1)
        words, blank = graph.ops("Split", 2, graph.op("Softmax", logits), [word_count, 1], axis=1)
        probabilities, classes = graph.ops("TopK", 2, words, [min(_TOP_WORDS, word_count)])
    graph.output("classes", classes, np.int64)
    graph.output("probabilities", probabilities)
    graph.output("blank_probability", blank)
    (output_directory / _GRAPH_FILE).write_bytes(graph.serialize())
