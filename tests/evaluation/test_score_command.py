import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from fa_eg2 import InputError
from fa_eg2.evaluation.report.submission import write_submission
from tests.evaluation import scoring_helpers
from tests.evaluation.scoring_helpers import (
    RELEASED,
    SENTENCES,
    corrupt_words,
    generate_sentences,
    score_as_json,
    write_tsv,
)
from tests.helpers import encode_audio

run_cli = scoring_helpers.run_cli


def find_faults(run_cli, references, transcripts, **options):
    result = score_as_json(run_cli, references, transcripts, **options)
    return {fault["kind"]: fault for fault in result["faults"] + result["systems"][0]["faults"]}


def test_mismatched_ids_are_named_and_missing_ones_count(run_cli):
    rows = [("2.wav", SENTENCES[2]), ("other.wav", "سلام"), ("0.wav", SENTENCES[0]), ("2.wav", SENTENCES[2])]
    status, stdout, stderr = run_cli(
        "score", "--test-set", write_tsv("ref.tsv", SENTENCES[:3]), write_tsv("hyp.tsv", rows)
    )
    assert (status, stdout.splitlines()[0]) == (
        0,
        "WER 37.5  strict WER 37.5  CER 30.2  (3 clips, 1 missing)",
    )
    named = [(line.split()[3].strip(","), line.split()[-1]) for line in stderr.splitlines()]
    assert named == [("missing", "1.wav"), ("extra", "other.wav"), ("duplicates", "2.wav")]
    assert run_cli("score", "--test-set", "ref.tsv", "hyp.tsv", "--max-wer", 37)[0] == 1


def test_a_test_set_with_two_texts_for_a_clip_is_refused(run_cli):
    status, stdout, stderr = run_cli(
        "score", "--test-set", write_tsv("r", [("a", "یک"), ("a", "دو")]), write_tsv("h", [("a", "یک")])
    )
    assert (status, stdout) == (1, "")
    assert "duplicate ids with different texts" in stderr


def test_kinds_breakdowns_and_unknown_words(run_cli):
    Path("words.txt").write_text("يك دو\nسه چهار\n", "utf-8")
    references = [("a", "یک دو سه چهار پنج", "Sara", 2), ("b", "شش یک", "Ali", 40)]
    result = score_as_json(
        run_cli,
        references,
        [("a", "یک ده سه پنج"), ("b", "هفت هشت یک")],
        flags=("--known-words", "words.txt", "--rule", "strict,PESTE"),
        header="path\ttext\tspeaker\tduration",
    )
    (system,) = result["systems"]
    expected = {
        "errors": 4,
        "length": 7,
        "substitutions": 2,
        "deletions": 1,
        "insertions": 1,
        "interval": None,
    }
    assert system["strict_wer"] == system["peste_wer"] == {"rate": pytest.approx(400 / 7), **expected}
    assert "wer" not in system
    assert (result["oov"]["rate"], system["oov_found"]) == (pytest.approx(200 / 7), 1)
    rates = {
        kind: {g["name"]: g["rates"]["s0"] for g in groups} for kind, groups in result["breakdowns"].items()
    }
    assert rates == {
        "speaker": {"Sara": 40, "Ali": 100},
        "words": {"1–2": 100, "3–5": 40},
        "seconds": {"0–3": 40, "30–60": 100},
    }


def test_the_paired_test_tells_a_real_gap_from_noise(run_cli):
    references = generate_sentences(60)
    systems = (
        corrupt_words(references, 0.5, 0),
        corrupt_words(references, 0.2, 1),
        corrupt_words(references, 0.2, 2),
    )
    result = score_as_json(run_cli, references, *systems, flags=("--rule", "wer"))
    tests = {frozenset((d["better"], d["worse"])): d for d in result["differences"]}
    real, noise = tests[frozenset(("s1", "s0"))], tests[frozenset(("s1", "s2"))]
    assert (real["better"], real["p"] < 0.001, noise["p"] > 0.05) == ("s1", True, True)
    assert 20 < real["interval"][0] < real["points"] < real["interval"][1] < 40
    assert noise["interval"][0] < 0 < noise["interval"][1]


