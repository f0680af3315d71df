"""Files as recorders, editors and broadcasts really leave them."""

import io
import os
from fractions import Fraction

import av
import numpy as np
import pytest

from fa_eg2 import AudioError, DamagedAudioError
from fa_eg2.audio.media import Media, load_audio
from fa_eg2.audio.source import AudioSource, Selection
from fa_eg2.audio.tracks import Track, select_tracks
from tests.helpers import encode_audio

RATE = 16000


def make_tone(pitch, seconds=3):
    return (0.3 * np.sin(2 * np.pi * pitch / RATE * np.arange(round(seconds * RATE)))).astype(np.float32)


def measure_pitches(samples):
    """The loudest pitch in the middle of each second, to 100 Hz, or 0 for silence."""
    middles = [samples[start + 6400 : start + 9600] for start in range(0, len(samples) - RATE // 2, RATE)]
    return [round(abs(np.fft.rfft(part, RATE)).argmax(), -2) * (part.std() > 0.01) for part in middles]


def mux_tracks(tracks, container="matroska", codec="mp2", rate=RATE, to_timestamp=float, tags=(), **options):
    """A file with a track for each array. `to_timestamp` maps each packet's true time to its timestamp."""
    file, packets = io.BytesIO(), []
    with av.open(file, "w", container, options=options) as output:
        streams = [output.add_stream(codec, rate, layout="mono") for _ in tracks]
        for stream, tag in zip(streams, tags, strict=False):
            stream.metadata["language"] = tag
        for stream, samples in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
            frame.sample_rate, frame.pts, frame.time_base = RATE, 0, Fraction(1, RATE)
            packets += [*stream.encode(frame), *stream.encode(None)]
        for packet in sorted(packets, key=lambda packet: packet.pts):
            packet.pts = packet.dts = round(to_timestamp(packet.pts / rate) * rate)
            output.mux(packet)
    return file.getvalue()


def decode(data, **options):
    with Media(data, **options) as media:
        return np.concatenate(list(media))


def make_id3_tag(body):
    size = bytes((len(body) + 10) >> shift & 0x7F for shift in (21, 14, 7, 0))
    return b"ID3\3\0\0" + size + b"APIC" + len(body).to_bytes(4) + b"\0\0" + body


def make_ape_tag(body):
    start = b"APETAGEX\xd0\7\0\0" + (len(body) + 32).to_bytes(4, "little") + b"\1\0\0\0"
    return start + b"\0\0\0\xa0" + bytes(8) + body + start + b"\0\0\0\x80" + bytes(8)


PICTURE = np.random.default_rng(0).bytes(60_000)
ID3V1 = b"TAG" + b"title".ljust(125, b"\0")


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (["eng", "per"], [2]),
        (["", "fa-ir", "eng"], [2]),
        (["eng", "fas", "fas"], [2]),
        (["per", "per"], [1, 2]),
        (["", "eng", ""], [1, 3]),
        (["eng", "eng"], [1, 2]),
        (["fao", "eng"], [1]),
        (["eng"], [1]),
    ],
)
def test_the_choice_of_tracks(tags, expected):
    tracks = [Track(number, tag, 1) for number, tag in enumerate(tags, 1)]
    assert [track.number for track in select_tracks(tracks)] == expected


def test_a_commentary_and_a_track_that_cannot_be_decoded_are_left_out():
    assert select_tracks([Track(1, "", 0), Track(2, "", 2), Track(3, "", 2, is_secondary=True)]) == [
        Track(2, "", 2)
    ]


@pytest.mark.parametrize("container", ["matroska", "mpegts", "mp4"])
def test_a_dubbed_film_gives_its_persian_track_and_says_so(container, caplog):
    caplog.set_level("WARNING", "fa_eg2.audio")  # `serve` raises this level, and may have run earlier
    film = mux_tracks([make_tone(300), make_tone(700)], container, tags=["eng", "per"])
    assert measure_pitches(decode(film)) == [700] * 3
    assert "tracks 1 (eng), 2 (per); using 2 (per)" in caplog.text
    assert measure_pitches(decode(film, track=1)) == [300] * 3
    with pytest.raises(AudioError, match=r"no track 3; the file has 1 \(eng\), 2"):
        decode(film, track=3)


@pytest.mark.parametrize("container", ["matroska", "mpegts"])
def test_microphone_tracks_are_mixed_or_split(container):
    data = mux_tracks([make_tone(300, 2), np.pad(make_tone(700, 2), (2 * RATE, 0))], container)
    assert measure_pitches(decode(data)) == [300, 300, 700, 700]
    by_channel = [
        measure_pitches(np.concatenate(list(source)))
        for source in AudioSource(io.BytesIO(data)).split_channels()
    ]
    assert by_channel == [[300, 300], [0, 0, 700, 700]]


CONCATENABLE_FORMATS = [
    ("wav", "pcm_s16le"),
    ("flac", "flac"),
    ("mp3", "libmp3lame"),
    ("adts", "aac"),
    ("ogg", "libopus"),
    ("webm", "libopus"),
    ("mpegts", "aac"),
]


