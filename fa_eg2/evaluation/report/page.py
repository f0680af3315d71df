"""One offline page: figures, plots, confusions, and the clips with their sound."""

import base64
import hashlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np

from fa_eg2._io.files import write_text
from fa_eg2.evaluation.comparison import Comparison
from fa_eg2.evaluation.report.differences import Change, find_top_confusions, list_changes
from fa_eg2.evaluation.report.players import build_audio_urls
from fa_eg2.evaluation.report.plots import build_plots
from fa_eg2.evaluation.report.tables import build_tables

MAX_CLIPS = 2000
_MAX_SPEAKERS = 500
_WORST_CLIP_COUNT = 10
_CONFUSION_COUNT = 15
_GENERATOR_TAG = '<meta name="generator" content="fa-eg2">'
_TEMPLATE_DIRECTORY = Path(__file__).parent


@dataclass(frozen=True)
class _SystemLine:
    """One system on one clip."""

    errors: int
    changes: list[Change] | None  # None if its transcript is missing


@dataclass(frozen=True)
class _ClipCard:
    """One clip, with a line for each system."""

    row: int
    id: str
    speaker: str
    reference: str
    length: int
    audio_url: str | None
    lines: list[_SystemLine]
    faults: list[str]


def write_report(path: Path, comparison: Comparison) -> None:
    """Write the page. Users' text is escaped, and the page's security policy lets only its own script run."""
    measure, script = comparison.measures[0], (_TEMPLATE_DIRECTORY / "page.js").read_text("utf-8")
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        generator_tag=_GENERATOR_TAG,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        comparison=comparison,
        measure=measure,
        names=[scored_system.system.name for scored_system in comparison.scored],
        problems=_list_problems(comparison),
        tables={table.key: table for table in build_tables(comparison, _MAX_SPEAKERS)},
        plots=build_plots(comparison),
        confusions=[
            find_top_confusions(measure, comparison.texts, scored_system.texts, _CONFUSION_COUNT)
            for scored_system in comparison.scored
        ],
        cards=_build_cards(comparison, path.parent),
        worst_count=_WORST_CLIP_COUNT,
        max_clips=MAX_CLIPS,
    )
    write_text(path, page)


def is_report(path: Path) -> bool:
    """Whether `write_report` made this file."""
    with path.open("rb") as file:
        return _GENERATOR_TAG.encode() in file.read(200)


def _list_problems(comparison: Comparison) -> list[tuple[str, str, list[str]]]:
    """Return, for each warning, its system or test set, its message and the ids affected."""
    references = comparison.references
    problems = [
        (name or references.name, fault.message, fault.ids)
        for name, system_faults in comparison.faults.items()
        for fault in system_faults
    ]
    for system in (scored_system.system for scored_system in comparison.scored):
        problems += [(system.name, message, ids) for message, ids in system.list_mismatches(references.ids)]
    return problems


def _build_cards(comparison: Comparison, directory: Path) -> list[_ClipCard]:
    """Build the clips' cards, sorted by descending error count."""
    references, scored, measure = comparison.references, comparison.scored, comparison.measures[0]
    lengths = scored[0].error_counts[0].lengths
    errors = np.sum([scored_system.error_counts[0].errors for scored_system in scored], axis=0)
    rows = np.lexsort((lengths, -errors))[:MAX_CLIPS].tolist()
    faults: dict[str, dict[str, None]] = defaultdict(dict)
    for fault in (fault for system_faults in comparison.faults.values() for fault in system_faults):
        for name in fault.ids:
            faults[name][fault.kind] = None

    def build_card(index: int, audio_url: str | None) -> _ClipCard:
        name, reference = references.ids[index], references.texts[index]
        lines = [
            _SystemLine(
                int(scored_system.error_counts[0].errors[index]),
                None if text is None else list_changes(measure, reference, text),
            )
            for scored_system in scored
            for text in [scored_system.system.texts[index]]
        ]
        return _ClipCard(
            index + 1,
            name,
            references.speakers[index],
            reference,
            lengths[index],
            audio_url,
            lines,
            [*faults[name]],
        )

    return list(map(build_card, rows, build_audio_urls(list(map(references.get_clip, rows)), directory)))
