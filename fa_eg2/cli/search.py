"""`fa-eg2 search`."""

import json
import logging
import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from fa_eg2.cli import flags
from fa_eg2.cli.console import print_chunks
from fa_eg2.formats.labels import format_clock_time
from fa_eg2.formats.writers import format_tsv_row
from fa_eg2.search.hits import SearchHit, serialize_hits

if TYPE_CHECKING:
    from fa_eg2.recognizer import Recognizer

log = logging.getLogger(__name__)

_PROGRESS_FORMAT = "{percentage:3.0f}%|{bar}| {n:.0f}/{total_fmt} s of audio, {remaining} left"


def register_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(
        commands,
        "search",
        run_command,
        '"ترامپ" notes/',
        '"Python = پایتون" talk.mp4 --limit 5 --format json',
    )
    add = parser.add_argument
    add("query", metavar="WORDS", help="a word or phrase, written as a hotword is")
    add("paths", nargs="+", metavar="PATH", help="directories or recordings")
    add("--format", type=str.lower, choices=("txt", "json"), default="txt", help="how to print the hits")
    add("--limit", type=flags.parse_positive_int, metavar="N", help="print only the N best hits")
    add("--min-score", type=float, metavar="S", help="from 0.1 to 0.99 (default: higher for more audio)")
    add("--index", type=Path, metavar="FILE", help="the index file (default: one in the searched directory)")
    flags.add_model_flags(parser)
    flags.add_encoder_flags(parser)


def run_command(arguments: flags.Arguments) -> None:
    """List the moments at which a word or phrase is said, by its sound, best first."""
    from tqdm import tqdm

    from fa_eg2.model.directory import ModelDirectory
    from fa_eg2.search.directory import search_paths
    from fa_eg2.search.query import Query

    query = Query(arguments.query, arguments.limit, arguments.min_score)
    model_path = (
        flags.resolve_model_path(arguments)
        if arguments.model or arguments.word_table or arguments.vocab
        else None
    )

    @cache
    def load_recognizer() -> "Recognizer":
        """Load lazily: only indexing needs the recognizer, and loading takes longer than a search."""
        from fa_eg2.recognizer import Recognizer

        encoder_kwargs = {name: getattr(arguments, name) for name in ("model_dir", "threads", "device")}
        return Recognizer.from_pretrained(model_path, **encoder_kwargs)

    with tqdm(bar_format=_PROGRESS_FORMAT, disable=None, leave=False, delay=0.5) as bar:

        def update_progress(done_seconds: float, total_seconds: float | None) -> None:
            bar.total = round(total_seconds or 0)
            bar.update(round(done_seconds) - bar.n)

        hits = search_paths(
            query,
            arguments.paths,
            ModelDirectory.open(model_path),
            lambda source, progress: load_recognizer().build_search_index(source, progress),
            arguments.index,
            update_progress,
        )
    if arguments.format == "json":
        print_chunks([json.dumps(serialize_hits(hits), ensure_ascii=False) + "\n"], sys.stdout)
    elif hits:
        print_chunks(map(_format_hit, hits), sys.stdout)
    else:
        log.info("no hits; a lower --min-score, such as 0.2, also lists weaker matches")


def _format_hit(hit: SearchHit) -> str:
    context = f"{hit.before} [{hit.text}] {hit.after}".strip()
    return format_tsv_row(hit.path, format_clock_time(hit.start), f"{hit.score:.2f}", context)
