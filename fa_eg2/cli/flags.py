"""Flags that several commands share, and factories for the objects that they configure."""

import argparse
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from fa_eg2._io.files import compute_checksum
from fa_eg2.defaults import DECODERS, DOMAIN_LM_WEIGHT, LANGUAGES, NUMBER_STYLES

if TYPE_CHECKING:
    from fa_eg2._runtime.ray import Cluster
    from fa_eg2.audio.source import Selection
    from fa_eg2.decoding.biasing.hotwords import Hotwords
    from fa_eg2.pipeline.options import TranscriptionOptions
    from fa_eg2.recognizer import Recognizer

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Arguments = argparse.Namespace

EACH_CHANNEL = "each"
_EXAMPLES_HEADING = "examples:"


class _HelpFormatter(argparse.HelpFormatter):
    """Adds each flag's default, unless its help states it, and keeps the examples on their own lines."""

    def _get_help_string(self, action: argparse.Action) -> str:
        text, default = action.help or "", action.default
        show_default = (
            action.nargs != 0 and isinstance(default, str | int | float | Path) and "default" not in text
        )
        return text + " (default: %(default)s)" * show_default

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        return text if text.startswith(_EXAMPLES_HEADING) else super()._fill_text(text, width, indent)


def add_command(
    commands: Commands, name: str, handler: Callable[[Arguments], int | None], *examples: str
) -> argparse.ArgumentParser:
    """Add a subcommand whose description is the docstring of `handler`.

    Each of `examples` is the text that follows the subcommand's name.
    """
    parser = commands.add_parser(
        name, help=handler.__doc__, description=handler.__doc__, formatter_class=_HelpFormatter
    )
    if examples:
        parser.epilog = "\n  ".join(
            [_EXAMPLES_HEADING, *(f"{parser.prog} {example}".strip() for example in examples)]
        )
    parser.set_defaults(run=handler)
    return parser


def add_command_group(commands: Commands, name: str, summary: str) -> Commands:
    """Add a command that has subcommands, as `lm` has `build`."""
    return commands.add_parser(name, help=summary, description=summary).add_subparsers(
        title="commands", metavar="COMMAND", required=True
    )


def parse_positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def add_output_directory(parser: argparse.ArgumentParser, help_text: str, required: bool = True) -> None:
    parser.add_argument(
        "--out", "--output-dir", "--out-dir", type=Path, required=required, metavar="DIR", help=help_text
    )


def add_data_root(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data-root", type=Path, metavar="DIR", help="the directory that the recipe calls $data_root"
    )


def add_model_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model-dir", metavar="DIR", help="a local copy of EmbeddingGemma 2 (or set EG2_MODEL_DIR)"
    )


def add_encoder_flags(parser: argparse.ArgumentParser, device: str | None = "cpu") -> None:
    add_model_dir(parser)
    add = parser.add_argument
    add(
        "--threads", type=parse_positive_int, metavar="N", help="default: the cores that this process may use"
    )
    add(
        "--device", default=device, help=f"cpu, cuda or cuda:N (default: {device or 'a GPU if there is one'})"
    )


def add_distributed_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("several machines").add_argument
    add("--shard", type=_parse_shard, default=slice(None), metavar="I/N", help="do only the Ith of N shards")
    add("--ray", metavar="ADDRESS", help="work on a Ray cluster: `auto`, HOST:PORT, or `local` to start one")


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--model", "--reader-dir", metavar="DIR", help="a model directory or FA-EG2 reader (default: shipped)"
    )
    add_import_flags(parser)


def add_import_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("an FA-EG2 reader's files, if they are not near it").add_argument
    add("--word-table", type=Path, metavar="FILE", help="word_table_fa.npy")
    add("--vocab", type=Path, metavar="FILE", help="vocab_fa.txt")


