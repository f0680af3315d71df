import json
import random
from pathlib import Path

import pytest

from fa_eg2.cli import main

RELEASED = Path(__file__).parents[1] / "fixtures/released"
SENTENCES = [
    "امروز هوا خیلی خوب است",
    "او بیست و سه سال دارد",
    "ما فردا به تهران می‌رویم",
    "این کتاب را دوست دارم",
    "قطار ساعت هشت حرکت کرد",
    "بچه‌ها در حیاط بازی می‌کنند",
]


@pytest.fixture
def run_cli(capsys, monkeypatch, tmp_path):
    """Runs a command that needs no recogniser in `tmp_path`, and returns its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run_cli(*arguments):
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run_cli


def write_tsv(name, rows, header=""):
    """A TSV file. Bare texts get the ids 0.wav, 1.wav and so on."""
    rows = [(f"{index}.wav", row) if isinstance(row, str) else row for index, row in enumerate(rows)]
    with open(name, "w", encoding="utf-8") as file:
        file.writelines([header + "\n"] * bool(header) + ["\t".join(map(str, row)) + "\n" for row in rows])
    return name


def score_as_json(run_cli, references, *systems, flags=(), header=""):
    """Return the output of `score --json` for these rows."""
    files = [write_tsv(f"s{index}.tsv", rows) for index, rows in enumerate(systems)]
    status, stdout, stderr = run_cli(
        "score", "--test-set", write_tsv("ref.tsv", references, header), *files, "--json", *flags
    )
    assert status == 0, stderr
    return json.loads(stdout)


def generate_sentences(count, words=8, seed=0):
    """Generate distinct sentences of nonsense words."""
    rng = random.Random(seed)
    return [
        " ".join("".join(rng.choices("بپتجچخدرزسشفکگلمنوهی", k=5)) for _ in range(words))
        for _ in range(count)
    ]


def corrupt_words(texts, error_rate, seed):
    """Replace a fraction `error_rate` of the words."""
    rng = random.Random(seed)
    return [
        " ".join(
            f"{word[:3]}غ{'ظطضصث'[seed]}" if rng.random() < error_rate else word for word in text.split()
        )
        for text in texts
    ]