def test_the_verdict_names_the_better_system(run_cli):
    references = generate_sentences(30)
    stdout = run_cli(
        "score",
        "--test-set",
        write_tsv("r", references),
        write_tsv("weak", corrupt_words(references, 0.5, 0)),
        write_tsv("good", references),
    )[1]
    assert stdout.count("good is better") == 3


def test_the_figures_of_format_1_are_still_given(run_cli, monkeypatch):
    monkeypatch.chdir(RELEASED / "score-json-1")
    flags = "--json --rule wer,strict,cer,peste --known-words a.tsv".split()
    stdout = run_cli("score", "--test-set", "test.tsv", "a.tsv", "b.tsv", *flags)[1]
    assert json.loads(stdout) == json.loads(Path("figures.json").read_bytes())


def test_the_numbers_rule_and_its_report(run_cli):
    files = write_tsv("r", ["او ۲۳ سال دارد"]), write_tsv("h", ["او بیست و سه سال دارد"])
    stdout = run_cli("score", "--test-set", *files, "--rule", "numbers,wer", "--report", "r.html")[1]
    assert stdout.startswith("numbers WER 0.0  WER 75.0")
    assert "<span>بیست</span>" in Path("r.html").read_text("utf-8")


def test_systems_with_one_file_name_are_told_apart(run_cli):
    for directory in "ab":
        Path(directory).mkdir()
        write_tsv(f"{directory}/test.hypotheses.tsv", SENTENCES)
    stdout = run_cli(
        "score", "--test-set", write_tsv("r", SENTENCES), "a/test.hypotheses.tsv", "b/test.hypotheses.tsv"
    )[1]
    assert [line[0] for line in stdout.splitlines()[:2]] == ["a", "b"]


def test_a_system_does_not_differ_from_itself(run_cli):
    stdout = run_cli(
        "score", "--test-set", write_tsv("r", SENTENCES), write_tsv("h", SENTENCES[:4]), "h", "--rule", "wer"
    )[1]
    assert "h (1) h (2) WER 0.0 0.0 to 0.0 1.000 within noise" in " ".join(stdout.split())


@pytest.mark.parametrize("error_rate", [0, 0.3, 1])
def test_a_weak_model_is_not_a_fault(run_cli, error_rate):
    references = generate_sentences(15) + generate_sentences(3, 100, seed=1)
    assert find_faults(run_cli, references, corrupt_words(references, error_rate, 0)) == {}


@pytest.mark.parametrize("start", [0, 30])
def test_a_dropped_line_is_flagged(run_cli, start):
    references = generate_sentences(40)
    hypotheses = corrupt_words(references, 0.2, 0)
    fault = find_faults(run_cli, references, hypotheses[:start] + hypotheses[start + 1 :])["mispaired"]
    assert fault["ids"] == [f"{index}.wav" for index in range(start, 39)]
    assert "mostly 1 down the test set; re-pairing takes their WER from 100 to" in fault["message"]


@pytest.mark.parametrize(
    ("kind", "hypothesis"),
    [
        ("emptied", "???? ?? ???"),
        ("loop", "امروز " + "هوا خیلی " * 4),
        ("loop", "امروز هوا خیل" + "ی" * 30),
        ("blank", ""),
        ("script", "The weather is fine"),
    ],
)
def test_faults_in_a_transcript(run_cli, kind, hypothesis):
    result = find_faults(run_cli, SENTENCES[:3], [hypothesis, *SENTENCES[1:3]])
    assert {name: fault["ids"] for name, fault in result.items()} == {kind: ["0.wav"]}


