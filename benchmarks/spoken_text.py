"""The gain from the model-written conversation, at each doubling of its size.

The general model here has none of that text, and the rescoring head is left out.
"""

import random
import tempfile
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from common import ROOT, SHARED, compute_posteriors, print_table_header, print_table_row
from held_out import load_evaluation_set

from fa_eg2 import Recognizer
from fa_eg2.data.corpora.splits import Splits
from fa_eg2.data.corpora.text import Corpus
from fa_eg2.lm.mixture import LanguageModel
from fa_eg2.lm.ngram_file import NgramFile
from fa_eg2.lm.ngrams import train_ngrams
from fa_eg2.text.normalize import split_sentences
from fa_eg2.text.packed import PackedText
from fa_eg2.training.config import load_config
from fa_eg2.training.export.tuning import DevSet, score_dev_set
from fa_eg2.training.language_models import build_language_models

SETS = ("dialogues", "dev", "prose")
WORD_COUNTS = (0, 32_000, 64_000, 128_000, 256_000, 512_000)


def encode_set(recognizer: Recognizer, name: str) -> DevSet:
    pairs = zip(*load_evaluation_set(name), strict=True)
    return [(text, compute_posteriors(recognizer, samples)) for text, samples in pairs]


def main(directory: Path) -> None:
    config = load_config(ROOT / "config/bundled.yaml", data_root=SHARED)
    public_text = [text for text in config.text if not Path(text.path).is_relative_to(ROOT / "corpus")]
    config = config.model_copy(update={"text": public_text, "work": directory, "cache": directory})
    corpus = Corpus(config, splits := Splits(config.speech, config.source_directory))
    general, _ = map(NgramFile.open, build_language_models(config, corpus).values())
    files = sorted(ROOT.glob("corpus/spoken/*.txt"))
    conversations = [text for file in files for text in file.read_text("utf-8").split("\n\n")]
    random.Random(0).shuffle(conversations)
    sentences = [words for text in conversations for words in split_sentences(text)]
    sentences = [[*map(corpus.words.spell, words)] for words in sentences if not splits.is_held_out(words)]
    totals = list(accumulate(map(len, sentences)))

    recognizer = Recognizer.from_pretrained(decoder="letters")
    decoder = replace(recognizer.decoder, rescoring_head=None)
    dev_sets = [encode_set(recognizer, name) for name in SETS]

    def print_error_rates(label: object, spoken: NgramFile | None) -> None:
        trial = replace(decoder, lm=LanguageModel([(general, 1.0)], spoken))
        print_table_row(label, *(score_dev_set(trial, dev_set).wer for dev_set in dev_sets))

    print_table_header("Words added to the spoken model", *SETS)
    print_error_rates("no spoken model", None)
    for word_count in WORD_COUNTS:
        added = [(words, 1.0) for words, total in zip(sentences, totals, strict=True) if total <= word_count]
        text, path = PackedText.pack([*corpus.spoken_text, *added]), directory / "spoken.arpa"
        train_ngrams(
            text, path, order=config.language_model.order, max_ngrams=config.language_model.max_ngrams
        )
        print_error_rates(sum(len(words) for words, _ in added), NgramFile.open(path))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
