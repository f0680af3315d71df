import io
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fa_eg2 import AudioError, DamagedAudioError, InputError, ModelError, Recognizer
from fa_eg2.audio.edges import trim_silence
from fa_eg2.data.manifest import read_manifest
from fa_eg2.evaluation.metrics.scores import compute_scores
from fa_eg2.model.directory import ModelDirectory
from fa_eg2.training.data.augment.noise import (
    generate_coloured_noise,
    generate_music,
    generate_tones,
    scale_to_rms,
)
from tests.helpers import SAMPLE, SMOKE, encode_audio, split_at


def test_the_sample_is_transcribed_correctly(recognizer):
    transcript = recognizer.transcribe(SAMPLE, punctuation=False)
    assert transcript.text == "سلام من هر روز کتاب می‌خوانم"
    assert transcript.duration == pytest.approx(SAMPLE.stat().st_size / 32000, abs=0.01)
    assert transcript.rtf > 0


def test_every_kind_of_input_gives_the_same_text(recognizer, sample_waveform, sample_text):
    data, pcm = SAMPLE.read_bytes(), np.rint(sample_waveform * 32768).astype(np.int16)
    inputs = [
        str(SAMPLE),
        data,
        io.BytesIO(data),
        (sample_waveform, 16000),
        (pcm, 16000),
        (np.stack([pcm, pcm], 1), 16000),
    ]
    assert [recognizer.transcribe(audio).text for audio in inputs] == [sample_text] * len(inputs)
    with pytest.raises(AudioError, match="needs its rate"):
        recognizer.transcribe(sample_waveform)


@pytest.mark.parametrize(
    "sound", [generate_coloured_noise, generate_tones, generate_music, lambda length, _: np.zeros(length)]
)
@pytest.mark.parametrize("seconds", [0.01, 6])
def test_sounds_that_are_not_speech_give_no_words(recognizer, sound, seconds):
    samples = scale_to_rms(sound(int(seconds * 16000), np.random.default_rng(101)), 0.05)
    assert recognizer.transcribe(samples, 16000).text == ""


def test_joined_clips_keep_their_words_and_times(recognizer, dev_clips):
    clips = [trim_silence(samples) for _, samples in dev_clips[:12]]
    parts = [part for clip in clips for part in (np.zeros(24000, np.float32), clip)]
    starts = np.cumsum([len(part) for part in parts])[::2] / 16000
    transcript = recognizer.transcribe(np.concatenate(parts), 16000)
    alone = [recognizer.transcribe(clip, 16000).text for clip in clips]
    reference = " ".join(text for text, _ in dev_clips[:12])
    assert (
        compute_scores([reference], [transcript.text]).cer
        < compute_scores([reference], [" ".join(alone)]).cer + 3
    )
    assert (
        np.median([min(abs(segment.start - start) for segment in transcript.segments) for start in starts])
        < 0.15
    )
    assert all(first.start < first.end <= second.start for first, second in pairwise(transcript.words))


def test_times_count_the_silence_that_was_skipped(recognizer, sample_waveform, sample_text):
    transcript = recognizer.transcribe(
        np.concatenate([sample_waveform, np.zeros(600 * 16000, np.float32), sample_waveform]), 16000
    )
    assert transcript.text == f"{sample_text} {sample_text}"
    first, again = transcript.words[0], transcript.words[len(sample_text.split())]
    assert again.start - first.start == pytest.approx(600 + len(sample_waveform) / 16000, abs=0.15)


@settings(max_examples=4)
@given(st.lists(st.integers(0, 10**6), min_size=1, max_size=40))
def test_live_finals_equal_the_offline_result(recognizer, long_waveform, cuts):
    samples = long_waveform[: 14 * 16000]
    live = recognizer.transcribe_stream(split_at(samples, cuts), punctuation=False)  # marks can differ
    offline = recognizer.transcribe(samples, 16000, punctuation=False)
    assert [segment.text for segment in live if segment.final] == [
        segment.text for segment in offline.segments
    ]


def test_partial_segments_arrive_during_speech(recognizer, sample_waveform, sample_text):
    sent = []

    def generate_chunks():
        for chunk in np.array_split(sample_waveform, 40):
            sent.append(len(chunk))
            yield chunk

    updates = [(sum(sent) / 16000, segment) for segment in recognizer.transcribe_stream(generate_chunks())]
    received_seconds, first = updates[0]
    assert not first.final
    assert received_seconds - first.end < 1.2
    assert " ".join(segment.text for _, segment in updates if segment.final) == sample_text


def test_a_truncated_file_raises_with_its_partial_transcript(recognizer, sample_waveform, sample_text):
    data = encode_audio(np.pad(sample_waveform, (0, 160000)))
    with pytest.raises(DamagedAudioError, match="cut off at") as error_info:
        recognizer.transcribe(data[:-160000])
    assert error_info.value.transcript.text == sample_text


def test_batch_results_keep_their_order(recognizer, sample_text):
    first, missing, silent, last = recognizer.transcribe_batch(
        [SAMPLE, "nowhere.wav", (np.zeros(99), 8000), SAMPLE]
    )
    assert (first.text, silent.text, last.text) == (sample_text, "", sample_text)
    assert isinstance(missing, AudioError)


