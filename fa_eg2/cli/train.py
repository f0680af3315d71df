"""`fa-eg2 train`, and its steps as commands of their own."""

import argparse
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fa_eg2._io.overwriting import check_output
from fa_eg2.cli import flags
from fa_eg2.defaults import MAX_PRUNED_SHARE, READER_SIZES
from fa_eg2.errors import InputError

if TYPE_CHECKING:
    from fa_eg2.training.recipe import TrainingPipeline


def register_commands(commands: flags.Commands) -> None:
    for handler in (run_train, run_cache, run_vocab, run_table, run_export, run_accurate, run_prune):
        example = "--config config/persian.yaml" + " --out units.npz" * (handler is run_prune)
        parser = flags.add_command(commands, handler.__name__.removeprefix("run_"), handler, example)
        parser.add_argument("--config", type=Path, required=True, metavar="FILE", help="the recipe, in YAML")
        flags.add_data_root(parser)
        if handler is run_prune:
            _add_pruning_flags(parser)
            continue
        parser.add_argument(
            "--overwrite",
            action="store_true",
            help="replace a word table or model that the recipe did not write",
        )
        flags.add_encoder_flags(parser, device=None)
        if handler is run_cache:
            flags.add_distributed_flags(parser)
        add = parser.add_argument_group("in place of the config's values").add_argument
        add("--reader", choices=READER_SIZES, help="the reader's size")
        add("--size", type=flags.parse_positive_int, metavar="N", help="words in the vocabulary")
        add("--min-count", type=flags.parse_positive_int, metavar="N", help="minimum occurrences of a word")
        add("--core", type=Path, action="append", default=[], metavar="TEXT", help="always include its words")


def _add_pruning_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="FILE", help="the list, for a recipe's `skipped_units`")
    add("--overwrite", action="store_true", help="replace that file if it exists")
    add(
        "--share",
        type=float,
        default=0.5,
        metavar="S",
        help=f"of the units to leave out, up to {MAX_PRUNED_SHARE}",
    )
    add(
        "--seconds",
        type=flags.parse_positive_int,
        default=2400,
        metavar="N",
        help="of speech to score them on",
    )
    add("--model", metavar="DIR", help="the model directory that scores them (default: shipped)")
    flags.add_model_dir(parser)


def run_train(arguments: flags.Arguments) -> None:
    """Run every step of a training recipe, skipping what is done."""
    with _open_pipeline(arguments) as pipeline:
        pipeline.train()


def run_cache(arguments: flags.Arguments) -> None:
    """Encode a recipe's speech into soft tokens."""
    cluster = flags.create_cluster(arguments) if arguments.ray else None
    # With a cluster, only the workers need the device.
    with _open_pipeline(arguments, "cpu" if cluster else None) as pipeline:
        pipeline.cache_features(
            None if arguments.shard == slice(None) else arguments.shard, cluster, arguments.device
        )


def run_vocab(arguments: flags.Arguments) -> None:
    """Choose a recipe's vocabulary."""
    with _open_pipeline(arguments) as pipeline:
        pipeline.build_vocabulary()


def run_table(arguments: flags.Arguments) -> None:
    """Embed the vocabulary as the word table."""
    with _open_pipeline(arguments) as pipeline:
        pipeline.build_word_table()


def run_export(arguments: flags.Arguments) -> None:
    """Write the best reader trained so far as a model directory."""
    with _open_pipeline(arguments) as pipeline:
        pipeline.export()
        pipeline.log_test_scores()


def run_accurate(arguments: flags.Arguments) -> None:
    """Train the second reader of `--accurate`, and add it to a recipe's exported model."""
    with _open_pipeline(arguments) as pipeline:
        pipeline.train_accurate()


def run_prune(arguments: flags.Arguments) -> None:
    """List the audio encoder's units that matter least on a recipe's speech."""
    from fa_eg2.model.directory import ModelDirectory
    from fa_eg2.training.compression import pruning
    from fa_eg2.training.export.onnx_export import load_character_model

    if not 0 < arguments.share <= MAX_PRUNED_SHARE:
        raise InputError(f"--share must be above 0 and at most {MAX_PRUNED_SHARE}, not {arguments.share}")
    check_output(arguments.out, [arguments.config], overwrite=arguments.overwrite)
    model_directory = ModelDirectory.open(arguments.model)
    model_directory.require_character_head("pruning")
    with _create_pipeline(arguments, {}, "cpu", None) as pipeline:
        pruning.write_pruning_mask(
            pipeline, load_character_model(model_directory), arguments.share, arguments.seconds, arguments.out
        )


def _open_pipeline(
    arguments: flags.Arguments, device: str | None = None
) -> AbstractContextManager["TrainingPipeline"]:
    """Open the training pipeline with the flags' overrides, on `device` or else on `--device`."""
    overrides = {
        "reader": arguments.reader,
        "vocabulary": {"size": arguments.size, "min_count": arguments.min_count},
        "text": [{"path": path.absolute(), "core": True} for path in arguments.core],
    }
    return _create_pipeline(arguments, overrides, device or arguments.device, arguments.threads)


@contextmanager
def _create_pipeline(
    arguments: flags.Arguments, overrides: dict[str, Any], device: str | None, threads: int | None
) -> Iterator["TrainingPipeline"]:
    from fa_eg2.training.config import load_config

    config = load_config(arguments.config, overrides, arguments.data_root)  # before the slow torch import

    from fa_eg2.training.engine.distributed import join_process_group
    from fa_eg2.training.recipe import TrainingPipeline

    with join_process_group(device, threads) as process_group:
        yield TrainingPipeline(config, process_group, arguments.model_dir, arguments.overwrite)
