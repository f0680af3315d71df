"""Peak memory and projected time of config/persian.yaml, on a generated full-size feature cache and corpus.

usage: scale.py [FRACTION], of the full size; 1 needs 10 GB of disk
"""

import math
import multiprocessing
import resource
import sys
import tempfile
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import DEV, ROOT, SHARED, TRAIN, measure_seconds, print_table_header, print_table_row

from fa_eg2._io.files import write_text
from fa_eg2._io.text_files import read_lines
from fa_eg2.audio.rates import FRAME_RATE
from fa_eg2.data.feature_cache import FeatureShard, read_split, write_shard
from fa_eg2.data.manifest import read_manifest
from fa_eg2.encoders.registry import resolve_spec
from fa_eg2.model.directory import ModelDirectory
from fa_eg2.model.word_table import TABLE_FILE
from fa_eg2.text.letters import LETTERS
from fa_eg2.training.acoustic.character_task import CharacterCtcTask
from fa_eg2.training.config import RecipeConfig, load_config
from fa_eg2.training.data.caching import FeatureCacheWriter
from fa_eg2.training.engine.distributed import join_process_group
from fa_eg2.training.engine.trainer import Trainer, TrainingTask
from fa_eg2.training.export.onnx_export import load_character_model
from fa_eg2.training.language_models import build_language_models
from fa_eg2.training.recipe import TrainingPipeline

HOURS, WORDS, DOCUMENT_WORDS = 42, 100_000_000, 333
TIMED_STEPS = 150


def build_config(directory: Path) -> RecipeConfig:
    full_config = load_config(ROOT / "config/persian.yaml").model_dump()
    speech = {"train": full_config["speech"]["train"] | {"manifest": directory / "train.tsv"}}
    speech["dev"] = {"manifest": DEV, "role": "dev"}
    directories = {name: directory / name for name in ("output", "work", "word_tables")}
    directories["cache"] = directory / "cache"
    return load_config(
        None, full_config | directories | {"speech": speech, "text": [{"path": directory / "text.parquet"}]}
    )


def generate_cache(directory: Path, hours: float) -> None:
    """Fill a cache of `hours` by repeating the features of the real training clips."""
    clips, source_writer = read_manifest(TRAIN), FeatureCacheWriter(ROOT / "cache_fa", resolve_spec())
    source_writer.plan_recordings("train", clips, 0, TRAIN)
    source_writer.fill()
    examples = read_split(ROOT / "cache_fa/train", resolve_spec()).examples
    examples = {clips[example.clips[0]].path: example for example in examples}
    clip_count = round(
        len(clips) * hours * 3600 * FRAME_RATE / sum(example.frames for example in examples.values())
    )
    rows = (f"{clip.path}\t{clip.text}\n" for clip in islice(cycle(clips), clip_count))
    write_text(directory / "train.tsv", "".join(["path\ttext\n", *rows]))
    cache_writer = FeatureCacheWriter(directory / "cache", resolve_spec())
    cache_writer.plan_recordings("train", read_manifest(directory / "train.tsv"), 1, directory / "train.tsv")
    for shard in cache_writer.plans[0].shards:
        clip_indexes = [[shard.first_index + index] for index in range(len(shard.clips))]
        features = [examples[clip.path].features for clip in shard.clips]
        write_shard(cache_writer.plans[0].directory, shard.name, FeatureShard(clip_indexes, features))


def generate_text(path: Path, word_count: int) -> None:
    """Sample runs of about three corpus words, with 3% random words, so that few 4-grams repeat."""
    rng = np.random.default_rng(0)
    files = sorted(SHARED.glob("text/*.txt.xz"))
    corpus_words = np.array(
        [word for file in files for line in read_lines(file) for word in line.split()], object
    )
    random_words = np.array(["".join(word) for word in rng.choice(list(LETTERS), (2_000_000, 7))], object)
    batch_word_count = 3000 * DOCUMENT_WORDS
    with pq.ParquetWriter(path, pa.schema({"text": pa.string()})) as file:
        for _ in range(math.ceil(word_count / batch_word_count)):
            jumps = np.where(
                rng.random(batch_word_count) < 1 / 3,
                rng.integers(len(corpus_words), size=batch_word_count),
                1,
            )
            rare_words = random_words[(len(random_words) * rng.random(batch_word_count) ** 4).astype(int)]
            words = np.where(
                rng.random(batch_word_count) < 0.03,
                rare_words,
                corpus_words[jumps.cumsum() % len(corpus_words)],
            )
            file.write_table(pa.table({"text": [*map(" ".join, words.reshape(-1, DOCUMENT_WORDS))]}))


