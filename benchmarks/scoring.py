"""The speed of `score` and `combine`, and the WER gain from system combination.

usage: scoring.py [long] [speed] [gains]

`long` times one long transcript, `speed` many short ones, and `gains` combines real systems. With no
argument, all three run.
"""

import contextlib
import io
import random
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import jiwer
from common import DEV, SHARED, TEST, print_table_header, print_table_row

from fa_eg2._io.text_files import read_lines
from fa_eg2.cli import main as fa_eg2
from fa_eg2.evaluation.combining.ablation import run_ablation
from fa_eg2.evaluation.combining.ensemble import SystemEnsemble
from fa_eg2.evaluation.combining.mbr import combine_mbr
from fa_eg2.evaluation.combining.rover import combine_rover
from fa_eg2.evaluation.combining.weights import compute_wer_weights
from fa_eg2.evaluation.inputs.hypotheses import read_systems
from fa_eg2.evaluation.inputs.pairing import pair_transcripts
from fa_eg2.evaluation.inputs.references import References
from fa_eg2.evaluation.metrics.rules import CER, RULES, WER
from fa_eg2.evaluation.metrics.scores import NormalisedTexts, count_errors
from fa_eg2.evaluation.report.tables import format_interval, format_p_value

WORD_COUNTS = (3_000, 30_000, 60_000)
DECODERS = ("fused", "letters", "words")
TURBO, SMALL = "whisper-large-v3-turbo", "whisper-small"
COMBINATIONS = [
    DECODERS,
    ("fused", TURBO, "words"),
    ("fused", TURBO, SMALL),
    ("fused", "letters", TURBO, "words", SMALL),
]


def simulate_errors(text: str, words: Sequence[str], rng: random.Random) -> str:
    """Corrupt about 25% of the words, and replace half of the ZWNJs with spaces."""
    hypothesis = []
    for word in text.split():
        draw = rng.random()
        hypothesis += [] if draw < 0.05 else [rng.choice(words) if draw < 0.22 else word]
        hypothesis += [rng.choice(words)] * (draw > 0.97)
    return " ".join(word.replace("\u200c", rng.choice(" \u200c")) for word in hypothesis)


def write_set(directory: Path, references: list[str], system_count: int) -> tuple[list[Path], list[str]]:
    """Write a test set and each system's hypotheses. Return their paths and the last system's texts."""
    rng, words = random.Random(0), " ".join(references[:5000]).split()
    paths = [directory / f"{index}.tsv" for index in range(system_count + 1)]
    rows = (f"s{index % 500}\tclip_{index}.mp3\t{text}\n" for index, text in enumerate(references))
    paths[0].write_text("client_id\tpath\tsentence\n" + "".join(rows), "utf-8")
    for path in paths[1:]:
        texts = [simulate_errors(text, words, rng) for text in references]
        path.write_text(
            "".join(f"/data/clips/clip_{index}.mp3\t{text}\n" for index, text in enumerate(texts)), "utf-8"
        )
    return paths, texts


def measure_min_seconds(function: Callable[[], object], repeat_count: int = 1) -> float:
    times = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        times.append(time.perf_counter() - start_time)
    return min(times)


def run_cli(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "fa_eg2", *map(str, arguments)], check=True, capture_output=True)


def measure_long_transcript(directory: Path) -> None:
    """Run in this process, so that start-up time does not mask the growth rate."""
    words = " ".join(read_lines(SHARED / "text/commonvoice.txt.xz")).split()

    def measure_cpu_seconds(*arguments: object) -> str:
        start_time = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            assert fa_eg2(list(map(str, arguments))) == 0
        return f"{time.process_time() - start_time:.2f}"

    def measure_commands(length: int) -> list[str]:
        (test_set, *systems), _ = write_set(directory, [" ".join(words[:length])], 3)
        score = ("score", "--test-set", test_set, systems[0])
        runs = (score, (*score, "--report", directory / "r.html"), ("combine", *systems))
        return [measure_cpu_seconds(*run) for run in (*runs, (*runs[-1], "--method", "mbr"))]

    measure_commands(100)  # warm-up, for the imports
    print_table_header(
        "Words in one transcript; CPU seconds", "`score`", "with `--report`", "`combine` of 3", "by `mbr`"
    )
    for length in WORD_COUNTS:
        print_table_row(f"{length:,}", *measure_commands(length))


