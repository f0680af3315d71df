"""`fa-eg2 download`."""

import logging
from importlib.resources import files

from fa_eg2._io.files import get_cache_directory
from fa_eg2.cli import flags

log = logging.getLogger(__name__)


def register_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "download", run_command, "", "--fast", "--accurate")
    parser.add_argument("--fast", action="store_true", help="leave out the text encoder, as `--fast` runs do")
    parser.add_argument("--accurate", action="store_true", help="add the encoder of `--accurate` (1.3 GB)")
    flags.add_model_flags(parser)
    flags.add_encoder_flags(parser)


def run_command(arguments: flags.Arguments) -> None:
    """Download and prepare the models now, so that later commands need no network."""
    from fa_eg2.model.acoustic.word_head import WordHead
    from fa_eg2.recognizer import Recognizer

    recognizer = Recognizer.from_pretrained(
        flags.resolve_model_path(arguments),
        model_dir=arguments.model_dir,
        fast=arguments.fast,
        accurate=arguments.accurate,
        threads=arguments.threads,
        device=arguments.device,
    )
    # Some artifacts are built only on first use, and the default decoder may not need the word table.
    WordHead(recognizer.reader.directory)
    recognizer.transcribe((files("fa_eg2") / "smoke/synthetic-1.wav").read_bytes())
    log.info("Ready to work offline. The prepared files are in %s", get_cache_directory())
