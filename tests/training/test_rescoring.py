from dataclasses import replace

import numpy as np
import pytest

from fa_eg2.decoding.rescoring.confidence import compute_confidence
from fa_eg2.model.acoustic.posteriors import CLASS_COUNT, Posteriors
from fa_eg2.model.heads.rescoring import HypothesisEdit, RescoringHead
from fa_eg2.text.packed import PackedText
from fa_eg2.training.acoustic.posterior_simulation import PosteriorSimulator, make_one_hot_letters
from fa_eg2.training.export.confidence_fit import compute_error_recall, fit_confidence, label_correct_words
from fa_eg2.training.heads.rescoring.examples import create_simulator, generate_nbest_examples
from fa_eg2.training.heads.rescoring.task import fit_head
from tests.helpers import make_posteriors


def test_rescoring_head_learns_to_correct_simulated_errors(recognizer, tmp_path):
    """Only the subject determines the verb's person, and it is outside the n-gram's context."""
    rng, encoder = np.random.default_rng(0), recognizer.decoder.text_encoder
    middles = ["دیروز با او صحبت", "امروز در خانه کار", "دیشب به تو فکر"]
    lines = [
        f"{subject} {middle} {verb}"
        for subject, verb in (("من", "کردم"), ("آنها", "کردن"))
        for middle in middles
    ]
    clips = [make_posteriors(line + " ").letters for line in lines] * 8
    simulator = create_simulator(lambda tokens: np.eye(CLASS_COUNT, dtype="f")[tokens.argmax(1)], clips)
    exact = Posteriors(0, simulator.simulate(["امروز"], rng))
    assert replace(recognizer.decoder, name="letters", lm=None).decode_text([exact])

    # The noise of these one-hot features garbles whole words, so training uses nasal confusions alone.
    simulator = PosteriorSimulator(
        [], make_one_hot_letters(CLASS_COUNT, with_blanks=True), nasal_confusion_rate=1.0
    )
    text = PackedText.pack((line.split(), 1.0) for line in lines * 100)
    examples = list(generate_nbest_examples(text, 60, simulator, encoder, rng))
    assert sum(example.errors[0] > example.errors.min() for example in examples) >= 10
    fit_head(examples * 12, 0, tmp_path / "head.onnx")
    reader = RescoringHead(encoder, tmp_path / "head.onnx")
    gains = [
        reader.score_edits([], f"{subject} دیروز با او صحبت کردن".split(), [HypothesisEdit(5, 6, ("کردم",))])[
            1
        ][0]
        for subject in ("من", "آنها")
    ]
    assert gains[0] > gains[1]


def test_correctness_labels_ignore_spacing():
    assert label_correct_words(
        "من کتاب‌ها را خواندم.", ["او", "کتاب", "ها", "را", "هم", "خواندم"]
    ).tolist() == [
        0,
        1,
        1,
        1,
        0,
        1,
    ]


def test_the_confidence_fit_recovers_a_known_model():
    rng = np.random.default_rng(0)
    words = [{"intercept": 1.0, "a": a, "b": 5 + b} for a, b in rng.normal(size=(5000, 2))]
    expected = [compute_confidence(word, {"intercept": 1.5, "a": 2.0}) for word in words]
    is_correct = (rng.random(len(words)) < expected).astype(np.float32)
    fitted = fit_confidence([(words, is_correct)])
    assert [compute_confidence(word, fitted) for word in words] == pytest.approx(expected, abs=0.05)
    assert compute_error_recall(expected, is_correct) > 45
    assert fit_confidence([(words[:10], is_correct[:10])]) == {}
