"""`fa-eg2 finetune`."""

from pathlib import Path
from typing import Any

from fa_eg2.cli import flags
from fa_eg2.errors import InputError

_DEFAULT_COPIES = 3
_SCHEDULE_FLAGS = {
    "epochs": (int, "passes over the recordings (default: 24)"),
    "learning_rate": (float, "of the character head, which trains from the start (default: 0.001)"),
    "freeze_after": (int, "epochs for which only the character head trains (default: 2)"),
    "unfreeze_layers": (int, "top character-model layers that train after that (default: 2)"),
    "unfreeze_lr": (float, "the learning rate of those layers (default: 0.0005)"),
}


def register_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(
        commands,
        "finetune",
        run_command,
        "--train-set recordings --out my-model",
        "--train-set mine.tsv --test-set held-out.tsv --out my-model",
    )
    add = parser.add_argument
    add(
        "--train-set",
        metavar="CORPUS",
        help="a directory or zip file of recordings with their texts, or a manifest",
    )
    add("--dev-set", metavar="CORPUS", help="clips to choose the best epoch by (default: a tenth of those)")
    add(
        "--test-set",
        action="append",
        default=[],
        metavar="CORPUS",
        help="scored before and after; repeatable",
    )
    add("--text", action="append", default=[], metavar="TEXT", help="more text of the same kind; repeatable")
    flags.add_output_directory(
        parser, "the new model directory; an interrupted run resumes from OUT-work", False
    )
    add("--config", type=Path, metavar="FILE", help="a recipe, in place of these flags")
    flags.add_data_root(parser)
    add = parser.add_argument_group("schedule").add_argument
    for name, (value_type, help_text) in _SCHEDULE_FLAGS.items():
        add(
            f"--{name.replace('_', '-')}",
            type=value_type,
            metavar="N" if value_type is int else "RATE",
            help=help_text,
        )
    add(
        "--copies",
        type=int,
        default=_DEFAULT_COPIES,
        metavar="N",
        help="augmented copies of --train-set",
    )
    flags.add_model_flags(parser)
    flags.add_encoder_flags(parser, device=None)


def run_command(arguments: flags.Arguments) -> None:
    """Adapt a model to your own recordings."""
    if not arguments.config and not (arguments.train_set and arguments.out):
        raise InputError(
            "name your recordings with --train-set and a new directory with --out, or give --config"
        )

    from fa_eg2.training.config import load_config

    config = load_config(arguments.config, _build_overrides(arguments), arguments.data_root)

    from fa_eg2.model.directory import ModelDirectory
    from fa_eg2.training.engine.distributed import join_process_group
    from fa_eg2.training.finetuning import FinetuningPipeline

    with join_process_group(arguments.device, arguments.threads) as process_group:
        FinetuningPipeline(
            config,
            process_group,
            arguments.model_dir,
            ModelDirectory.open(flags.resolve_model_path(arguments)),
        ).run()


def _build_overrides(arguments: flags.Arguments) -> dict[str, Any]:
    """Convert the flags to recipe overrides."""
    from fa_eg2.data.corpora.config import resolve_source

    splits = {"train": ("train", arguments.train_set), "dev": ("dev", arguments.dev_set)}
    splits |= {
        f"test-{number}" if number > 1 else "test": ("test", path)
        for number, path in enumerate(arguments.test_set, 1)
    }
    overrides: dict[str, Any] = {
        "speech": {
            name: {
                "manifest": resolve_source(path, Path()),
                "role": role,
                "copies": arguments.copies * (role == "train"),
            }
            for name, (role, path) in splits.items()
            if path
        },
        "text": [{"path": resolve_source(path, Path())} for path in arguments.text],
        "finetune": {name: getattr(arguments, name) for name in _SCHEDULE_FLAGS},
        "output": arguments.out and arguments.out.resolve(),
    }
    if not arguments.config:
        work_directory = Path(f"{overrides['output']}-work")
        overrides |= {"work": work_directory, "cache": work_directory / "cache", "synthetic": {"noises": 30}}
    return overrides
