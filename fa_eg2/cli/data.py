"""`fa-eg2 data align`, `fa-eg2 data export-test` and `fa-eg2 import`."""

import logging
from functools import partial
from pathlib import Path

from fa_eg2.cli import flags
from fa_eg2.errors import InputError

log = logging.getLogger(__name__)


def register_commands(commands: flags.Commands) -> None:
    data_commands = flags.add_command_group(commands, "data", "Work with corpora.")
    parser = flags.add_command(data_commands, "align", run_align, "recordings --out clips")
    parser.add_argument(
        "source",
        type=Path,
        metavar="DIR",
        help="a directory or zip file with talk.mp4 beside talk.srt, .vtt, .docx or .txt; or a manifest",
    )
    flags.add_output_directory(parser, "a new directory for the manifest, train.tsv, and for left_out.tsv")
    flags.add_model_flags(parser)
    flags.add_encoder_flags(parser)

    parser = flags.add_command(data_commands, "export-test", run_export_test, "corpus --out test-set")
    add_source = parser.add_mutually_exclusive_group(required=True).add_argument
    add_source(
        "source",
        nargs="?",
        metavar="CORPUS",
        help="a manifest, directory, Parquet file or hf://datasets/ address",
    )
    add_source("--config", type=Path, metavar="FILE", help="take a recipe's test splits instead")
    flags.add_data_root(parser)
    flags.add_output_directory(parser, "a new directory for test.tsv and clips/")

    parser = flags.add_command(commands, "import", run_import, "karim23657/fa-eg2-persian --out imported")
    parser.add_argument("source", metavar="SOURCE", help="a directory, a checkpoint or a hub repository")
    flags.add_output_directory(parser, "the model directory to write")
    flags.add_import_flags(parser)
    flags.add_model_dir(parser)


def run_align(arguments: flags.Arguments) -> None:
    """Cut long recordings and their texts into clips to train on, and list them in a manifest."""
    from fa_eg2.model.acoustic.model import AcousticModel
    from fa_eg2.training.data.long_recordings.corpus import align_corpus

    open_model = partial(
        AcousticModel.open,
        encoder_directory=arguments.model_dir,
        threads=arguments.threads,
        device=arguments.device,
    )
    log.info(
        "The manifest is %s",
        align_corpus(arguments.source, arguments.out, flags.resolve_model_path(arguments), open_model),
    )


def run_export_test(arguments: flags.Arguments) -> None:
    """Write a corpus's test split as a TSV with its clips."""
    from fa_eg2.data.corpora.config import SpeechSource
    from fa_eg2.data.corpora.test_set import MANIFEST_FILE, export_clips
    from fa_eg2.training.config import load_config

    if arguments.config:
        sources = [
            speech
            for speech in load_config(arguments.config, data_root=arguments.data_root).speech.values()
            if speech.role == "test"
        ]
        if not sources:
            raise InputError(f"{arguments.config} has no split with `role: test`")
    else:
        sources = [SpeechSource(manifest=arguments.source, role="test")]
    log.info("%d clips are listed in %s", export_clips(sources, arguments.out), arguments.out / MANIFEST_FILE)


def run_import(arguments: flags.Arguments) -> None:
    """Turn FA-EG2's reader, table and vocabulary into a model directory."""
    from fa_eg2.importing.conversion import import_model
    from fa_eg2.importing.files import find_checkpoint_files

    import_model(
        find_checkpoint_files(arguments.source, arguments.word_table, arguments.vocab),
        arguments.out,
        arguments.model_dir,
    )
    log.info("The model is in %s", arguments.out)
