import pytest

from fa_eg2.errors import InputError
from fa_eg2.formats import render
from fa_eg2.formats.scripts import Passage, as_script, parse_script, read_script
from fa_eg2.formats.scripts.passages import MAX_CHARACTERS
from fa_eg2.results import Segment, Transcript, Word

CUES = (Passage("سلام، دوست من\nکجا بودی؟", 1.0, 2.5), Passage("۱۲", 3.0, 4.0), Passage("خانه", 65.0, 66.25))
SRT = """1
00:00:01,000 --> 00:00:02,500
سلام، دوست من
کجا بودی؟

2
00:00:03,000 --> 00:00:04,000
۱۲

3
00:01:05,000 --> 00:01:06,250
خانه
"""
VTT = """WEBVTT - a title
Language: fa

STYLE
::cue { color: red }

first
00:01.000 --> 00:02.500 align:start
&rlm;<c.red>سلام،</c> <00:01.500>دوست&nbsp;<00:00:02.000>من
کجا بودی؟

NOTE nobody
says this

second
00:03.000 --> 00:04.000
۱۲

01:05.000 --> 01:06.250
خانه
"""
ASS = r"""[Script Info]
ScriptType: v4.00+

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:01.00,0:00:02.50,Default,,0,0,0,,{\k20}سلام، {a note}دوست\hمن\Nکجا بودی؟
Dialogue: 1,0:00:01.00,0:00:02.50,Shadow,,0,0,0,,{\blur3}سلام، دوست من\Nکجا بودی؟
Comment: 0,0:00:02.00,0:00:03.00,Default,,0,0,0,,یادداشت مترجم
Dialogue: 0,0:00:02.00,0:00:03.00,Default,,0,0,0,,{\p1}m 0 0 l 9 9
Dialogue: 0,0:00:03.00,0:00:04.00,Default,,0,0,0,,۱۲
Dialogue: 0,0:01:05.00,0:01:06.25,Default,,0,0,0,,خانه
"""
SUBTITLE_VARIANTS = {
    "srt": SRT.encode(),
    "vtt": VTT.encode(),
    "ass": ASS.encode(),
    "ssa": ASS.replace("Dialogue: 0", "Dialogue: Marked=0").encode("utf-16"),
    "ass with fewer fields": ASS.replace("Name, MarginL, MarginR, MarginV, Effect, ", "")
    .replace(",,0,0,0,,", ",")
    .encode(),
    "crlf": SRT.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": SRT.replace("\n", "\r").encode("utf-16"),
    "doubled cr": SRT.replace("\n", "\r\r\n").encode(),
    "vtt with doubled cr": VTT.replace("\n", "\r\r\n").encode(),
    "no blank lines": SRT.replace("\n\n", "\n").encode(),
    "extra blank lines": SRT.replace("\n\n", "\n \n\n").replace("500\n", "500\n\n").encode(),
    "no numbers": SRT.replace("1\n", "", 1).replace("\n2\n", "\n").replace("\n3\n", "\n").encode(),
    "title": ("a title\n\n" + SRT.replace(",000 --> ", ".0->").replace("00:01:", "0:1:")).encode(),
    "microseconds": SRT.replace(",000", "").replace(",500", ",500000").encode(),
    "text after times": SRT.replace("250\n", "250 ").replace("500\n", "500 ").encode(),
    "coordinates": SRT.replace("250\n", "250  X1:10 X2:90 Y1:5 Y2:20\n").encode(),
    "persian digits": SRT.replace("00:01:05,000", "۰۰:۰۱:۰۵٫۰۰۰").encode(),
    "tags": SRT.replace("خانه", '{\\an8}\u202b<font color="red"><i>خانه</i></font>\u202c').encode(),
    "reversed": "\n\n".join(reversed(SRT.split("\n\n"))).encode(),
}
FIRST, SECOND, THIRD = "قطار دیر رسید.", "مسافران خسته بودند.", "باران می‌بارید."


def get_turns(script):
    return [(passage.speaker, passage.text) for passage in script.passages]


def format_srt(cues):
    return "".join(
        f"{number}\n00:00:{start:02},000 --> 00:00:{end:02},000\n{text}\n\n"
        for number, (start, end, text) in enumerate(cues, 1)
    )


