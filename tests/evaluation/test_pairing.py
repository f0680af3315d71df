"""Reading transcripts as people save them, and finding each one's clip."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2 import InputError, Segment, Transcript, Word
from fa_eg2.evaluation.inputs.hypotheses import read_entries, read_systems
from fa_eg2.evaluation.inputs.ids import match_ids
from fa_eg2.evaluation.inputs.pairing import pair_transcripts
from fa_eg2.evaluation.inputs.references import References
from fa_eg2.formats import render
from fa_eg2.formats.writers import write_path_and_text

A, B = "سلام، دنیا", "شب خوش"


@pytest.fixture
def pair_contents(tmp_path):
    def pair_contents(content, references=f"path\ttext\na.wav\t{A}\nb.wav\t{B}\n"):
        (tmp_path / "ref").write_bytes(references.encode())
        (tmp_path / "hyp").write_bytes(content.encode())
        return pair_transcripts(References.read(tmp_path / "ref"), *read_systems([tmp_path / "hyp"]))

    return pair_contents


FORMS = [
    f"b.wav\t{B}\na.wav\t{A}",
    f"\ufeffPath\tText\r\n\r\n a.wav \t{A}\t\r\n\t\r\nb.wav\t{B}\r\n",
    f"My results\n\na.wav\t{A}\nb.wav\t{B}\n",
    f"a.wav\t{A}\n\ufeffpath\ttext\n\u200fb.wav\t{B}\n",
    f"a.wav {A}\nb.wav\t{B}\n",
    f"{A}\ta.wav\n{B}\tb.wav\n",
    f"C:\\My Clips\\A.WAV\t{A}\n/data/b.mp3\t{B}\n",
    f"a {A}\nb   {B}\n",
    f'a.wav,"{A}"\nb.wav,{B}\n',
    f"sep=;\na.wav;{A};\nb.wav;{B};\n",
    f"a|{A}\nb|{B}\n",
    f'"a.wav"\t"{A.replace(" ", chr(10))}"\n"b.wav"\t"{B}"\n',
    f"Run 3\n,utt id,Transcription\n0,a,{A}\n1,b,{B}\n",
    f'{{"id": "a", "text": "{A}"}}\n\n{{"id": "b", "text": "{B}"}}\n',
    json.dumps([{"file": "a.wav", "text": A}, {"file": "b.wav", "text": B}], indent=1),
    json.dumps({"a.wav": A, "b.wav": B}),
]


@pytest.mark.parametrize("content", FORMS)
def test_files_as_people_save_them(pair_contents, content):
    for system in (pair_contents(content), pair_contents(f"a.wav\t{A}\nb.wav\t{B}\n", references=content)):
        assert sorted(text.split() for text in system.texts) == [A.split(), B.split()]
        assert (system.extra, system.repeated) == ([], [])
    assert pair_contents(content).texts[1] == B


@pytest.mark.parametrize(
    "content",
    [
        f'{{"audio_filepath": "a.wav", "text": "{A}", "pred_text": "نه"}}\n'
        f'{{"audio_filepath": "b.wav", "text": "{B}", "pred_text": null}}',
        f"path\tsentence\ttranscript\na.wav\t{A}\tنه\n",
        '{"path": "a.wav", "text": "نه"}\n{"path": "b.wav", "text": "", "error": "cut off"}',
    ],
)
def test_neither_a_reference_nor_a_failure_is_taken_for_a_transcript(pair_contents, content):
    assert pair_contents(content).texts == ["نه", None]


def test_an_empty_transcript_is_not_a_missing_one(pair_contents):
    assert pair_contents(f"a.wav\nb.wav\t{B}\n").texts == ["", B]


def test_unbalanced_quotation_marks_swallow_no_row(pair_contents):
    assert pair_contents(f'a.wav\t"{A}\nb.wav\t{B}"\n').texts == [f'"{A}', f'{B}"']


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no transcripts"),
        (f"{A}\n{B}\n", "none of its ids is in the test set"),
        (f"a.wav\t{A}\t{B}\n", "line 1: more cells than a path and a text"),
        ("path\tscore\na.wav\t1\n", "name their column `text`"),
        (f"a.wav\t{A}\n\t{B}\n", "line 2: no path"),
        (f"a.wav\t{A}\nb.wav\t\na.wav\t{B}\n", "duplicate ids with different texts; keep one of each: a.wav"),
        (f"x/a.wav\t{A}\ny/a.wav\t{B}\n", "duplicate ids with different texts"),
        ('{"path": "a.wav", "text": ""}\n{"path": \n', "line 2: not a JSON object"),
        pytest.param("a.wav," + "ب " * 300_001, "over 600,000 characters", id="too long"),
    ],
)
def test_bad_files_name_the_cause(pair_contents, content, cause):
    with pytest.raises(InputError, match=cause):
        pair_contents(content)


def test_transcripts_may_go_by_the_test_sets_id_column(pair_contents):
    assert pair_contents(f"2\t{B}\n1\t{A}\n", f"id\tpath\ttext\n1\t2.wav\t{A}\n2\t1.wav\t{B}\n").texts == [
        A,
        B,
    ]


@pytest.mark.parametrize(
    ("ids", "given", "expected"),
    [
        ("s1/1.wav s2/1.wav", "/d/s2/1.wav /d/s1/1.mp3", "s2/1.wav s1/1.wav"),
        ("s1/1.wav s2/1.wav", "s3/1.wav", "-"),
        ("s1/1.wav s2/2.wav", "s2/1.wav out/2.wav", "- s2/2.wav"),
        ("s1/1.wav 2.wav", "/d/s2/1.wav /d/s1/1.wav", "- s1/1.wav"),
        ("a.wav x/a.wav", "/d/x/a.wav /d/a.wav", "x/a.wav a.wav"),
        ("a.wav a.mp3", "d/a.mp3 d/a.wav", "a.mp3 a.wav"),
        ("aB.wav Ab.wav", "d/Ab.wav d/aB.wav", "Ab.wav aB.wav"),
        ("آب.wav talk.fa", "ا\u0653ب.wav talk.en", "آب.wav -"),
        ("a.wav#0-2.5 a.wav#2.5-", "a.mp3#2.500- a#0.0-2.50 a.wav", "a.wav#2.5- a.wav#0-2.5 -"),
    ],
)
def test_ids_match_by_name_and_then_by_folder(ids, given, expected):
    targets = match_ids(ids.split(), given.split(), "hyp")
    assert [targets.get(name, "-") for name in given.split()] == expected.split()


def test_an_id_that_fits_two_clips_is_refused():
    with pytest.raises(InputError, match=r"1\.wav could be any of s1/1\.wav, s2/1\.wav"):
        match_ids(["s1/1.wav", "s2/1.wav"], ["1.wav"], "hyp")


@given(
    st.sets(st.lists(st.sampled_from("abc"), min_size=1, max_size=3).map("/".join), min_size=1), st.integers()
)
def test_a_moved_and_shuffled_set_pairs_with_itself(paths, seed):
    ids = sorted(f"{path}.wav" for path in paths)
    moved = {f"/data/{name}": name for name in random.Random(seed).sample(ids, len(ids))}
    assert match_ids(ids, list(moved), "hyp") == moved


def render_output(writer, names=("-a.wav", "b.wav")):
    segments = [
        Segment((Word("سلام", 0.5, 1, 0.9), Word("Open AI", 1, 2, 0.5))),
        Segment((Word("دنیا", 3, 4, 0.7),)),
    ]
    if writer == "line":
        return "".join(piece for name in names for piece in write_path_and_text(segments, name))
    return "".join(render(Transcript(segments, 5, path=name), writer).decode() for name in names)


@pytest.mark.parametrize("writer", ["line", "tsv", "json", "jsonl"])
@pytest.mark.parametrize("part", ["", "#2-7"])
def test_whatever_transcribe_prints(pair_contents, writer, part):
    references = "path\ttext\tstart\tend\n" + "".join(
        f"{name}\tx\t" + (part[1:].replace("-", "\t")) + "\n" for name in ("-a.wav", "b.wav")
    )
    system = pair_contents(render_output(writer, ("-a.wav" + part, "b.wav" + part)), references)
    assert (system.texts, system.extra) == (["سلام Open AI دنیا"] * 2, [])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (render_output("jsonl"), [0.9, 0.5, 0.5, 0.7]),
        (
            '{"id": "a", "text": "x y", '
            '"words": [{"word": " x", "probability": 1}, {"word": "y", "probability": 0}]}',
            [1, 0],
        ),
        ("path;text;confidence\na;x y;0,5", [0.5, 0.5]),
        ("a\tx y", []),
    ],
)
def test_confidences(tmp_path, content, expected):
    (tmp_path / "hyp").write_text(content, "utf-8")
    assert read_entries(tmp_path / "hyp")[0].parse_confidences() == expected


def test_timed_rows_go_to_their_excerpts(pair_contents):
    rows = ["path\tstart\tend\ttext", f"a.wav\t0\t1.5\t{A}", f"a.wav\t1.5\t1:00\t{B}"]
    assert pair_contents("\n".join([rows[0], *rows[:0:-1]]), "\n".join(rows)).texts == [A, B]
    assert pair_contents("\n".join([rows[0], *rows[:0:-1]])).texts == [f"{A} {B}", None]