def add_recognizer_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `load_recognizer` and `load_hotwords` read."""
    add_model_flags(parser)
    add_encoder_flags(parser)
    group = parser.add_argument_group("decoding")
    add = group.add_argument
    add("--hotwords", type=Path, metavar="FILE", help="names and terms to favour, one a line")
    add("--hotword-weight", type=float, default=1.0, metavar="W", help="how strongly, from 0.01 to 100")
    add("--fast", action="store_true", help="faster and smaller, with more errors and no punctuation")
    add("--decoder", choices=DECODERS, help="which heads to read (default: the model's best on dev)")
    add_lm_flag = group.add_mutually_exclusive_group().add_argument
    add_lm_flag("--use-lm", action="store_true", default=None, help="decode with the language model")
    add_lm_flag("--no-lm", action="store_false", dest="use_lm", default=None, help="decode without it")
    add("--lm-path", metavar="FILE", help="an ARPA or KenLM binary file to mix into the general model")
    add("--lm-w2", type=float, default=DOMAIN_LM_WEIGHT, metavar="W", help="its weight; 1 uses it alone")
    default_note = "(default: as tuned for the model)"
    add("--lm-alpha", type=float, metavar="A", help=f"the language model's weight {default_note}")
    add("--lm-beta", type=float, metavar="B", help=f"the bonus for each word {default_note}")
    add("--lm-beam", type=parse_positive_int, metavar="N", help=f"hypotheses kept {default_note}")


def add_transcription_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `build_transcription_options` reads."""
    add = parser.add_argument_group("the transcript").add_argument
    add("--accurate", action="store_true", help="fewer errors but slower; its first use downloads 1.3 GB")
    add("--numbers", type=str.lower, choices=NUMBER_STYLES, default="words", help="how to write them")
    add("--no-punctuation", action="store_false", dest="punctuation", help="give bare words")
    add(
        "--speakers", type=_parse_speakers, metavar="N", help="say who spoke: the number of voices, or `auto`"
    )
    add("--speaker-names", metavar="A,B", help="names for the speakers, in the order that they first speak")
    add(
        "--language",
        type=str.lower,
        choices=LANGUAGES,
        default="auto",
        help="`auto` leaves out long stretches in other languages, and `fa` takes all speech as Persian",
    )


def add_selection_flags(parser: argparse.ArgumentParser, *, allow_each_channel: bool = False) -> None:
    """Add the flags that `build_selection` reads. `allow_each_channel` permits `--channel each`."""
    add = parser.add_argument_group("part of the recording").add_argument
    add(
        "--start",
        type=_parse_time,
        metavar="TIME",
        help="seconds, MM:SS or HH:MM:SS (default: the beginning)",
    )
    add("--end", type=_parse_time, metavar="TIME", help="default: the end")
    add(
        "--track",
        type=parse_positive_int,
        metavar="N",
        help="a video's audio track (default: the Persian one)",
    )
    add(
        "--channel",
        type=_parse_channel_or_each if allow_each_channel else _parse_channel,
        metavar="N",
        help="1, 2, left or right" + ", or `each` to split them" * allow_each_channel + " (default: mixed)",
    )


def build_transcription_options(arguments: Arguments) -> "TranscriptionOptions":
    """Build the options from the flags of `add_transcription_flags` and `--hotwords`."""
    from fa_eg2.pipeline import options as pipeline

    values: Any = {name: getattr(arguments, name) for name in pipeline.TranscribeKwargs.__annotations__}
    return pipeline.TranscriptionOptions.from_kwargs(values | {"hotwords": load_hotwords(arguments)})


def build_selection(arguments: Arguments) -> "Selection":
    from fa_eg2.audio.source import Selection

    channel = None if arguments.channel == EACH_CHANNEL else arguments.channel
    return Selection(channel, arguments.track, arguments.start or 0.0, arguments.end)


def list_input_files(arguments: Arguments) -> list[Path]:
    """Return the input files of `add_recognizer_flags`, which no output may overwrite."""
    names = ("hotwords", "lm_path", "word_table", "vocab")
    return [Path(path) for name in names if (path := getattr(arguments, name, None))]


def build_decoding_kwargs(arguments: Arguments) -> dict[str, Any]:
    """Return the decoding flags as keyword arguments of `Recognizer.from_pretrained`."""
    names = ("decoder", "fast", "lm_path", "lm_w2", "lm_alpha", "lm_beta", "lm_beam")
    return {"use_lm": arguments.use_lm is not False, **{name: getattr(arguments, name) for name in names}}