@pytest.mark.parametrize("variant", SUBTITLE_VARIANTS)
def test_subtitle_variants_give_the_same_cues(variant):
    script = read_script(SUBTITLE_VARIANTS[variant])
    assert (script.passages, script.is_subtitles) == (CUES, True)


@pytest.mark.parametrize("text", ["WEBVTT", "[Script Info]", "1\n00:00:01,000 --> 00:00:02,000\n<i></i>"])
def test_subtitles_without_text_give_no_passages(text):
    assert parse_script(text).passages == ()


def test_a_negative_time_starts_a_cue():
    assert parse_script(SRT.replace("00:00:01,000", "-00:00:01,000")).passages[0].start == -1


@pytest.mark.parametrize("text", ["a < b > c {x}", "از 10:00:00,0 تا 11:00:00,0", "سال\n1402"])
def test_cue_text_that_resembles_markup_is_kept(text):
    assert parse_script(format_srt([(1, 2, text)])).passages[0].text == text


def test_a_cue_keeps_its_style_tags_and_direction_marks():
    (cue,) = parse_script("1\n0:01,0 --> 0:02,0\n\u202b<I><font size=2>سلام</I>\u202c\nخوبی؟").passages
    assert (cue.text, cue.lines) == ("سلام\nخوبی؟", ("\u202b<i>سلام</i>\u202c", "خوبی؟"))


def test_rolling_captions_give_each_spoken_line_once():
    texts = [FIRST, f"{FIRST}\n{SECOND}", f"{SECOND}\n{SECOND}", f"{SECOND}\n{THIRD}"]
    script = parse_script(format_srt((index, index + 1, text) for index, text in enumerate(texts)))
    assert [passage.text for passage in script.passages] == [FIRST, SECOND, SECOND, THIRD]


def test_a_repeated_cue_is_not_a_rolling_caption():
    assert parse_script(format_srt([(1, 2, FIRST), (2, 3, FIRST)])).text == f"{FIRST} {FIRST}"


@pytest.mark.parametrize(
    "text",
    [
        f"{FIRST}{SECOND}{THIRD}",
        f"{FIRST}\n00:05 -> 00:07\n{SECOND}\n{THIRD}",
        f"00:01 --> 00:04 {FIRST}\n00:05 - 00:07 {SECOND}\n00:09 تا 00:12 {THIRD}",
        f"00:00:01 {FIRST}\n{SECOND}\n{THIRD}",
        f"0:01\n{FIRST}\n0:05\n{SECOND}\n۰:۰۹\n{THIRD}",
        f"1:01 - {FIRST}\n1:05 - {SECOND} (1:09) {THIRD}",
        f"[00:01.000 --> 00:04.000] {FIRST}\n[00:05.10]{SECOND}\n{THIRD}",
        f"**{FIRST}** _{SECOND}_\n\n---\n\n- [{THIRD}](a.html)",
    ],
)
def test_timestamps_and_markup_in_plain_text_are_removed(text):
    script = parse_script(text)
    assert (script.text, script.is_subtitles) == (f"{FIRST} {SECOND} {THIRD}", False)


@pytest.mark.parametrize(
    "text",
    [
        "او گفت: بیا\nاو گفت: برو",
        "او ادامه داد: بیا\nاو ادامه داد: برو",
        "سه چیز: نان و آب و نمک",
        "ساعت 10:30 بیا\nساعت 10:30 برو",
        "10:30 وقت خوبی است",
        "سال ۱۳۰۰ ه.ش بود",
        "سیب\t۱۲\nگلابی\t۷",
    ],
)
def test_prose_that_resembles_labels_or_timestamps_is_kept(text):
    script = parse_script(text)
    assert (script.text, {passage.speaker for passage in script.passages}) == (" ".join(text.split()), {None})


def test_a_speaker_holds_until_the_next_label():
    script = parse_script("\u200f[00:01] مریم: سلام\nخوبی؟\n\n[1:01:23] دکتر علوی:\nساعت 10:30 بیا")
    assert get_turns(script) == [("مریم", "سلام"), ("مریم", "خوبی؟"), ("دکتر علوی", "ساعت 10:30 بیا")]
    assert parse_script("گوینده ۱: سلام").text == "سلام"


