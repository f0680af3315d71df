"""Error rates of `Recognizer.transcribe_batch` and of stored peer transcripts, on held-out speech."""

import argparse
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from common import SHARED, TEST, print_table_header, print_table_row
from held_out import NOISE_SNR_DB, load_evaluation_set

from fa_eg2 import Recognizer, Transcript
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.evaluation.inputs.hypotheses import read_systems
from fa_eg2.evaluation.inputs.pairing import pair_transcripts
from fa_eg2.evaluation.inputs.references import References
from fa_eg2.evaluation.metrics.rules import DEFAULT_MEASURES
from fa_eg2.evaluation.metrics.scores import NormalisedTexts, compute_scores, count_errors
from fa_eg2.evaluation.metrics.statistics import compute_bootstrap_interval
from fa_eg2.training.export.confidence_fit import compute_error_recall, label_correct_words

# Each mode's row label and `from_pretrained` arguments.
MODES = {
    "default": ("default", {}),
    "fast": ("`--fast`", {"fast": True}),
    "accurate": ("`--accurate`", {"accurate": True}),
    "fused": ("`--decoder fused`", {"decoder": "fused"}),
    "words": ("`--decoder words`", {"decoder": "words"}),
    "no-lm": ("`--no-lm`", {"use_lm": False}),
    "words-no-lm": ("`--decoder words --no-lm`", {"decoder": "words", "use_lm": False}),
}
SET_LABELS = {
    "dev": "Dev",
    "test": "Test",
    "test-noise": f"Test in {NOISE_SNR_DB} dB noise",
    "test-8khz": "Test at 8 kHz",
    "dialogues": "Dialogues",
    "prose": "Prose",
}
CONFIDENCE_BIN_EDGES = (0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.97, 1)


def transcribe_sets(mode: str, set_names: Sequence[str]) -> dict[str, list[Transcript]]:
    """Transcribe each set in one batch, so that its result does not depend on the other sets."""
    recognizer = Recognizer.from_pretrained(**MODES[mode][1])
    return {
        name: recognizer.transcribe_batch(load_evaluation_set(name).clips, SAMPLE_RATE) for name in set_names
    }


def list_columns(set_name: str) -> list[str]:
    metrics = ("WER", "strict WER", "CER") if set_name == "test" else ("WER",)
    return [f"{SET_LABELS[set_name]}: {metric}" for metric in metrics]


def format_error_rates(set_name: str, hypotheses: list[str]) -> list[str]:
    """Return a cell for each of `list_columns(set_name)`. Those of `test` have 95% bootstrap intervals."""
    references = load_evaluation_set(set_name).references
    if set_name != "test":
        return [f"{compute_scores(references, hypotheses).wer:.1f}"]
    results = (
        count_errors(measure, NormalisedTexts(references), NormalisedTexts(hypotheses))
        for measure in DEFAULT_MEASURES
    )
    return [
        "{:.1f} ({:.1f}–{:.1f})".format(
            result.rate, *compute_bootstrap_interval(result.errors, result.lengths)
        )
        for result in results
    ]


def print_peer_rows(set_names: Sequence[str]) -> None:
    """Print the error rates of the stored peer transcripts, which exist for `test` only."""
    for path in sorted((SHARED / "peers").glob("*.tsv")):
        hypotheses = [
            text or "" for text in pair_transcripts(References.read(TEST), *read_systems([path])).texts
        ]
        cells = (format_error_rates(name, hypotheses) if name == "test" else [""] for name in set_names)
        print_table_row(path.stem, *(cell for set_cells in cells for cell in set_cells))


def format_confidence_column(references: Sequence[str], transcripts: Sequence[Transcript]) -> list[str]:
    """Return the word accuracy in each confidence bin, and the error recall of the lowest 20%."""
    hypotheses = [[word.text for word in transcript.words] for transcript in transcripts]
    is_correct = np.concatenate([*map(label_correct_words, references, hypotheses)])
    confidences = [word.confidence for transcript in transcripts for word in transcript.words]
    bin_indexes = np.digitize(confidences, CONFIDENCE_BIN_EDGES[1:-1])
    bins = (is_correct[bin_indexes == index] for index in range(len(CONFIDENCE_BIN_EDGES) - 1))
    cells = [f"{labels.mean():.0%} of {len(labels)}" if len(labels) else "" for labels in bins]
    return [*cells, f"{compute_error_recall(confidences, is_correct):.0f}%"]


def print_confidence_table(mode: str, transcripts: Mapping[str, Sequence[Transcript]]) -> None:
    print_table_header(
        f"Correct words, by confidence: {MODES[mode][0]}", *(SET_LABELS[name] for name in transcripts)
    )
    labels = [f"{low} to {high}" for low, high in pairwise(CONFIDENCE_BIN_EDGES)]
    columns = (
        format_confidence_column(load_evaluation_set(name).references, transcripts[name])
        for name in transcripts
    )
    for cells in zip([*labels, "errors in the least confident 20% of words"], *columns, strict=True):
        print_table_row(*cells)


def parse_names(choices: Collection[str], value: str) -> list[str]:
    names = list(dict.fromkeys(value.split(",")))
    if unknown := [name for name in names if name not in choices]:
        raise argparse.ArgumentTypeError(f"unknown name {unknown[0]!r}; choose from {', '.join(choices)}")
    return names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, choices in (("--modes", MODES), ("--sets", SET_LABELS)):
        parser.add_argument(
            flag, type=partial(parse_names, choices), default=",".join(choices), help="default: %(default)s"
        )
    parser.add_argument("--confidence", action="store_true", help="add a calibration table for each mode")
    arguments = parser.parse_args()

    print_table_header("Mode", *(column for name in arguments.sets for column in list_columns(name)))
    transcripts_by_mode = {}
    for mode in arguments.modes:
        transcripts_by_mode[mode] = transcribe_sets(mode, arguments.sets)
        cells = []
        for name, transcripts in transcripts_by_mode[mode].items():
            cells += format_error_rates(name, [transcript.text for transcript in transcripts])
        print_table_row(MODES[mode][0], *cells)
    if "test" in arguments.sets:
        print_peer_rows(arguments.sets)
    if arguments.confidence:
        for mode, transcripts in transcripts_by_mode.items():
            print_confidence_table(mode, transcripts)


if __name__ == "__main__":
    main()