def measure_speed(directory: Path) -> None:
    rng, lines = random.Random(0), list(read_lines(SHARED / "text/commonvoice.txt.xz"))
    references = rng.choices(lines, k=100_000)
    (test_set, system), texts = write_set(directory, references, 1)
    jiwer_seconds = {
        is_cer: measure_min_seconds(partial(metric, references, texts), 2)
        for is_cer, metric in ((False, jiwer.wer), (True, jiwer.cer))
    }
    print_table_header("100,000 utterances", "Seconds", "Times `jiwer.wer`")

    def print_timing(name: str, elapsed: float) -> None:
        print_table_row(name, f"{elapsed:.2f}", f"{elapsed / jiwer_seconds[False]:.2f}")

    print_timing("`jiwer.wer`, on texts in memory", jiwer_seconds[False])
    print_timing("`jiwer.cer`", jiwer_seconds[True])
    for measure in (*RULES["strict"], CER, RULES["peste"][0], WER):
        function = partial(
            lambda rule: count_errors(rule, NormalisedTexts(references), NormalisedTexts(texts)), measure
        )
        print_timing(f"{measure.label}, on texts in memory", measure_min_seconds(function, 2))
    for rules in ("strict", "cer", "peste", "wer,strict,cer"):
        function = partial(run_cli, "score", "--test-set", test_set, system, "--rule", rules)
        print_timing(f"`fa-eg2 score --rule {rules}`, start to exit", measure_min_seconds(function, 2))

    print_table_header(
        "Three systems; seconds, start to exit", "`score`", "`combine`", "`combine --method mbr`"
    )
    for count in (2_000, 20_000):
        (test_set, *systems), _ = write_set(directory, references[:count], 3)
        runs = (("score", "--test-set", test_set), ("combine",), ("combine", "--method", "mbr"))
        print_table_row(
            f"{count:,} utterances",
            *(f"{measure_min_seconds(partial(run_cli, *run, *systems)):.2f}" for run in runs),
        )


def measure_combination_gains(directory: Path) -> None:
    files = {path.stem: path for path in (SHARED / "peers").glob("*.tsv")}
    dev, test, dev_wer = References.read(DEV), References.read(TEST), {}
    for name in DECODERS:
        files[name] = directory / f"{name}.jsonl"
        with contextlib.redirect_stdout(io.StringIO()) as stdout:
            fa_eg2(["transcribe", str(DEV), str(TEST), "--decoder", name, "--format", "jsonl"])
        lines = stdout.getvalue().splitlines(keepends=True)
        files[name].write_text("".join(lines[: len(dev.ids)]), "utf-8")
        dev_wer[name] = count_errors(
            WER,
            NormalisedTexts(dev.texts),
            NormalisedTexts(pair_transcripts(dev, *read_systems([files[name]])).texts),
        ).rate
        files[name].write_text("".join(lines[len(dev.ids) :]), "utf-8")

    print_table_header(
        "Systems", "Method", "WER", "CER", "Oracle WER", "Gain over the best", "p", "Recommended"
    )
    for combination in COMBINATIONS:
        for name in ("rover", "mbr", "weighted, confidences", "weighted, dev WER"):
            ensemble = SystemEnsemble(read_systems([files[system] for system in combination]), test.ids)
            if name.endswith("confidences"):
                ensemble.use_confidences()
            elif name.endswith("dev WER"):
                if not dev_wer.keys() >= set(combination):  # the peers have no transcripts of dev
                    continue
                ensemble.set_weights(compute_wer_weights([dev_wer[system] for system in combination]))
            method = combine_mbr if name == "mbr" else combine_rover
            result = run_ablation(test, ensemble, method, ensemble.combine(method), (WER, CER))
            gain, best_system = f"{result.gain:.1f} ({format_interval(result.interval)})", result.best
            figures = (*result.rates["combined"], result.rates["oracle"][0], gain, format_p_value(result.p))
            print_table_row(
                ", ".join(combination), name, *figures, "combination" if result.is_worthwhile else best_system
            )


PARTS = {"long": measure_long_transcript, "speed": measure_speed, "gains": measure_combination_gains}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        with TemporaryDirectory() as temporary_directory:
            PARTS[part](Path(temporary_directory))
