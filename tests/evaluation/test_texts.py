"""Subtitles, plain text and folders of them, as references and as transcripts."""

import pytest

from fa_eg2 import InputError, Segment, Transcript, Word
from fa_eg2.evaluation.inputs.hypotheses import read_systems
from fa_eg2.evaluation.inputs.pairing import pair_transcripts
from fa_eg2.evaluation.inputs.references import References, read_test_set
from fa_eg2.formats.writers import write_path_and_text

SENTENCES = ["سلام، دنیا.", "شب خوش؟", "تا فردا."]
TEXT = " ".join(SENTENCES)


def make_dialogue(*speakers):
    return tuple(
        Segment(
            tuple(Word(word, 3 * index + n, 3 * index + n + 1, 1) for n, word in enumerate(text.split())),
            speaker=speaker,
        )
        for index, (text, speaker) in enumerate(zip(SENTENCES, speakers, strict=True))
    )


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, "utf-8")


def pair_files(references, transcripts):
    return pair_transcripts(References.read(references), *read_systems([transcripts]))


@pytest.mark.parametrize("speakers", [(None,) * 3, (1, 2, 1), ("Ali", "خانم احمدی", "Ali")])
@pytest.mark.parametrize("kind", ["txt", "srt", "vtt", "ass", "md", "docx"])
def test_our_documents_score_as_their_words(tmp_path, kind, speakers):
    Transcript(make_dialogue(*speakers), 9, 0).save(tmp_path / f"ours.{kind}")
    write_files(tmp_path, {"corrected.txt": TEXT})
    assert pair_files(tmp_path / "corrected.txt", tmp_path / f"ours.{kind}").texts == [TEXT]
    assert References.read(tmp_path / f"ours.{kind}").texts == [TEXT]


@pytest.mark.parametrize("speakers", [(1, 1, 1), (1, 2, 1), ("Ali", "خانم احمدی", "Ali")])
def test_our_default_lines_score_without_their_labels(tmp_path, speakers):
    write_files(tmp_path, {"talk.fa.srt": f"1\n00:00:01,000 --> 00:00:02,000\n{TEXT}\n"})
    write_files(
        tmp_path,
        {"ours.txt": "".join(write_path_and_text(make_dialogue(*speakers), "talk.mp4")) + "other.mp4\tنه\n"},
    )
    assert pair_files(tmp_path / "talk.fa.srt", tmp_path / "ours.txt").texts == [TEXT]


def test_a_directory_of_texts_beside_their_recordings_is_a_test_set(tmp_path):
    write_files(
        tmp_path, {"a.txt": "الف", "a.MP3": "", "sub/b.txt": "نه", "sub/b.vtt": "WEBVTT\n\n0:01 --> 0:02\nب"}
    )
    actual = [(clip.path, clip.text) for clip in read_test_set(tmp_path)]
    assert actual == [(tmp_path / "a.MP3", "الف"), (tmp_path / "sub/b.vtt", "ب")]
    assert read_test_set(tmp_path / "a.txt")[0].path == tmp_path / "a.MP3"


def test_partial_transcripts_and_the_stale_ones_beside_them_are_not_scored(tmp_path, caplog):
    write_files(
        tmp_path, {"set.tsv": "".join(f"{name}.wav\tمتن\n" for name in ("a", "b", "c", "d", "d.partial"))}
    )
    names = ("sub/a", "b.partial", "c", "c.partial", "d", "d.partial", ".hidden")
    write_files(tmp_path / "out", {f"{name}.txt": "یک\nدو\n" for name in names})
    system = pair_files(tmp_path / "set.tsv", tmp_path / "out")
    assert (system.texts, system.extra) == (["یک دو", None, None, "یک دو", "یک دو"], [])
    assert "older than the partial transcript beside it, so not scored (1): c.txt" in caplog.text


def test_a_reference_with_leading_timestamps_is_not_a_table(tmp_path):
    write_files(
        tmp_path, {"talk.txt": "".join(f"00:00:0{index} {text}\n" for index, text in enumerate(SENTENCES))}
    )
    assert References.read(tmp_path / "talk.txt").texts == [TEXT]


def test_a_reference_in_an_unsupported_format_is_rejected_by_name(tmp_path):
    write_files(tmp_path, {"talk.sbv": f"0:00:01.000,0:00:02.000\n{TEXT}\n"})
    with pytest.raises(InputError, match="an SBV file"):
        References.read(tmp_path / "talk.sbv")