@pytest.mark.parametrize("media_format", CONCATENABLE_FORMATS, ids=lambda media_format: media_format[0])
def test_joined_files_whose_rate_and_channels_change(media_format):
    data = (
        encode_audio(make_tone(300), *media_format)
        + encode_audio([make_tone(700)] * 2, *media_format, 48000)
        + encode_audio(make_tone(500), *media_format)
    )
    assert measure_pitches(load_audio(data)) == [300] * 3 + [700] * 3 + [500] * 3


@pytest.mark.parametrize("codec", ["aac", "mp2"])
@pytest.mark.parametrize(
    "move", [{}, {"mpegts_start_pid": "512"}, {"mpegts_start_pid": "512", "mpegts_service_id": "7"}]
)
def test_sound_that_moves_to_another_broadcast_stream_and_back(codec, move):
    first = encode_audio(make_tone(300), "mpegts", "aac")
    moved = encode_audio(make_tone(700), "mpegts", codec, **move)
    assert measure_pitches(load_audio(first + moved)) == [300] * 3 + [700] * 3
    assert measure_pitches(load_audio(first + moved + first)) == [300] * 3 + [700] * 3 + [300] * 3


@pytest.mark.parametrize("declared_seconds", [0, 1])
@pytest.mark.parametrize("codec", ["pcm_s16le", "pcm_s24le", "pcm_f32le"])
def test_a_wav_header_with_too_small_a_data_size(codec, declared_seconds):
    whole, early = (encode_audio(make_tone(300, seconds), codec=codec) for seconds in (3, 1))
    header = early[: early.index(b"data") + 4 + 4 * declared_seconds] + bytes(4 - 4 * declared_seconds)
    np.testing.assert_array_equal(load_audio(header + whole[len(header) :]), load_audio(whole))


@pytest.mark.parametrize(
    "tail",
    [ID3V1, bytes(3000), PICTURE[:3000], make_id3_tag(PICTURE), make_ape_tag(PICTURE) + ID3V1],
    ids=range(5),
)
@pytest.mark.parametrize(
    "media_format", [*CONCATENABLE_FORMATS, ("mp4", "aac")], ids=lambda media_format: media_format[0]
)
def test_padding_and_tags_after_the_sound_are_no_damage(media_format, tail):
    assert measure_pitches(load_audio(encode_audio(make_tone(300), *media_format) + tail)) == [300] * 3


