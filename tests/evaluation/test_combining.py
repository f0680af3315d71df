import json
import re
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from fa_eg2.evaluation.combining.candidate import Candidate
from fa_eg2.evaluation.combining.mbr import combine_mbr
from fa_eg2.evaluation.combining.rover import combine_rover
from fa_eg2.evaluation.metrics.confusion_network import build_confusion_network
from tests.evaluation import scoring_helpers
from tests.evaluation.scoring_helpers import corrupt_words, generate_sentences, write_tsv

run_cli = scoring_helpers.run_cli
texts = st.lists(st.sampled_from(["ab", "ac", "d", "e", "de"]), max_size=7).map(" ".join)


def combine_texts(*texts):
    return combine_rover([Candidate(text) for text in texts])


def write_systems(*systems):
    return [write_tsv(f"s{index}.tsv", rows) for index, rows in enumerate(systems)]


@pytest.mark.parametrize(
    ("expected", "texts"),
    [
        ("a b c", ["a c", "a b c", "x a b c"]),
        ("a c", ["a b c", "a c", "a c d"]),
        ("a b", ["", "a b", "a b"]),
        ("", ["a", "", ""]),
        ("x b", ["x", "y b", "b z"]),
        ("a b c", ["x b c", "a y c", "a b z"]),
        ("a b", ["a b", "a x"]),
        ("کتاب", ["کباب", "کتاب", "کتان"]),
        ("آن‌ها می‌روند", ["او میدوند", "آن‌ها می‌روند", "آن ها می روند"]),
        ("کتاب.", ["كتاب", "کتاب.", "کتاب."]),
    ],
)
def test_rover(expected, texts):
    assert combine_texts(*texts) == expected


@settings(max_examples=300)
@given(texts, st.lists(texts, max_size=2), st.data())
def test_a_majority_of_one_text_wins_in_any_order(text, others, data):
    all_texts = data.draw(st.permutations(others + [text] * (len(others) + 1)))
    assert combine_texts(*all_texts).replace(" ", "") == text.replace(" ", "")


@given(st.lists(st.lists(st.sampled_from("abcd"), max_size=60), min_size=1, max_size=4))
def test_the_network_keeps_every_transcript(transcripts):
    slots = build_confusion_network(transcripts)
    assert [
        [slot[index] for slot in slots if slot[index]] for index in range(len(transcripts))
    ] == transcripts


def test_long_transcripts_are_corrected_word_by_word():
    words = generate_sentences(1, 3000)[0].split()
    systems = [
        " ".join(
            {0: "", 10: "غلط", 20: f"{word} اضافه"}.get((index + 3 * n) % 30, word)
            for index, word in enumerate(words)
        )
        for n in range(3)
    ]
    assert combine_texts(*systems).split() == words
    assert (
        combine_texts(generate_sentences(1, 400, seed=1)[0], *[" ".join(words[:400])] * 2).split()
        == words[:400]
    )


@given(st.lists(texts, min_size=1, max_size=5))
def test_mbr_keeps_the_first_of_the_closest_candidates(texts):
    def compute_risk(text):
        return sum(Levenshtein.distance(text.replace(" ", ""), other.replace(" ", "")) for other in texts)

    assert combine_mbr([Candidate(text) for text in texts]) == min(texts, key=compute_risk)


def test_clips_pair_by_id_and_a_missing_one_is_no_vote(run_cli):
    systems = [("a.wav", "یک دو")], [("d/b.wav", "سه"), ("d/a.wav", "یک ده")], [("a", "یک ده")]
    status, stdout, stderr = run_cli("combine", *write_systems(*systems))
    assert (status, stdout) == (0, "a.wav\tیک ده\nd/b.wav\tسه\n")
    assert stderr.count("missing, so without a vote (1): d/b.wav") == 2