def resolve_model_path(arguments: Arguments) -> Path | None:
    """Return the model directory that the flags select, converting FA-EG2 files on first use."""
    from fa_eg2.importing.conversion import resolve_model_directory

    return resolve_model_directory(
        arguments.model, arguments.word_table, arguments.vocab, arguments.model_dir
    )


def compute_model_fingerprint(arguments: Arguments) -> object:
    """Return a value that identifies the model, so that a journal can detect stale transcripts."""
    from fa_eg2.model.directory import ModelDirectory
    from fa_eg2.model.schema import encode_description

    directory = ModelDirectory.open(resolve_model_path(arguments))
    fields = dict(vars(directory if arguments.accurate else directory.drop_accurate_branch()))
    del fields["path"], fields["delay_frames"]  # the latter applies only within `accurate`
    stored = encode_description(fields)  # the stored names keep the journals of earlier releases valid
    return {name: value for name, value in stored.items() if value is not None} | {"path": None}


def compute_decoding_fingerprint(arguments: Arguments) -> object:
    """Return a value that identifies the decoding flags and the content of `--lm-path`."""
    return build_decoding_kwargs(arguments) | {
        "lm_path": arguments.lm_path and compute_checksum(Path(arguments.lm_path).expanduser())
    }


def create_recognizer_loader(arguments: Arguments) -> Callable[[], "Recognizer"]:
    """Return a picklable function that loads the recognizer."""
    from fa_eg2.decoding.loading import check_accurate_arguments
    from fa_eg2.model.directory import ModelDirectory
    from fa_eg2.recognizer import Recognizer

    if accurate := getattr(arguments, "accurate", False):  # checked here, before any worker starts
        directory, use_lm = ModelDirectory.open(resolve_model_path(arguments)), arguments.use_lm is not False
        check_accurate_arguments(directory, arguments.decoder, use_lm=use_lm, fast=arguments.fast)
    encoder_kwargs = {
        "model_dir": arguments.model_dir,
        "threads": arguments.threads,
        "device": arguments.device,
    }
    return partial(
        Recognizer.from_pretrained,
        resolve_model_path(arguments),
        accurate=accurate,
        **encoder_kwargs,
        **build_decoding_kwargs(arguments),
    )


def load_recognizer(arguments: Arguments) -> "Recognizer":
    return create_recognizer_loader(arguments)()


def create_cluster(arguments: Arguments) -> "Cluster":
    """Create the cluster for `--ray`. Sets `arguments.threads`, per worker, to 1 if it is unset."""
    from fa_eg2._runtime.ray import Cluster

    arguments.threads = arguments.threads or 1
    return Cluster(arguments.ray, arguments.threads, gpu=arguments.device not in (None, "cpu"))


def load_hotwords(arguments: Arguments) -> "Hotwords":
    from fa_eg2.decoding.biasing.hotwords import Hotwords

    entries = Hotwords.read(arguments.hotwords) if arguments.hotwords else Hotwords()
    return entries.with_weight(arguments.hotword_weight)


def _parse_speakers(text: str) -> int | str:
    if text.lower() != "auto" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"give the number of voices or `auto`, not {text!r}")
    return parse_positive_int(text) if text.isdecimal() else "auto"


def _parse_channel(text: str) -> int:
    return parse_positive_int({"left": "1", "right": "2"}.get(text.lower(), text))


def _parse_channel_or_each(text: str) -> int | str:
    return EACH_CHANNEL if text.lower() == EACH_CHANNEL else _parse_channel(text)


def _parse_time(text: str) -> float:
    if not re.fullmatch(r"(\d+:){0,2}\d+([.,٫]\d+)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 90, 1:30 or 1:02:03.5")
    parts = re.sub("[,٫]", ".", text).split(":")
    return sum(float(part) * 60**exponent for exponent, part in enumerate(reversed(parts)))


def _parse_shard(text: str) -> slice:
    """Parse `I/N`. Shard 0 equals shard N, so job arrays may count from 0 or from 1."""
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and int(index) <= int(count) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 0 to N, as in 2/8")
    return slice(int(index) % int(count), None, int(count))
