"""The `fa-eg2` command. Subcommands import their dependencies lazily, so that `--help` is fast."""

import argparse
import logging
import os
from collections.abc import Sequence
from pathlib import Path

from fa_eg2 import __version__
from fa_eg2.cli import (
    align,
    combine,
    convert,
    data,
    download,
    evaluate,
    finetune,
    lm,
    score,
    search,
    serve,
    train,
    transcribe,
)
from fa_eg2.cli.console import MessageHandler, configure_standard_streams
from fa_eg2.errors import FaEg2Error, format_error

log = logging.getLogger("fa_eg2")

# The package extra that provides each optional module.
_EXTRA_BY_MODULE = {
    module: extra
    for extra, modules in {
        "train": "matplotlib onnxscript pyarrow pydantic scipy torch transformers yaml",
        "server": "fastapi python_multipart starlette uvicorn websockets",
        "peers": "ctranslate2 faster_whisper",
        "ray": "ray",
    }.items()
    for module in modules.split()
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv` (default: `sys.argv`) and return its exit code.

    An expected error is logged as one line, without a traceback.
    """
    log.handlers, log.propagate = [MessageHandler()], False
    log.setLevel(logging.INFO)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    # torch's spinning threads make training several times slower while other programs use the cores.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        with configure_standard_streams():
            arguments = _build_parser().parse_args(argv)
            return int(arguments.run(arguments) or 0)
    except KeyboardInterrupt:
        log.error("interrupted")
        return 130
    except BrokenPipeError:  # the consumer closed the pipe, as `head` does
        pass
    except (FaEg2Error, OSError) as error:
        log.error("%s", format_error(error))
    except ModuleNotFoundError as error:
        if (extra := _EXTRA_BY_MODULE.get((error.name or "").partition(".")[0])) is None:
            raise
        log.error(
            'this needs the `%s` extra: run python -m pip install "%s[%s]"',
            extra,
            _get_install_target(),
            extra,
        )
    return 1


def _get_install_target() -> str:
    """Return the target for `pip install`: the distribution's name if installed, else the source path."""
    from importlib.metadata import distributions

    return "fa-eg2" if any(distributions(name="fa-eg2")) else str(Path(__file__).parents[2])


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "fa-eg2",
        description="Persian speech-to-text.",
        epilog="Start with `fa-eg2 transcribe note.ogg`. `fa-eg2 COMMAND --help` shows flags and examples.",
    )
    parser.add_argument("--version", action="version", version=f"fa-eg2 {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (
        transcribe,
        align,
        convert,
        search,
        download,
        serve,
        evaluate,
        score,
        combine,
        lm,
        finetune,
        train,
        data,
    ):
        module.register_commands(commands)
    return parser