@pytest.mark.parametrize("xing", "01")
@pytest.mark.parametrize(
    "separator", [b"", ID3V1, ID3V1 + make_id3_tag(PICTURE), make_ape_tag(PICTURE), bytes(999)], ids=range(5)
)
def test_joined_mp3s_are_whole_unless_one_is_cut(xing, separator):
    one, two = (encode_audio(make_tone(pitch), "mp3", "libmp3lame", write_xing=xing) for pitch in (300, 700))
    assert measure_pitches(load_audio(one + separator + two)) == [300] * 3 + [700] * 3
    if xing == "1":
        with pytest.raises(DamagedAudioError, match="cut off"):
            load_audio(one + separator + two[: len(two) // 2])


@pytest.mark.parametrize(
    "media_format",
    [CONCATENABLE_FORMATS[index] for index in (1, 2, 4, 5)],
    ids=lambda media_format: media_format[0],
)
def test_a_zero_filled_download_is_damaged(media_format):
    data = encode_audio(make_tone(300, 8), *media_format)
    with pytest.raises(DamagedAudioError):
        load_audio(data[: len(data) // 2].ljust(len(data), b"\0"))


def test_a_hole_in_a_broadcast_is_damage():
    data = bytearray(encode_audio(make_tone(300, 8), "mpegts", "mp2"))
    data[188 * 200 : 188 * 400] = bytes(188 * 200)
    with pytest.raises(DamagedAudioError, match="damaged at"):
        load_audio(bytes(data))


def test_an_undecodable_live_stream_raises():
    chain = encode_audio(make_tone(300), "ogg", "libopus") + encode_audio(
        [make_tone(700)] * 2, "ogg", "libopus"
    )
    with pytest.raises(DamagedAudioError, match="damaged at 3"):
        decode(chain, live=True)


def test_amr_with_silence_suppression_keeps_its_pauses():
    speech, comfort_noise, nothing = b"\x3c" + PICTURE[:31], b"\x44" + bytes(5), b"\x7c"
    note = b"#!AMR\n" + (speech * 50 + comfort_noise + nothing * 49) * 2
    assert len(load_audio(note)) == 4 * RATE
    assert len(load_audio(note + note)) == 8 * RATE


@pytest.mark.parametrize(
    ("container", "jump", "expected_silence"), [("matroska", 20, 20), ("mpegts", 2, 2), ("mpegts", 600, 0)]
)
def test_a_timestamp_jump_is_filled_with_silence_as_in_a_player(container, jump, expected_silence):
    samples = np.concatenate([make_tone(300), make_tone(700)])
    data = mux_tracks(
        [samples], container, to_timestamp=lambda time: time + jump * (time > 2.95), pes_payload_size="0"
    )
    assert measure_pitches(load_audio(data)) == [300] * 3 + [0] * expected_silence + [700] * 3


def test_a_broadcast_waits_for_as_long_as_its_other_streams_play():
    tracks = [
        make_tone(500, 24),
        np.concatenate([make_tone(300, 2), np.zeros(20 * RATE, np.float32), make_tone(700, 2)]),
    ]
    file = io.BytesIO()
    with av.open(io.BytesIO(mux_tracks(tracks, "mpegts"))) as whole, av.open(file, "w", "mpegts") as output:
        streams = [output.add_stream_from_template(stream) for stream in whole.streams]
        for packet in whole.demux():
            if packet.size and not (packet.stream_index and 3 < packet.pts * packet.time_base < 21):
                packet.stream = streams[packet.stream_index]
                output.mux(packet)
    assert measure_pitches(decode(file.getvalue(), track=2)) == [300] * 2 + [0] * 20 + [700] * 2


@pytest.mark.parametrize("clock_rate", [0.98, 1.02])
def test_a_clock_that_drifts_is_followed(clock_rate):
    samples = load_audio(
        mux_tracks([np.pad(make_tone(300, 1), (40 * RATE, 0))], to_timestamp=lambda time: time * clock_rate)
    )
    assert (abs(samples) > 0.1).argmax() / RATE == pytest.approx(40 * clock_rate, abs=0.2)


@pytest.mark.parametrize("scale", [2**15, 2**23, 2**31])
def test_floats_at_integer_scale(scale):
    samples = np.concatenate([make_tone(300) / 1000, make_tone(700)])
    np.testing.assert_allclose(
        load_audio(encode_audio(samples * scale, codec="pcm_f32le")), samples, atol=1e-6
    )


def test_float_outliers_are_ignored():
    samples = make_tone(300)
    samples[[5, 6, 20_000]] = np.nan, 1e30, 3e4
    assert measure_pitches(load_audio(encode_audio(samples, codec="pcm_f32le"))) == [300] * 3


def test_nans_are_an_error():
    nans = np.full(2 * RATE, np.nan)
    with pytest.raises(AudioError, match="not numbers"):
        next(iter(Media(encode_audio(nans, codec="pcm_f32le"))))
    with pytest.raises(DamagedAudioError, match=r"damaged at 3\.\d s"):
        load_audio(encode_audio(np.concatenate([make_tone(300), nans]), codec="pcm_f32le"))


@pytest.mark.parametrize(
    "media_format", [*CONCATENABLE_FORMATS, ("mp4", "aac")], ids=lambda media_format: media_format[0]
)
def test_a_start_gives_the_same_sound_as_reading_up_to_it(media_format):
    noise = np.random.default_rng(0).normal(
        0, 0.003, round(36.5 * RATE)
    )  # pure silence hangs the AAC encoder
    data = encode_audio(np.pad(make_tone(300, 0.5), (35 * RATE, RATE)) + noise, *media_format)
    expected = load_audio(data)[34 * RATE : 36 * RATE]
    actual = np.concatenate(list(AudioSource(data, selection=Selection(start=34, end=36))))
    assert len(actual) == len(expected)
    assert (actual > 0.1).argmax() == pytest.approx((expected > 0.1).argmax(), abs=320)
    with pytest.raises(AudioError, match=r"ends at 36\.\d s, before the start"):
        decode(data, start=50)


def test_damage_counts_only_in_the_part_that_is_asked_for():
    data = encode_audio(
        np.concatenate([make_tone(300), np.full(RATE, np.nan), make_tone(700)]), codec="pcm_f32le"
    )
    assert measure_pitches(decode(data, end=2)) == [300] * 2
    assert measure_pitches(decode(data, start=5)) == [700] * 2
    with pytest.raises(DamagedAudioError):
        decode(data, start=2, end=5)


def test_a_pipe_is_split_by_channel():
    read_fd, write_fd = os.pipe()
    with open(write_fd, "wb") as file:
        file.write(encode_audio([make_tone(300, 0.6), make_tone(700, 0.6)], "mp3", "libmp3lame"))
    with open(read_fd, "rb") as pipe:
        source = AudioSource(pipe)
        assert source.seconds is None
        assert [measure_pitches(np.concatenate(list(channel))) for channel in source.split_channels()] == [
            [300],
            [700],
        ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty_file"),
        (b"<html>Failed</html>", "not_media"),
        (encode_audio(make_tone(300), "mp4", "aac")[:999], "cut_off"),
    ],
    ids=range(3),
)
def test_errors_carry_their_cause(data, cause):
    with pytest.raises(AudioError) as exception_info:
        load_audio(data)
    assert exception_info.value.cause == cause
