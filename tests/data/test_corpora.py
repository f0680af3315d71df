import json
import shutil
from itertools import islice

import numpy as np
import pytest
import yaml

from fa_eg2 import InputError, Recognizer
from fa_eg2._io.files import write_text
from fa_eg2._io.text_files import read_lines
from fa_eg2.audio.media import load_audio
from fa_eg2.data.clips import ClipLoader
from fa_eg2.data.corpora.config import SpeechSource
from fa_eg2.data.corpora.sources import read_text_lines, resolve_text_files
from fa_eg2.data.corpora.splits import Splits, read_split
from fa_eg2.data.manifest import Clip, read_manifest
from fa_eg2.training.config import load_config
from tests.helpers import ROOT, SAMPLE, encode_audio, run_command
from tests.hub import write_parquet
from tests.training.recipes import CLIPS, RECIPE

TEXTS = [clip.text for clip in CLIPS]


def embed_audio(clip):
    return {"bytes": clip.path.read_bytes(), "path": "../../" + clip.path.name}


def write_hub_corpus(directory):
    write_parquet(
        directory / "data/train-00000-of-00001.parquet", [{"audio": embed_audio(CLIPS[0]), "text": "نه"}]
    )
    for index in (0, 1):
        rows = [{"audio": embed_audio(clip), "text": clip.text} for clip in CLIPS[2 * index : 2 * index + 2]]
        write_parquet(directory / f"data/test-0000{index}-of-00002.parquet", rows)
    return directory


def write_fleurs_corpus(directory):
    rows = [
        {
            "path": "/gone.wav",
            "audio": embed_audio(clip),
            "transcription": "نه",
            "raw_transcription": clip.text,
        }
        for clip in CLIPS
    ]
    write_parquet(directory / "fa_ir/test/0000.parquet", rows)
    return directory / "fa_ir/test/*.parquet"


def write_common_voice_corpus(directory):
    shutil.copytree(CLIPS[0].path.parent, directory / "cv/fa/clips")
    rows = ["client_id\tpath\tsentence", *(f"x\t{clip.path.name}\t{clip.text}" for clip in CLIPS)]
    for name, count in {"test": 5, "train": 2, "validated": 2, "invalidated": 2}.items():
        (directory / f"cv/fa/{name}.tsv").write_text("\n".join(rows[:count]), "utf-8")
    return directory


