from fa_eg2.lm.ngram_file import NgramFile
from fa_eg2.lm.ngrams import train_ngrams
from fa_eg2.text.packed import PackedText

TEXT = ["من به خانه می‌روم", "او به خانه رفت", "من به مدرسه می‌روم", "صدای او خوب است", "بار", "پار"]


def train_model(directory, lines, order=3, max_ngrams=1000):
    train_ngrams(
        PackedText.pack((line.split(), 1.0) for line in lines),
        directory / "lm.arpa",
        order=order,
        max_ngrams=max_ngrams,
    )
    return NgramFile.open(directory / "lm.arpa")