@pytest.mark.parametrize(
    "template",
    [
        "بامداد (مهمان): {}\nفرزاد:{}\nبامداد : {}",
        "- بامداد: {}\n- فرزاد: {}\n- بامداد: {}",
        "بامداد [00:01]: {}\nفرزاد (00:05): {}\nبامداد: {}",
        "بامداد 0:01\n{}\nفرزاد 0:05\n{}\nبامداد 0:09\n{}",
        "00:01\tبامداد\t{}\n00:05\tفرزاد\t{}\n00:09\tبامداد\t{}",
        'مصاحبه\n\nزمان,گوینده,متن\n1.5,بامداد,"{}"\n5,فرزاد,{}\n9,بامداد,{}',
        "Text;Speaker\n{};بامداد\n{};فرزاد\n{};بامداد",
        "| زمان | نام | متن |\n|---|---|---|\n|0:01|بامداد|{}|\n|0:05|فرزاد|{}|\n|0:09|بامداد|{}|",
        format_srt([(1, 2, "بامداد: {}\n<i>فرزاد: {}</i>"), (3, 4, "بامداد: {}")]),
        "WEBVTT\n\n0:01.0 --> 0:02.0\n<v بامداد>{}</v> <v.x فرزاد>{}\n\n0:03.0 --> 0:04.0\n<v بامداد>{}",
    ],
)
def test_label_and_table_variants_give_the_same_turns(template):
    turns = get_turns(parse_script(template.format(FIRST, SECOND, THIRD)))
    assert turns[-3:] == [("بامداد", FIRST), ("فرزاد", SECOND), ("بامداد", THIRD)]
    assert turns[:-3] in ([], [(None, "مصاحبه")])


def test_the_hemistichs_of_a_verse_are_separate_passages():
    assert get_turns(parse_script(f"{FIRST}\t\t{SECOND}")) == [(None, FIRST), (None, SECOND)]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"%PDF-1.7", "a PDF file"),
        (b"{\\rtf1 a}", "an RTF file"),
        ('<?xml version="1.0"?>\n<tt xmlns="urn:x"><p>سلام</p></tt>'.encode("utf-16"), "a TTML file"),
        ("\n0:00:01.000,0:00:02.000\r\nسلام".encode("utf-8-sig"), "an SBV file"),
        ("<SAMI><BODY>سلام".encode(), "a SAMI file"),
        ("{25}{50}سلام".encode(), "a MicroDVD file"),
        ("<!DOCTYPE html><p>سلام".encode(), "an HTML file"),
        ('{"text": "سلام"}'.encode(), "JSON"),
        (b"a " * MAX_CHARACTERS, "characters long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported_formats_are_rejected_by_name(content, expected_message):
    with pytest.raises(InputError, match=f"talk.txt is .*{expected_message}"):
        read_script(content, "talk.txt")


@pytest.mark.parametrize("kind", ["txt", "srt", "vtt", "ass", "md", "docx", "json", "jsonl", "tsv"])
def test_output_formats_round_trip_their_words_and_speakers(kind, tmp_path):
    turns = [("سارا", "سلام، Python را [داری]؟"), ("دکتر علوی", "بله، نسخه‌ی ۳."), ("سارا", "خوب است.")]
    segments = [
        Segment(tuple(Word(word, 9 * index, 9 * index + 1, 1) for word in text.split()), speaker=speaker)
        for index, (speaker, text) in enumerate(turns)
    ]
    path = tmp_path / f"my talk.{kind.upper()}"
    path.write_bytes(render(Transcript(tuple(segments), 30, path="talk.wav"), kind))
    assert get_turns(as_script(str(path))) == get_turns(as_script(path.read_bytes())) == turns


@pytest.mark.parametrize(
    "path",
    [
        "own.md",
        "متن من.JSON",
        "a b.ttml",
        "متن.xyz",
        "texts/متن من.xyz",
        "./متن",
        "C:\\My Texts\\talk",
        "texts/talk",
    ],
)
def test_a_string_that_is_a_missing_path_is_an_error(path):
    with pytest.raises(InputError, match="No such file"):
        as_script(path)


@pytest.mark.parametrize("text", ["سلام", "این برنامه با Node.js", "آری/نه", "۱۴۰۲/۵/۱۲", "سلام\nown.md"])
def test_other_strings_are_text(text):
    assert as_script(text).text == text.replace("\n", " ")


def test_parse_script_never_opens_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("متن", "own.md"):
        (tmp_path / name).write_text(FIRST, "utf-8")
        assert (as_script(name).text, parse_script(name).text) == (FIRST, name)