def test_threads_get_their_own_transcripts(recognizer):
    paths = [clip.path for clip in read_manifest(SMOKE)]
    with ThreadPoolExecutor(4) as pool:
        together = [transcript.text for transcript in pool.map(recognizer.transcribe, paths)]
    assert together == [recognizer.transcribe(path).text for path in paths]


def test_hotwords_apply_to_one_call_only(recognizer, sample_text):
    for hotwords in (["Hello = سلام"], {"Hello": "سلام"}):
        transcript = recognizer.transcribe(SAMPLE, hotwords=hotwords, punctuation=False)
        assert transcript.text == "Hello من هر روز کتاب می‌خوانم"
    assert recognizer.transcribe(SAMPLE).text == sample_text


def test_progress_increases_to_the_duration(recognizer, sample_waveform):
    calls = []
    recognizer.transcribe(
        encode_audio(np.resize(sample_waveform, 6 * 16000)), progress=lambda *call: calls.append(call)
    )
    done, totals = zip(*calls, strict=True)
    assert (set(totals), done[-1]) == ({6}, 6)
    assert done[0] < 3
    assert list(done) == sorted(done)


def test_each_channel_is_a_speaker(recognizer, sample_waveform, sample_text):
    gap, calls = len(sample_waveform) + 16000, []
    call = np.stack([np.pad(sample_waveform, (gap, 0)), np.pad(sample_waveform, (0, gap))])
    transcript = recognizer.transcribe(
        call, 16000, channel="each", progress=lambda done, _: calls.append(done)
    )
    assert transcript.text == f"{sample_text} {sample_text}"
    assert (transcript.segments[0].speaker, transcript.segments[-1].speaker) == (1, 2)
    assert calls == sorted(calls)
    assert calls[-1] == transcript.duration == pytest.approx(call.shape[1] / 16000, abs=0.01)
    with pytest.raises(DamagedAudioError) as error_info:
        recognizer.transcribe(encode_audio(np.pad(call, ((0, 0), (0, 64000))))[:-128000], channel="each")
    assert error_info.value.transcript.text == transcript.text


@pytest.mark.parametrize(
    "invalid_arguments",
    [
        {"channel": "both"},
        {"start": 5, "end": 2},
        {"speakers": 0},
        {"speakers": "two"},
        {"speaker_names": "a,,b"},
        {"language": "en"},
    ],
)
def test_an_invalid_argument_is_an_input_error(recognizer, invalid_arguments):
    with pytest.raises(InputError):
        recognizer.transcribe(SAMPLE, **invalid_arguments)


def test_numbers_as_digits(recognizer):
    clip = next(clip for clip in read_manifest(SMOKE) if "بیست و سه" in clip.text)
    spelt, digits = (recognizer.transcribe(clip.path, numbers=kwargs) for kwargs in ("words", "digits"))
    assert "بیست و سه" in spelt.text
    assert digits.text == spelt.text.replace("بیست و سه", "۲۳")


@pytest.fixture
def model_copy(tmp_path):
    bundled = ModelDirectory.open().path
    shutil.copytree(bundled, tmp_path / "checkpoints/model")
    (tmp_path / "word_tables").symlink_to(bundled.parents[1] / "word_tables")
    return tmp_path / "checkpoints/model"


def test_one_changed_byte_in_a_model_is_detected(model_copy):
    data = bytearray((model_copy / "letters.onnx").read_bytes())
    data[len(data) // 2] ^= 1
    (model_copy / "letters.onnx").write_bytes(data)
    with pytest.raises(ModelError, match=r"letters\.onnx is damaged"):
        Recognizer.from_pretrained(model_copy)


def test_a_model_from_a_newer_release_is_refused(model_copy):
    fields = json.loads((model_copy / "model.json").read_bytes())
    (model_copy / "model.json").write_text(json.dumps(fields | {"format_version": 99}))
    with pytest.raises(ModelError, match="newer fa-eg2"):
        Recognizer.from_pretrained(model_copy)


PROGRAM = """
import multiprocessing, sys, threading
from fa_eg2 import Recognizer

def work(after=None):
    if after:
        after.join()
    print(recognizer.transcribe(sys.argv[1]).text, flush=True)

recognizer = Recognizer.from_pretrained()
(child := multiprocessing.get_context("fork").Process(target=work)).start()
child.join()
threading.Thread(target=work, args=[threading.main_thread()]).start()
"""


def test_it_works_in_a_forked_child_and_after_the_main_thread_ends(sample_text):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, SAMPLE], capture_output=True, text=True, timeout=120
    )
    assert done.stdout.splitlines() == [sample_text] * 2, done.stderr


def test_a_batch_of_long_short_and_broken_inputs_equals_each_alone(
    recognizer, long_waveform, sample_waveform
):
    audios = [
        encode_audio(sample_waveform),
        b"junk",
        encode_audio(np.tile(long_waveform, 2)),
        encode_audio(long_waveform)[:-9000],
        encode_audio(sample_waveform[:99]),
    ]
    for audio, result in zip(audios, recognizer.transcribe_batch(audios), strict=True):
        (alone,) = recognizer.transcribe_batch([audio])
        assert type(result) is type(alone)
        assert getattr(result, "segments", str(result)) == getattr(alone, "segments", str(alone))