def measure_stage(name: str, function: Callable[[], object]) -> None:
    seconds = measure_seconds(function)
    print_table_row(
        name, seconds / 60, f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f}"
    )


def estimate_epoch_minutes(recipe: TrainingPipeline, task: TrainingTask) -> float:
    """Plan a full epoch, run its first `TIMED_STEPS` steps, and extrapolate."""
    plan_batches, step_counts, planning_seconds = task.plan_batches, [], []

    def plan_first_steps(*arguments: object) -> list[object]:
        steps: list[object] = []
        planning_seconds.append(measure_seconds(lambda: steps.extend(plan_batches(*arguments))))
        step_counts.append(len(steps))
        return steps[:TIMED_STEPS]

    task.plan_batches = plan_first_steps
    validation_seconds = measure_seconds(task.validate, task.network)
    seconds = next(Trainer(task, recipe.process_group, recipe.get_checkpoint_path(task, "")).train_epochs(0))[
        "seconds"
    ]
    fixed_seconds = planning_seconds[0] + validation_seconds
    return (
        fixed_seconds + (seconds - fixed_seconds) * step_counts[0] / min(TIMED_STEPS, step_counts[0])
    ) / 60


def measure_training(directory: Path) -> None:
    config, shipped_model, minutes = build_config(directory), ModelDirectory.open(), {}
    with join_process_group() as process_group:
        recipe = TrainingPipeline(config, process_group)
        print_table_header("Stage", "Minutes", "Peak GB so far")
        measure_stage("reading the text, choosing the vocabulary", recipe.build_vocabulary)
        measure_stage("the language model", lambda: build_language_models(recipe.config, recipe.corpus))
        measure_stage(
            "checking the cache and its clips",
            lambda: (recipe.cache_features(), recipe.speech.report_exclusions()),
        )
        measure_stage(
            "reading all cached features",
            lambda: sum(utterance.example.features.size for utterance in recipe.speech.train[0]),
        )
        measure_stage(
            "steps of the character model",
            lambda: minutes.update(letters=estimate_epoch_minutes(recipe, recipe.create_character_task())),
        )
        # The word task needs trained character posteriors and any word table.
        character_model = load_character_model(shipped_model)
        np.save(config.word_tables / TABLE_FILE, shipped_model.table.rows)
        character_task = CharacterCtcTask(character_model, config.letters, recipe.speech, process_group)
        measure_stage(
            "steps of the word model",
            lambda: minutes.update(
                words=estimate_epoch_minutes(recipe, recipe.create_word_task(character_task))
            ),
        )
    print(f"\n{sum(recipe.corpus.text.count_words().values()):,.0f} words in distinct sentences")
    print_table_header("Projected", "Minutes an epoch", "Hours for all epochs")
    for name, epoch_duration in minutes.items():
        print_table_row(name, epoch_duration, epoch_duration * getattr(config, name).epochs / 60)


def main() -> None:
    fraction, context = float(sys.argv[1]) if sys.argv[1:] else 1.0, multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        # Separate processes keep data generation out of the measured peak RSS.
        for function, *arguments in [
            (generate_cache, directory, HOURS * fraction),
            (generate_text, directory / "text.parquet", WORDS * fraction),
            (measure_training, directory),
        ]:
            (child := context.Process(target=function, args=arguments)).start()
            child.join()
            if child.exitcode:
                sys.exit(1)


if __name__ == "__main__":
    main()
