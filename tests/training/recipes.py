"""A recipe that trains in seconds."""

import shutil

import yaml

from fa_eg2.audio.media import load_audio
from fa_eg2.data.manifest import read_manifest
from tests.helpers import SAMPLE, SMOKE, encode_audio

CLIPS = read_manifest(SMOKE)
HELD_OUT = CLIPS[0].text.rstrip(".") + " رازداری"
SCHEDULE = {"epochs": 60, "learning_rate": 0.01, "warmup_steps": 5, "patience": 60}
RECIPE = {
    "output": "model",
    "speech": {
        "train": {"manifest": "train.tsv", "role": "train", "copies": 1},
        "loose": {"manifest": "train.tsv", "role": "inexact"},
        "dev": {"manifest": "dev.tsv", "role": "dev"},
        "test": {"manifest": "dev.tsv", "role": "test"},
    },
    "synthetic": {"noises": 2},
    "text": [{"path": "text.txt"}],
    "vocabulary": {"size": 40, "min_count": 1},
    "reader": {"layers": 3, "word_layers": 1, "d_model": 64, "heads": 2, "ffn": 64, "word_ffn": 64},
    "letters": SCHEDULE | {"relabel_at": [50]},
    "words": SCHEDULE
    | {
        "epochs": 10,
        "sentences_per_epoch": 300,
        "batch_frames": 1000,
        "sampled_words": 20,
        "learning_rate": 0.003,
    },
}


def write_recipe(directory, **overrides):
    """Dev has the training audio with another transcript, so the best epoch is the one that fits it best."""
    directory.mkdir(exist_ok=True)
    (directory / "other.wav").write_bytes(encode_audio(load_audio(CLIPS[0].path) * 0.99))
    shutil.copy(directory / "other.wav", directory / "copy.wav")
    rows = [f"{clip.path}\t{clip.text}" for clip in CLIPS]
    rows += ["nowhere.wav\tسلام", f"{SAMPLE}\t{'بسیار ' * 60}", f"{SAMPLE}\t{HELD_OUT}", "copy.wav\tپنهانی"]
    (directory / "train.tsv").write_text("\n".join(["path\ttext", *rows]), "utf-8")
    (directory / "dev.tsv").write_text(f"path\ttext\nother.wav\t{HELD_OUT}\n", "utf-8")
    (directory / "text.txt").write_text(f"{HELD_OUT}\nگربه شیر خورد\nگربه خوابید\n", "utf-8")
    (directory / "recipe.yaml").write_text(yaml.safe_dump(RECIPE | overrides))
    return directory / "recipe.yaml"
