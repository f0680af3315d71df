"""The accuracy of spelling restoration, hotwords and domain language models."""

import random
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import DEV, SHARED, TEST, load_manifest_clips, print_table_header, print_table_row

from fa_eg2 import Recognizer
from fa_eg2._io.text_files import read_lines
from fa_eg2.decoding.biasing.hotwords import Hotwords
from fa_eg2.decoding.decoder import Decoder
from fa_eg2.defaults import DOMAIN_LM_WEIGHT
from fa_eg2.evaluation.metrics.rules import FOLDED
from fa_eg2.evaluation.metrics.scores import compute_scores
from fa_eg2.lm.domain import build_domain_model, read_sentences
from fa_eg2.model.acoustic.posteriors import CLASS_COUNT, Posteriors
from fa_eg2.text.letters import (
    ALPHABET,
    BLANK,
    WRITTEN_CHARACTERS,
    ZWNJ,
    fold,
    normalize_letters,
    to_sounded_form,
)
from fa_eg2.text.normalize import UNKNOWN, split_words

SPELLING_CORPUS = SHARED / "text/ud-seraji.txt.xz"  # excluded from the shipped model's training data
MEDICAL_CORPUS = SHARED / "text/tico19.txt.xz"
RARE_RANK = 20_000  # a word is rare if this many others are more frequent


def measure_spelling(decoder: Decoder) -> None:
    """Decode one-hot posteriors of each sentence's letters, and compare the spelling with the source."""
    pairs: list[tuple[str, str]] = []
    for line in read_lines(SPELLING_CORPUS):
        expected = [
            word
            for word in re.findall(f"[{WRITTEN_CHARACTERS}]+", normalize_letters(line))
            if to_sounded_form(word)
        ]
        classes = [
            class_index
            for letter in to_sounded_form(" ".join(expected)) + " "
            for class_index in (ALPHABET.index(letter), BLANK)
        ]
        actual = decoder.decode_text([Posteriors(0, np.eye(CLASS_COUNT, dtype=np.float32)[classes])]).split()
        pairs += zip(expected, actual, strict=True)
    print_table_header("Words of held-out text", "Count", "Written as typed")
    for name, selected_pairs in (
        ("all", pairs),
        ("those with a ZWNJ", [pair for pair in pairs if ZWNJ in pair[0]]),
    ):
        print_table_row(
            name,
            len(selected_pairs),
            f"{100 * np.mean([expected == actual for expected, actual in selected_pairs]):.1f}%",
        )


def measure_biasing(recognizer: Recognizer, name: str, manifest: Path, medical_lm_path: Path) -> None:
    decoders, decoder = recognizer.decoders, recognizer.decoder
    references, clips = load_manifest_clips(manifest)
    recordings = list(recognizer.acoustic_model.compute_posteriors(clips))
    common_words = {fold(word) for word in recognizer.reader.directory.table.words[:RARE_RANK]}
    reference_words = {
        fold(word): word for text in references for word in split_words(text) if word != UNKNOWN
    }
    rare_words = {key: word for key, word in reference_words.items() if key not in common_words}
    unrelated_words = [
        word
        for word in recognizer.reader.directory.table.words[RARE_RANK:]
        if fold(word) not in reference_words
    ]

    def print_result(label: str, decoder: Decoder, hotwords: list[str]) -> None:
        texts = [decoder.decode_text(recording, Hotwords(hotwords)) for recording in recordings]
        pairs = zip(map(FOLDED.split_words, references), map(FOLDED.split_words, texts), strict=True)
        is_recognized = [
            word in hypothesis for reference, hypothesis in pairs for word in reference if word in rare_words
        ]
        print_table_row(
            label, compute_scores(references, texts).wer, f"{sum(is_recognized)} of {len(is_recognized)}"
        )

    print_table_header(name, "WER", "Rare words recognized")
    print_result("default", decoder, [])
    print_result(f"its {len(rare_words)} rare words as hotwords", decoder, list(rare_words.values()))
    print_result("200 unrelated hotwords", decoder, random.Random(0).sample(unrelated_words, 200))
    print_result(
        "an unrelated (medical) model",
        replace(
            decoder,
            lm=decoders.mix_language_models(decoders.open_domain_lm(medical_lm_path), DOMAIN_LM_WEIGHT),
        ),
        [],
    )


def main() -> None:
    recognizer = Recognizer.from_pretrained()
    measure_spelling(recognizer.decoder)
    with tempfile.TemporaryDirectory() as directory:
        medical_lm_path = Path(directory, "medical.arpa")
        build_domain_model(read_sentences([MEDICAL_CORPUS]), medical_lm_path, recognizer.decoders.speller)
        for name, manifest in (("Dev", DEV), ("Test", TEST)):
            measure_biasing(recognizer, name, manifest, medical_lm_path)


if __name__ == "__main__":
    main()
