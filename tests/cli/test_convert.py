from dataclasses import replace
from pathlib import Path

import docx
import pytest

from fa_eg2 import Span, Transcript
from fa_eg2.cli import main
from fa_eg2.formats import FORMATS, render
from tests.formats.builders import create_segment
from tests.helpers import FIXTURES, run_command

TRANSCRIPT = Transcript(
    (
        create_segment("قیمتش «دو هزار و پانصد تومان»، یا بیست و سه دلار.", 0, 2),
        create_segment("چرا؟", 20, 1),
        create_segment("نمی‌دانم.", 25, "علی"),
    ),
    30.0,
    foreign_speech=(Span(8, 18),),
    path="talk.m4a",
)


@pytest.fixture
def convert(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TRANSCRIPT.save("talk.json")
    return lambda *arguments: (main(["convert", *map(str, arguments)]), *capsys.readouterr())


@pytest.mark.parametrize("format_name", sorted(FORMATS.keys() - {"docx"}))
def test_every_text_format_equals_a_direct_save(convert, format_name):
    assert convert("talk.json", "-o", f"out.{format_name}")[0] == 0
    assert Path(f"out.{format_name}").read_bytes() == render(TRANSCRIPT, format_name)


def test_names_and_digits_are_applied(convert):
    exit_code, stdout, _ = convert("talk.json", "--speaker-names", "سارا، رضا", "--numbers", "digits")
    assert exit_code == 0
    assert stdout.splitlines() == [
        "سارا: قیمتش «۲۵۰۰ تومان»، یا ۲۳ دلار.",
        "[گفتار به زبان دیگر، از 00:08 تا 00:18]",
        "رضا: چرا؟",
        "علی: نمی‌دانم.",
    ]


def test_a_number_that_spans_two_segments_is_converted_whole(convert):
    Transcript((create_segment("حدود سیصد و", 0), create_segment("بیست نفر", 2)), 9).save("split.json")
    assert convert("split.json", "--numbers", "digits")[1] == "حدود ۳۲۰ نفر\n"


def test_subtitle_options_are_applied(convert):
    assert convert("talk.json", "--max-line-count", 1, "--max-line-width", 20, "-o", "a.vtt")[0] == 0
    assert Path("a.vtt").read_text("utf-8") == TRANSCRIPT.to_vtt(max_line_count=1, max_line_width=20)


@pytest.mark.parametrize(("flags", "expected"), [([], True), (["--no-highlight"], False)])
def test_highlighting_can_be_turned_off(convert, flags, expected):
    Path("talk.json").write_text(Path("talk.json").read_text("utf-8").replace('ce": 1', 'ce": 0'), "utf-8")
    assert convert("talk.json", "-o", "a.docx", *flags)[0] == 0
    assert bool(docx.Document("a.docx").element.xpath("//w:highlight")) == expected


def test_an_incomplete_transcript_gets_the_given_name_and_a_warning(convert):
    replace(TRANSCRIPT, error="talk.m4a: cut off at 30.0 s").save("talk.json")
    exit_code, _, stderr = convert("talk.json", "-o", "a.txt")
    assert (exit_code, "cut off" in stderr) == (0, True)
    assert "[رونوشت ناتمام" in Path("a.txt").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["talk.json", "-o", "mine.txt"], "--overwrite"),
        (["talk.json", "-o", "talk.json", "--overwrite"], "is an input"),
        (["mine.txt", "-o", "a.srt"], "is not a JSON transcript"),
        (["missing.json", "-o", "a.srt"], "missing.json"),
        ([FIXTURES / "released/transcript-1.json", "--speaker-names", "A,B"], "no speakers"),
        ([FIXTURES / "released/transcript-1.json", "-o", "a.rttm"], "no speakers"),
    ],
)
def test_invalid_arguments_change_no_file(convert, arguments, expected_message):
    Path("mine.txt").write_text("سلام", "utf-8")
    contents = {path: path.read_bytes() for path in Path().iterdir()}
    exit_code, stdout, stderr = convert(*arguments)
    assert (exit_code, stdout, expected_message in stderr) == (1, "", True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == contents


def test_no_runtime_is_imported(convert):
    arguments = "convert", "talk.json", "--numbers", "digits", "-o", "a.docx", "-o", "a.srt"
    _, stderr = run_command(*arguments, launcher=["-X", "importtime"], PYTHONPATH=str(FIXTURES.parents[1]))
    assert "docx" in stderr
    assert not any(name in stderr for name in ("onnxruntime", "kenlm", "torch", "huggingface_hub"))
