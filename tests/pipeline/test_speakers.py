from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fa_eg2 import Recognizer, Segment, Word
from fa_eg2.audio.media import load_audio
from fa_eg2.model.acoustic.model import AcousticModel
from fa_eg2.model.directory import HEAD_FILES
from fa_eg2.model.heads.speaker import EMBEDDING_SIZE
from fa_eg2.pipeline.diarization import speakers
from fa_eg2.pipeline.diarization.embedding_buffer import SpeakerEmbeddingBuffer
from fa_eg2.pipeline.diarization.speakers import Diarizer, LiveDiarizer
from fa_eg2.pipeline.options import TranscriptionOptions
from fa_eg2.pipeline.postprocessing.chain import END_OF_STREAM, FrameBlock, StreamContext
from fa_eg2.training.data.augment.noise import scale_to_rms

WORD_FRAMES = 10


def run_diarizer(voices, processor_type=Diarizer, sentence=10, **kwargs):
    """Run a post-processor over words by these speakers, with synthetic embeddings."""
    rng = np.random.default_rng(0)
    extra = {"punctuated": True} if processor_type is Diarizer else {}
    processor = processor_type(TranscriptionOptions.from_kwargs(kwargs), **extra)
    centres = rng.normal(0, 1, (8, EMBEDDING_SIZE))
    words, results = [Word("کلمه", index * 0.4, (index + 1) * 0.4, 1) for index in range(len(voices))], []
    for first in range(0, len(words), sentence):
        means = centres[voices[first : first + sentence]].repeat(WORD_FRAMES, axis=0)
        rows = np.pad(means + rng.normal(0, 3, means.shape), [(0, 0), (0, 1)], constant_values=1)
        times = (first * WORD_FRAMES + np.arange(len(rows))) / 25
        block = FrameBlock(times, speaker_embeddings=rows.astype(np.float32) / 25)
        segment = Segment(tuple(words[first : first + sentence]))
        results += processor.push([segment], StreamContext(segment.end, segment.end, [block]))
    return results + processor.push([], END_OF_STREAM)


def get_speaker_labels(segments):
    return [segment.speaker for segment in segments for _ in segment.words]


@pytest.mark.parametrize("count", [3, "auto"])
def test_segments_are_split_at_speaker_changes(count):
    results = run_diarizer([5] * 25 + [2] * 33 + [5] * 8 + [0] * 40, speakers=count)
    assert get_speaker_labels(results) == [1] * 25 + [2] * 33 + [1] * 8 + [3] * 40
    assert [segment.text.endswith(".") for segment in results[:4]] == [False, False, True, False]


def test_a_monologue_stays_one_speaker():
    assert set(get_speaker_labels(run_diarizer([0] * 300, speakers="auto"))) == {1}


def test_names_replace_the_numbers_until_they_run_out():
    results = run_diarizer([0] * 30 + [1] * 30, speakers="auto", speaker_names=["سارا"])
    assert get_speaker_labels(results) == ["سارا"] * 30 + [2] * 30


@pytest.mark.parametrize("count", [3, "auto"])
def test_a_speaker_keeps_its_number_across_blocks(monkeypatch, count):
    monkeypatch.setattr(speakers, "BLOCK_WORDS", 100)
    monkeypatch.setattr(speakers, "_MAX_CLUSTERS", 10)
    voices = [0] * 350 + ([1] * 25 + [0] * 25) * 8 + [2] * 150 + [0] * 50
    assert get_speaker_labels(run_diarizer(voices, speakers=count)) == [voice + 1 for voice in voices]


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(1, 12)), max_size=6),
    st.sampled_from([2, 5, 20, "auto"]),
    st.sampled_from([Diarizer, LiveDiarizer]),
)
def test_every_word_gets_a_speaker_in_order_of_appearance(turns, count, processor_type):
    voices = [voice for voice, words in turns for _ in range(words)]
    results = run_diarizer(voices, processor_type, speakers=count)
    assert [word.start for each in results for word in each.words] == [
        index * 0.4 for index in range(len(voices))
    ]
    order = list(dict.fromkeys(get_speaker_labels(results)))
    assert order == list(range(1, len(order) + 1))
    assert count == "auto" or len(order) <= count


def test_live_segments_get_their_speakers_at_once():
    voices = [0] * 20 + [1] * 10 + [0] * 10 + [2] * 10
    assert get_speaker_labels(run_diarizer(voices, LiveDiarizer, speakers="auto")) == [
        voice + 1 for voice in voices
    ]


def test_frames_with_no_words_are_not_kept():
    buffer, rows = SpeakerEmbeddingBuffer(), np.ones((1500, EMBEDDING_SIZE + 1), np.float32)
    for end in range(60, 600, 60):
        block = FrameBlock(end - 60 + np.arange(1500) / 25, speaker_embeddings=rows)
        buffer.pool_words([], StreamContext(end, end, [block]))
    assert len(buffer._rows) < 100


@pytest.fixture(scope="module")
def interview_recording(shared_directory):
    """Two female speakers, unseen in training, alternate in turns of ten seconds."""
    voices = [load_audio(shared_directory / f"speech/pear/audio/g1-f-0{index}.opus") for index in (1, 2)]
    turns = [voice[start * 16000 :][:160000] for start in (2, 12) for voice in voices]
    return np.concatenate([scale_to_rms(turn, 0.05) for turn in turns])


@pytest.mark.parametrize("count", [2, "auto"])
def test_real_speakers_are_distinguished(recognizer, interview_recording, count):
    segments = recognizer.transcribe(interview_recording, 16000, speakers=count).segments
    correct = [
        each.speaker == (word.start + word.end) // 20 % 2 + 1 for each in segments for word in each.words
    ]
    assert np.mean(correct) > 0.9


def test_an_older_model_has_no_punctuation_and_uses_the_bundled_speaker_head(recognizer, sample_waveform):
    directory = recognizer.reader.directory
    checksums = {name: value for name, value in directory.checksums.items() if name not in HEAD_FILES}
    model = AcousticModel(recognizer.encoder, replace(directory, checksums=checksums))
    older = Recognizer(model, recognizer.decoders, recognizer.decoder)
    transcript = older.transcribe(sample_waveform, 16000, speakers="auto")
    assert transcript.text == recognizer.transcribe(sample_waveform, 16000, punctuation=False).text
    assert set(get_speaker_labels(transcript.segments)) == {1}


def test_a_live_stream_has_speakers_and_marks(recognizer, sample_waveform):
    segments = recognizer.transcribe_stream(
        np.array_split(sample_waveform, 20), speaker_names=["سارا", "علی"]
    )
    finals = [segment for segment in segments if segment.final]
    assert set(get_speaker_labels(finals)) == {"سارا"}
    assert finals[-1].text.endswith(".")
