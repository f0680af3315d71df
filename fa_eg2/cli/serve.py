"""`fa-eg2 serve`."""

import argparse
import logging
import math
from contextlib import suppress
from pathlib import Path

from fa_eg2.cli import flags
from fa_eg2.errors import InputError
from fa_eg2.server.limits import GIGABYTE, ServerLimits


def register_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(
        commands, "serve", run_command, "", "--port 9000 --speakers auto --allow-origin app://obsidian.md"
    )
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="any but loopback needs a key in FA_EG2_API_KEY")
    add("--port", type=int, default=8000, metavar="N", help="0 takes a free one")
    add("--allow-origin", action="append", metavar="ORIGIN", help="let in a client with this web origin")
    add("--tls-cert", type=Path, metavar="FILE", help="serve HTTPS with this PEM certificate")
    add("--tls-key", type=Path, metavar="FILE", help="its private key")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--transcript-dir", type=Path, metavar="DIR", help="where the page's transcripts are copied to disk")
    add("--no-transcript-dir", action="store_true", help="keep them only in the browser")
    add = parser.add_argument_group("limits").add_argument
    for flag, value_type, default, help_text in (
        ("--max-gb", _parse_positive_float, ServerLimits.upload_bytes / GIGABYTE, "size of a request"),
        (
            "--max-hours",
            _parse_positive_float,
            ServerLimits.audio_seconds / 3600,
            "length of a recording or live stream",
        ),
        (
            "--max-uploads",
            flags.parse_positive_int,
            ServerLimits.uploads,
            "requests at once, waiting ones included",
        ),
        ("--max-live", flags.parse_positive_int, ServerLimits.live_streams, "live streams at once"),
    ):
        add(flag, type=value_type, default=default, metavar="N", help=help_text)
    flags.add_transcription_flags(parser)
    flags.add_recognizer_flags(parser)


def run_command(arguments: flags.Arguments) -> None:
    """Serve a web page, live captions and an OpenAI-compatible API."""
    from fa_eg2._runtime.threads import count_usable_cores
    from fa_eg2.server import listening
    from fa_eg2.server.copies import CopyStore, get_default_directory
    from fa_eg2.server.guard import is_loopback, parse_origin
    from fa_eg2.server.memory import limit_malloc_arenas
    from fa_eg2.server.service import TranscriptionService

    limit_malloc_arenas()
    if arguments.tls_key and not arguments.tls_cert:
        raise InputError("--tls-key needs its certificate: --tls-cert FILE")
    if arguments.transcript_dir and not is_loopback(arguments.host):
        raise InputError(f"--transcript-dir requires a loopback --host, not {arguments.host!r}")
    keeps_copies = is_loopback(arguments.host) and not arguments.no_transcript_dir
    copy_store = CopyStore(arguments.transcript_dir or get_default_directory()) if keeps_copies else None
    api_key, defaults = listening.read_api_key(), flags.build_transcription_options(arguments)
    origins = [parse_origin(origin) for origin in arguments.allow_origin or ()]
    logging.getLogger("fa_eg2.audio").setLevel(logging.ERROR)  # its warnings contain users' file names
    limits = ServerLimits(
        upload_bytes=round(arguments.max_gb * GIGABYTE),
        audio_seconds=arguments.max_hours * 3600,
        uploads=arguments.max_uploads,
        live_streams=arguments.max_live,
    )
    worker_count = max(
        arguments.threads or count_usable_cores(), 2
    )  # one slow step must not block all others
    with listening.create_listener(
        arguments.host, arguments.port, api_key
    ) as listener:  # bind first, to fail early
        service = TranscriptionService(
            flags.load_recognizer(arguments), worker_count, limits, defaults, copy_store
        )
        with suppress(KeyboardInterrupt):  # the usual way to stop
            listening.TranscriptionServer(
                service, api_key, origins, arguments.tls_cert, arguments.tls_key
            ).run([listener])


def _parse_positive_float(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