@pytest.mark.parametrize(
    "flags",
    [
        ("--weights", "1,1,3"),
        ("--method", "weighted", "--dev-wer", "60,50%,10"),
        ("--dev-wer", "0.06,0.05,0"),
        ("--method", "mbr", "--weights", "1,1,3"),
        ("--dev-set", "dev", "--dev-hyps", "d0", "d1", "d2"),
    ],
)
def test_a_trusted_system_outvotes_two_others(run_cli, flags):
    for name, text in {"dev": "a b c d", "d0": "a", "d1": "d", "d2": "a b c"}.items():
        write_tsv(name, [("dev.wav", text)])
    assert run_cli("combine", *write_systems(["یک"], ["یک"], ["دو"]), *flags)[1] == "0.wav\tدو\n"


def test_the_more_confident_word_wins(run_cli):
    for name, words in {"a": {"یک": 0.9, "دو": 0.2}, "b": {"یخ": 0.3, "ده": 0.8}}.items():
        fields = [{"text": word, "confidence": value} for word, value in words.items()]
        Path(name).write_text(
            json.dumps({"path": "x", "text": " ".join(words), "segments": [{"words": fields}]})
        )
    assert run_cli("combine", "a", "b", "--method", "weighted")[1] == "x\tیک ده\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("s0.tsv", "from 2 to"),
        ("s0.tsv s2.tsv", "no clip in common"),
        ("s0.tsv s1.tsv --method weighted", "no word confidences"),
        ("s0.tsv s1.tsv --weights 1,2,3", "one value for each"),
        ("s0.tsv s1.tsv --method rover --weights 1,2", "one vote"),
        ("s0.tsv s1.tsv --dev-set s2.tsv", "--dev-hyps"),
        ("s0.tsv s1.tsv --submission out.zip", "need --test-set"),
    ],
)
def test_wrong_requests_name_the_cause(run_cli, arguments, cause):
    write_systems(["یک"], ["دو"], [("other.wav", "سه")])
    status, stdout, stderr = run_cli("combine", *arguments.split())
    assert (status, stdout) == (1, "")
    assert cause in stderr


def test_with_references_it_shows_the_oracle_and_each_system_left_out(run_cli):
    systems = write_systems(["x b c d", "a b c d"], ["a y c d", "x x x x"], ["a b z z", "a b c d"])
    _, stdout, stderr = run_cli(
        "combine", *systems, "--test-set", write_tsv("ref", ["a b c d"] * 2), "--rule", "wer"
    )
    assert stdout == "0.wav\ta b c d\n1.wav\ta b c d\n"
    assert {name: float(rate) for name, rate in re.findall(r"(?m)^(\w.*?)  +([\d.]+)$", stderr)} == {
        **{"s0": 12.5, "s1": 62.5, "s2": 25, "combined": 0, "oracle": 12.5},
        **{"without s0": 62.5, "without s1": 12.5, "without s2": 12.5},
    }
    assert "Recommended: use s0 alone; the difference is within noise" in stderr


def test_a_real_gain_is_recommended_and_can_be_submitted(run_cli):
    references = generate_sentences(50)
    systems = write_systems(*(corrupt_words(references, 0.15, seed) for seed in range(3)))
    flags = ("--test-set", write_tsv("ref", references), "--submission", "out.zip", "--report", "r.html")
    status, stdout, stderr = run_cli("combine", *systems, *flags)
    assert (status, "Recommended: use the combination" in stderr) == (0, True)
    with zipfile.ZipFile("out.zip") as archive:
        assert archive.read("predictions.txt").decode() == re.sub(r".*\t", "", stdout)
    assert "<bdi>combined</bdi>" in Path("r.html").read_text("utf-8")


def test_the_result_goes_to_a_new_file_and_never_over_an_input(run_cli):
    command = ("combine", *write_systems(["یک"], ["دو"], ["دو"]), "-o")
    assert run_cli(*command, "out.tsv")[:2] == (0, "")
    assert Path("out.tsv").read_text("utf-8") == "0.wav\tدو\n"
    assert run_cli(*command, "out.tsv")[0] == run_cli(*command, "s0.tsv", "--overwrite")[0] == 1


def test_weights_from_the_test_clips_log_a_warning(run_cli):
    stderr = run_cli(
        "combine", *write_systems(["یک"], ["دو"]), "--test-set", write_tsv("ref", ["دو"]), "--dev-set", "ref"
    )[2]
    assert "in the test set too, which flatters the result (1): 0.wav" in stderr