def test_a_repetition_in_the_reference_is_not_a_loop(run_cli):
    assert find_faults(run_cli, ["گفت نه نه نه نه نه هرگز"], ["گفتم نه نه نه نه نه هرگز"]) == {}


def test_references_that_are_emptied_or_scored_against_themselves(run_cli):
    references = [*generate_sentences(20), "..."]
    assert find_faults(run_cli, references, references).keys() == {"emptied", "copied"}


def test_long_clips_that_are_cut_short(run_cli):
    (reference,) = generate_sentences(1, 90)
    assert (
        "(30 against the references' 90)"
        in find_faults(run_cli, [reference], [reference[:179]])["cut"]["message"]
    )
    Path("0.wav").write_bytes(encode_audio(np.zeros(16000 * 30)))
    assert (
        "a second (0.3 against the references' 1.0)"
        in find_faults(run_cli, [reference[:179]], [reference[:53]])["cut"]["message"]
    )
    assert (
        "references have far too few"
        in find_faults(run_cli, [reference[:17]], [reference[:17]])["cut"]["message"]
    )


def read_submission(name="out.zip"):
    with zipfile.ZipFile(name) as archive:
        assert archive.namelist() == ["predictions.txt"]
        return archive.read("predictions.txt").decode()


def test_a_submission_follows_the_rows_of_a_blind_test_set(run_cli):
    Path("blind.csv").write_text("path\nc.wav\na.wav\nb.wav\n")
    Path("hyp.jsonl").write_text('{"id": "b", "text": "x\\ny\\u2028z"}\n{"id": "c", "text": "سه"}\n', "utf-8")
    command = ("score", "--test-set", "blind.csv", "hyp.jsonl", "--submission", "out.zip")
    status, _, stderr = run_cli(*command)
    assert (status, read_submission()) == (1, "سه\n\nx y z\n")
    assert "a.wav" in stderr
    write_tsv("hyp.jsonl", [("a", "یک"), ("b", "دو"), ("c", "سه")])
    assert (run_cli(*command)[0], read_submission()) == (0, "سه\nیک\nدو\n")
    assert "no transcripts" in run_cli(*command[:4])[2]


def test_a_submission_with_the_wrong_count_is_not_written(tmp_path):
    with pytest.raises(InputError, match="2 lines for 3 rows"):
        write_submission(tmp_path / "out.zip", ["a", "b"], 3)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("flag", ["--report", "--submission"])
def test_no_output_replaces_an_input_or_a_users_file(run_cli, flag):
    command = ("score", "--test-set", write_tsv("ref.tsv", SENTENCES), write_tsv("hyp.tsv", SENTENCES), flag)
    before = Path("hyp.tsv").read_bytes()
    Path("mine").write_bytes(before)
    assert run_cli(*command, "./hyp.tsv", "--overwrite")[0] == run_cli(*command, "mine")[0] == 1
    assert Path("hyp.tsv").read_bytes() == Path("mine").read_bytes() == before
    assert run_cli(*command, "mine", "--overwrite")[0] == run_cli(*command, "mine")[0] == 0


def test_scoring_needs_only_the_base_install(run_cli):
    command = [
        "score",
        "--test-set",
        write_tsv("r", SENTENCES),
        write_tsv("h", SENTENCES),
        "--report",
        "r.html",
    ]
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fa_eg2", *command], capture_output=True, check=True
    )
    assert not any(
        f" {name}".encode() in process.stderr for name in ("torch", "matplotlib", "scipy", "onnxruntime")
    )


def test_baseline_scores_match_the_independent_scorer(run_cli, shared_directory):
    for baseline in (shared_directory / "peers").glob("*.tsv"):
        files = [shared_directory / "speech/common-voice/test.tsv", baseline]
        expected = subprocess.check_output([sys.executable, shared_directory / "score.py", *files], text=True)
        assert run_cli("score", "--test-set", *files)[1].startswith(expected)
