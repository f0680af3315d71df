import numpy as np
import pytest

from fa_eg2.text.letters import ALPHABET, BLANK
from fa_eg2.training.acoustic.character_task import decode_greedy_text
from fa_eg2.training.acoustic.posterior_simulation import (
    PosteriorSimulator,
    SegmentedUtterance,
    make_one_hot_letters,
    segment_by_transcript,
)
from fa_eg2.training.ctc import encode_letters

FALLBACK = make_one_hot_letters(BLANK + 1, with_blanks=True)


def make_utterance(transcript, recognized):
    """One certain frame for each letter: that of `recognized`, labelled with that of `transcript`."""
    frames = np.eye(BLANK + 1, dtype=np.float32)[encode_letters(recognized.split())]
    return SegmentedUtterance(frames, encode_letters(transcript.split()), range(len(frames) + 1))


def simulate_texts(simulator, text, count=1):
    rng = np.random.default_rng(0)
    return [decode_greedy_text(simulator.simulate(text.split(), rng)) for _ in range(count)]


def test_segments_of_a_transcript_spell_new_words():
    frames = np.pad(make_utterance("باد من", "باد من").frames, [(0, 0), (0, 1)])
    utterance = segment_by_transcript(frames, ["باد", "من"])
    simulator = PosteriorSimulator([utterance] * 50, make_one_hot_letters(BLANK + 2, with_blanks=False))
    assert decode_greedy_text(simulator.simulate(["نام", "بر"], np.random.default_rng(0))[:, :-1]) == "نام بر"


def test_an_error_recurs_only_in_its_context_if_that_is_frequent():
    utterances = [make_utterance("با", "پا"), make_utterance("بد", "بد")] * 8
    in_context = PosteriorSimulator(utterances, FALLBACK, use_context=True)
    assert set(simulate_texts(in_context, "با", 30)) == {"پا"}
    assert set(simulate_texts(in_context, "بد", 30)) == {"بد"}
    assert set(simulate_texts(in_context, "بر", 30)) == {"بر", "پر"}
    assert set(simulate_texts(PosteriorSimulator(utterances, FALLBACK), "بد", 30)) == {"بد", "پد"}


def test_homophones_are_substituted_at_the_configured_rate():
    texts = simulate_texts(PosteriorSimulator([], FALLBACK, homophone_rate=0.4), "تر", 500)
    assert set(texts) == {"تر", "طر"}
    assert texts.count("طر") / 500 == pytest.approx(0.4 / 2, abs=0.05)


def test_only_final_nasals_are_confused():
    simulator = PosteriorSimulator([], FALLBACK, nasal_confusion_rate=1.0)
    frames = simulator.simulate(["مردم"], np.random.default_rng(0))
    assert np.flatnonzero(frames[:, ALPHABET.index("ن")]).tolist() == [6]
    np.testing.assert_allclose(frames.sum(axis=1), 1, rtol=1e-6)
