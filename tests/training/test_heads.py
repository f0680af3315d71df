import numpy as np
import pytest

from fa_eg2 import InputError
from fa_eg2._onnx.session import open_session
from fa_eg2.audio.media import load_audio
from fa_eg2.data.manifest import Clip
from fa_eg2.model.heads.punctuation import COMMA, FULL_STOP, NO_MARK, QUESTION, PunctuationHead
from fa_eg2.training.config import PunctuationConfig
from fa_eg2.training.data.augment.sounds import SoundBank
from fa_eg2.training.heads.punctuation.examples import parse_punctuated_sentences
from fa_eg2.training.heads.punctuation.task import train_punctuation_head
from fa_eg2.training.heads.speaker.task import train_speaker_head
from tests.helpers import SAMPLE
from tests.real_speech import read_dev_clips


def test_text_is_parsed_into_spoken_words_and_marks():
    lines = ["سلام، ۲۳ کتاب (نو) داری؟ نه!", "عنوان فصل", "با Python کار کرد."]
    question, answer = parse_punctuated_sentences(lines)
    assert [word for word, _ in question] == "سلام بیست و سه کتاب داری".split()
    assert [mark for _, mark in question] == [COMMA, *[NO_MARK] * 4, QUESTION]
    assert answer == [("نه", FULL_STOP)]


def test_punctuation_head_fits_its_text_without_held_out_sentences(recognizer, tmp_path):
    (text := tmp_path / "text.txt").write_text("او به خانه رفت.\nعلی کجا بود؟\nاو، به، خانه، آمد.\n", "utf-8")
    config = PunctuationConfig(text=[{"path": text, "weight": 40}], epochs=8)
    encoder = recognizer.decoder.text_encoder
    graph = train_punctuation_head(config, encoder, [], lambda words: "آمد" in words, tmp_path)
    (tmp_path / "head.onnx").write_bytes(graph)
    head = PunctuationHead(open_session(tmp_path / "head.onnx"), encoder)
    marks = head("او به خانه رفت علی کجا بود".split(), [0] * 6 + [np.inf]).argmax(axis=1)
    assert marks.tolist() == [NO_MARK] * 3 + [FULL_STOP] + [NO_MARK] * 2 + [QUESTION]
    with pytest.raises(InputError, match="too few sentences"):
        train_punctuation_head(config, encoder, [], lambda _: True, tmp_path)


def test_speaker_head_separates_its_training_speakers(recognizer, shared_directory, tmp_path):
    paths = [SAMPLE, *(clip.path for clip in read_dev_clips(shared_directory)[:2])]
    clips = [Clip(path, speaker=path.name) for path in paths]
    (tmp_path / "head.onnx").write_bytes(train_speaker_head(clips, SoundBank(), recognizer.encoder))
    session, halves = open_session(tmp_path / "head.onnx"), []
    for path in paths:
        (rows,) = session.run(None, {"frames": recognizer.encoder.compute_hidden_states(load_audio(path))})
        halves += [part.sum(axis=0) for part in np.array_split(rows, 2)]
    means = np.array([row[:-1] / row[-1] for row in halves])
    distances = np.linalg.norm(means[::2, None] - means[1::2], axis=2)
    assert distances.argmin(axis=1).tolist() == [0, 1, 2]
    with pytest.raises(InputError, match="two speakers"):
        train_speaker_head(clips[:1], SoundBank(), recognizer.encoder)
