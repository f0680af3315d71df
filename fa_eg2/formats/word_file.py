"""A transcript as a right-to-left Word document."""

import io
from collections.abc import Iterable, Iterator
from copy import deepcopy
from datetime import UTC, datetime
from functools import cache
from itertools import groupby, repeat
from operator import itemgetter
from typing import cast

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_COLOR_INDEX
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.oxml.text.run import CT_R
from docx.shared import Mm, Pt, RGBColor
from docx.styles.style import ParagraphStyle
from docx.text.font import Font
from docx.text.paragraph import Paragraph

from fa_eg2.formats.bidi import DIRECTION_MARKS, split_directional_runs
from fa_eg2.formats.confidence import is_doubtful
from fa_eg2.formats.gaps import insert_gap_segments
from fa_eg2.formats.labels import collapse_whitespace
from fa_eg2.formats.paragraphs import group_paragraphs
from fa_eg2.formats.titles import format_title
from fa_eg2.transcript_data import TranscriptData, Word

_TIME_STYLE, _GAP_STYLE = "Time", "Gap"
_FONT_NAME = "Tahoma"  # Windows and macOS both have it, with every Persian letter and the ZWNJ
_BODY_FONT_POINTS, _TITLE_FONT_POINTS = 11, 16
_MAX_PROPERTY_LENGTH = 255  # python-docx rejects longer core properties


def render_docx(transcript: TranscriptData, *, highlight: bool = True) -> bytes:
    """The bytes of a `.docx` file. With `highlight`, doubtful words are highlighted in yellow."""
    title = format_title(transcript)
    document = _create_document(title)
    sentinel = document.add_paragraph()  # inserting before it takes constant time, and appending does not
    _add_text(_insert_paragraph(sentinel, "Title"), title)
    for source in group_paragraphs(insert_gap_segments(transcript)):
        paragraph = _insert_paragraph(sentinel)
        if source.is_gap:
            _add_text(paragraph, source.text, _GAP_STYLE)
            continue
        paragraph.add_run(source.time)._r.style = _TIME_STYLE
        _add_text(paragraph, " ")
        if source.speaker:
            _add_text(paragraph, f"{source.speaker}: ", "Strong")
        _add_text(paragraph, source.text, highlights=_flag_doubtful(source.words) if highlight else None)
    document.element.body.remove(sentinel._p)
    document.save(file := io.BytesIO())
    return file.getvalue()


def _insert_paragraph(sentinel: Paragraph, style: str | None = None) -> Paragraph:
    paragraph = sentinel.insert_paragraph_before(style=style)
    paragraph._p.get_or_add_pPr().append(OxmlElement("w:bidi"))
    return paragraph


def _flag_doubtful(words: Iterable[Word]) -> Iterator[bool]:
    """A flag for each character of the words joined by spaces, except for direction marks."""
    for word in words:
        if text := collapse_whitespace(word.text):
            yield from (is_doubtful(word) for character in text if character not in DIRECTION_MARKS)
            yield False


def _add_text(
    paragraph: Paragraph, text: str, style: str | None = None, highlights: Iterator[bool] | None = None
) -> None:
    """Word takes a run's direction from its `rtl` flag, and LibreOffice from its letters and marks."""
    flags = highlights or repeat(False)
    for run_text, is_right_to_left in split_directional_runs(text):
        flagged = ((character not in DIRECTION_MARKS and next(flags), character) for character in run_text)
        for is_highlighted, group in groupby(flagged, itemgetter(0)):
            run = deepcopy(_get_run_template(style, is_right_to_left, is_highlighted))
            run.add_t("".join(map(itemgetter(1), group)))
            paragraph._p.append(run)


@cache
def _get_run_template(style: str | None, is_right_to_left: bool, is_highlighted: bool) -> CT_R:
    """Copying a formatted run is several times faster than formatting each one."""
    run = cast(CT_R, OxmlElement("w:r"))
    run.style, Font(run).rtl = style, is_right_to_left or None
    if is_highlighted:
        Font(run).highlight_color = WD_COLOR_INDEX.YELLOW
    return run


def _create_document(title: str) -> Document:
    """An A4 document whose body text is Persian, so that what the user adds to it is Persian too."""
    document = docx.Document()
    properties = document.core_properties
    properties.author, properties.comments, properties.language = "", "", "fa-IR"
    properties.title = title[:_MAX_PROPERTY_LENGTH]
    properties.created = properties.modified = datetime.now(UTC)
    (mode,) = document.settings.element.xpath(".//w:compatSetting[@w:name='compatibilityMode']")
    mode.set(qn("w:val"), "15")  # or Word opens it in "Compatibility Mode"
    (section,) = document.sections
    section.page_width, section.page_height = Mm(210), Mm(297)
    section._sectPr.insert_element_before(OxmlElement("w:bidi"), "w:docGrid")

    normal_style = document.styles["Normal"]
    normal_style.element.get_or_add_pPr().append(OxmlElement("w:bidi"))
    normal_style.paragraph_format.line_spacing = 1.4
    _set_font(normal_style, _BODY_FONT_POINTS)
    normal_style.element.rPr.append(OxmlElement("w:lang", {qn("w:bidi"): "fa-IR"}))
    title_style = document.styles["Title"]
    title_style.element.remove(title_style.element.rPr)  # its theme font would override `_FONT_NAME`
    _set_font(title_style, _TITLE_FONT_POINTS)
    for name, color in ((_TIME_STYLE, "666666"), (_GAP_STYLE, "B3261E")):
        document.styles.add_style(name, WD_STYLE_TYPE.CHARACTER).font.color.rgb = RGBColor.from_string(color)
    return document


def _set_font(style: ParagraphStyle, points: int) -> None:
    """Word sets Persian in the complex script font and size, for which python-docx has no properties."""
    style.font.name, style.font.size = _FONT_NAME, Pt(points)
    style.element.rPr.rFonts.set(qn("w:cs"), _FONT_NAME)
    style.element.rPr.append(OxmlElement("w:szCs", {qn("w:val"): str(2 * points)}))
