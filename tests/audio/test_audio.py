import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2 import AudioError, DamagedAudioError
from fa_eg2.audio.media import Media, load_audio
from fa_eg2.audio.mixing import convert_to_mono
from fa_eg2.data.clips import ClipLoader
from fa_eg2.data.manifest import Clip
from tests.helpers import encode_audio, split_at

FORMATS = [
    ("wav", "pcm_s16le", 44100),
    ("aiff", "pcm_s16be", 16000),
    ("flac", "flac", 16000),
    ("mp3", "libmp3lame", 32000),
    ("ogg", "libopus", 48000),
    ("webm", "libopus", 48000),
]


def to_mono(chunks, rate=16000, channel=None):
    return np.concatenate(list(convert_to_mono(chunks, rate, channel)))


@pytest.mark.parametrize("media_format", FORMATS, ids=lambda media_format: media_format[0])
def test_whole_files_are_read_whole(long_waveform, media_format):
    assert len(load_audio(encode_audio(long_waveform, *media_format))) == pytest.approx(
        len(long_waveform), abs=1600
    )


@pytest.mark.parametrize("media_format", FORMATS, ids=lambda media_format: media_format[0])
def test_a_truncated_file_yields_its_start_and_reports_the_time(long_waveform, media_format):
    data, blocks = encode_audio(long_waveform, *media_format), []
    with pytest.raises(DamagedAudioError) as exception_info, Media(data[: len(data) // 2]) as media:
        blocks.extend(media)
    seconds = sum(map(len, blocks)) / 16000
    assert seconds == pytest.approx(len(long_waveform) / 32000, abs=3)
    assert f"at {seconds:.1f} s" in str(exception_info.value)


@pytest.mark.parametrize("media_format", FORMATS[2:], ids=lambda media_format: media_format[0])
def test_decoding_continues_after_damage(long_waveform, media_format):
    data, blocks = bytearray(encode_audio(long_waveform, *media_format)), []
    middle = len(data) // 2
    data[middle : middle + 6000] = np.random.default_rng(0).bytes(6000)
    with pytest.raises(DamagedAudioError, match="damaged at"), Media(bytes(data)) as media:
        blocks.extend(media)
    assert sum(map(len, blocks)) > 0.8 * len(long_waveform)


def test_tags_in_a_legacy_encoding_are_accepted(sample_waveform):
    data = encode_audio(sample_waveform).replace(b"Lavf", "سلام".encode("cp1256"))
    assert len(load_audio(data)) == len(sample_waveform)


def test_a_playlist_cannot_reach_other_files(tmp_path, sample_waveform, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "secret.wav").write_bytes(encode_audio(sample_waveform))
    with pytest.raises(AudioError, match="not audio or video"):
        load_audio(b"ffconcat version 1.0\nfile secret.wav\n")


def test_a_file_object_is_read_from_its_current_position(sample_waveform):
    file = io.BytesIO(b"other" + encode_audio(sample_waveform))
    file.seek(5)
    np.testing.assert_allclose(load_audio(file), sample_waveform, atol=1e-4)


@pytest.mark.parametrize("gains", [(1, -1), (1, -0.5), (0, 1), (1, 1)])
def test_the_downmix_keeps_the_speech(sample_waveform, gains):
    mixed = load_audio(encode_audio(np.outer(gains, sample_waveform)))
    assert abs(np.corrcoef(mixed, sample_waveform)[0, 1]) > 0.99
    assert mixed.std() > 0.49 * sample_waveform.std()


def test_the_downmix_keeps_a_speaker_on_each_side(sample_waveform):
    left = np.pad(sample_waveform, (0, len(sample_waveform)))
    right = np.pad(sample_waveform, (len(sample_waveform), 0))
    np.testing.assert_allclose(abs(to_mono([np.stack([left, right])])), abs(left + right) / 2, atol=1e-4)


def test_a_channel_can_be_picked(sample_waveform):
    stereo = np.stack([sample_waveform[::-1], sample_waveform], axis=1)
    np.testing.assert_allclose(to_mono([stereo], channel=2), sample_waveform, atol=1e-6)
    with pytest.raises(AudioError, match="no channel 3; there are 2"):
        to_mono([stereo], channel=3)


@given(st.lists(st.integers(0, 10**6), max_size=8), st.sampled_from([8000, 16000, 44100]))
def test_pcm_bytes_can_be_cut_anywhere(sample_waveform, cuts, rate):
    pcm = (sample_waveform[:20000] * 32767).astype("<i2")
    np.testing.assert_allclose(to_mono(split_at(pcm.tobytes(), cuts), rate), to_mono([pcm], rate), atol=1e-5)


@pytest.mark.parametrize(
    "samples", [np.full(99, np.nan), np.full(99, 3e4), np.zeros((2, 2, 2)), np.ones(99, int)]
)
def test_invalid_sample_arrays_are_refused(samples):
    with pytest.raises(AudioError, match="samples must be"):
        to_mono([samples])


@given(st.lists(st.tuples(st.integers(0, 25), st.integers(1, 9)), max_size=5))
def test_excerpts_in_any_order(tmp_path_factory, sample_waveform, spans):
    path = tmp_path_factory.getbasetemp() / "excerpts.wav"
    path.write_bytes(encode_audio(sample_waveform, codec="pcm_f32le"))
    load = ClipLoader()
    for start, length in spans:
        clip = Clip(path, start=start / 16, end=(start + length) / 16)
        np.testing.assert_array_equal(load(clip), sample_waveform[start * 1000 : (start + length) * 1000])