def write_nemo_corpus(directory):
    waveforms = [load_audio(clip.path) for clip in CLIPS]
    (directory / "long.wav").write_bytes(encode_audio(np.concatenate(waveforms)))
    lengths = [len(waveform) / 16000 for waveform in waveforms]
    rows = [
        {
            "audio_filepath": "long.wav",
            "offset": sum(lengths[:index]),
            "duration": lengths[index],
            "text": text,
        }
        for index, text in enumerate(TEXTS)
    ]
    (directory / "all.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return directory / "all.jsonl"


@pytest.mark.parametrize(
    "write_corpus", [write_hub_corpus, write_fleurs_corpus, write_common_voice_corpus, write_nemo_corpus]
)
def test_every_layout_exports_the_same_test_set(tmp_path, cli, write_corpus):
    (source := tmp_path / "corpus").mkdir()
    assert cli("data", "export-test", write_corpus(source), "--out", tmp_path / "out")[0] == 0
    shutil.rmtree(source)
    clips = read_manifest(tmp_path / "out/test.tsv")
    assert [clip.text for clip in clips] == TEXTS
    for clip, original in zip(clips, CLIPS, strict=True):
        np.testing.assert_allclose(load_audio(clip.path), load_audio(original.path), atol=1e-4)


def test_an_export_replaces_nothing(tmp_path, cli):
    status, _, stderr = cli("data", "export-test", write_hub_corpus(tmp_path), "--out", tmp_path)
    assert (status, "is not empty" in stderr) == (1, True)


@pytest.mark.parametrize(
    ("name", "rows", "cause"),
    [
        ("test.parquet", [{"text": "سلام"}], "no audio column"),
        (
            "test.parquet",
            [{"audio": embed_audio(CLIPS[0]), "label": 1}],
            "no text column; it has audio, label",
        ),
        ("other.parquet", [{"text": "سلام"}], "found no test files"),
    ],
)
def test_an_incomplete_corpus_error_names_the_missing_part(tmp_path, name, rows, cause):
    write_parquet(tmp_path / "corpus" / name, rows)
    with pytest.raises(InputError, match=cause):
        read_split(SpeechSource(manifest=tmp_path / "corpus", role="test"), tmp_path / "store")


def test_text_reads_alike_from_lines_jsonl_and_parquet(tmp_path):
    write_parquet(tmp_path / "a/0.parquet", [{"id": 1, "text": text} for text in TEXTS])
    write_text(tmp_path / "b/0.jsonl", "\n".join(json.dumps({"id": 1, "text": text}) for text in TEXTS))
    write_text(tmp_path / "c/0.txt", "\n".join(TEXTS))
    for name in "abc":
        assert list(read_text_lines(resolve_text_files(str(tmp_path / name), tmp_path))) == TEXTS


def test_two_languages_in_one_directory_are_not_mixed(tmp_path):
    for language in ("fa_ir", "en_us"):
        write_hub_corpus(tmp_path / language)
    with pytest.raises(InputError, match="name one"):
        read_split(SpeechSource(manifest=tmp_path, role="test"), tmp_path / "store")


def test_overlapping_excerpts_leak_and_others_do_not(tmp_path):
    (tmp_path / "dev.csv").write_text(f"path,text,start,end\n{SAMPLE},سلام,0.5,1\n", "utf-8")
    splits = Splits({"dev": SpeechSource(manifest=tmp_path / "dev.csv", role="dev")}, tmp_path)
    spans = [(0, 0.5), (0.9, 2), (1, None), (0, None)]
    assert [bool(splits.find_leak(Clip(SAMPLE, "نه", "", *span))) for span in spans] == [
        False,
        True,
        False,
        True,
    ]


def test_a_dev_split_that_is_set_aside_shares_no_sentence(tmp_path):
    (tmp_path / "all.tsv").write_text(
        "path\ttext\n" + "".join(f"{index}.wav\t{index % 20}\n" for index in range(60))
    )
    splits = Splits({"all": SpeechSource(manifest=tmp_path / "all.tsv", role="train")}, tmp_path)
    train, dev = ([clip.text for clip in splits.iterate_clips(role)] for role in ("train", "dev"))
    assert (len(train), len(dev)) == (54, 6)
    assert set(train).isdisjoint(dev)


def test_the_full_recipe_runs_from_a_hub_and_then_without_it(tmp_path, hub, shared_directory):
    """The shipped config, with a tiny reader and schedule."""
    full = yaml.safe_load((ROOT / "config/persian.yaml").read_text("utf-8"))
    assert load_config(ROOT / "config/persian.yaml").reader.d_model == 512
    speech, load_clip = hub.files / "pymmdrza/Common-Voice-Speech-26.0-Persian-Clean/data", ClipLoader()
    clips = read_manifest(shared_directory / "speech/common-voice/train.tsv")[:14]
    rows = [
        {"audio": {"bytes": encode_audio(load_clip(clip), rate=24000), "path": None}, "text": clip.text}
        for clip in clips
    ]
    broken = {"audio": {"bytes": b"no sound", "path": "x.wav"}, "text": "خراب"}
    parts = {"train-0": rows[:5], "train-1": [*rows[5:10], broken, rows[13]], "validation-0": rows[10:12]}
    for name, part in (parts | {"test-0": rows[12:]}).items():
        write_parquet(speech / f"{name}.parquet", part)
    lines = list(islice(read_lines(shared_directory / "text/ntrex.txt.xz"), 40))
    for index in (0, 1):
        documents = [{"text": "\n".join(lines[index::2])}, {"text": None}]
        write_parquet(hub.files / f"PersianML/persian-text-corpus/data/train-{index}.parquet", documents)
    small = {
        "reader": RECIPE["reader"],
        "vocabulary": {"size": 100},
        "synthetic": {"noises": 1},
        "letters": full["letters"] | {"epochs": 2},
        "words": full["words"] | {"epochs": 1, "sentences_per_epoch": 50},
    }
    (config := tmp_path / "config/persian.yaml").parent.mkdir()
    config.write_text(yaml.safe_dump(full | small))

    _, stderr = run_command("train", "--config", config, **hub.environment)
    assert "train: 2 of 12 clips are left out" in stderr
    assert "test: WER" in stderr
    assert len(hub.fetched) == 5  # one shard of the text
    assert Recognizer.from_pretrained(tmp_path / "checkpoints/persian").transcribe(SAMPLE).duration > 1
    assert (tmp_path / "checkpoints/persian/curves.png").read_bytes().startswith(b"\x89PNG")

    shutil.rmtree(hub.files)
    _, stderr = run_command("train", "--config", config, **hub.environment)
    assert "test: WER" in stderr
    assert "epoch" not in stderr
