"""The WebSocket."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from fa_eg2.audio.media import load_audio
from fa_eg2.data.manifest import read_manifest
from tests.helpers import SAMPLE, SMOKE, encode_audio
from tests.server.serving import run_server, strip_punctuation

END_MESSAGE = '{"type": "end"}'


@pytest.fixture(scope="module")
def server(recognizer):
    with run_server(recognizer) as server:
        yield server


@pytest.fixture(scope="module")
def sample_words(sample_text):
    return strip_punctuation(sample_text)


def to_pcm(samples):
    return np.round(samples * 32768).clip(-32768, 32767).astype("<i2").tobytes()


def receive_remaining_events(socket):
    events = []
    with suppress(ConnectionClosed):
        while True:
            events.append(json.loads(socket.recv(60)))
    return events


def exchange_messages(url, *messages):
    with connect(url) as socket:
        with suppress(ConnectionClosed):
            for message in messages:
                socket.send(message)
        return receive_remaining_events(socket), socket.close_code


def join_final_text(events):
    return strip_punctuation(" ".join(event["text"] for event in events if event["type"] == "final"))


def test_partial_words_come_before_the_audio_ends(server, sample_waveform, sample_words):
    audio = to_pcm(sample_waveform)
    with connect(server.live_url) as socket:
        socket.send(audio[:70_001])
        ready, partial = json.loads(socket.recv(60)), json.loads(socket.recv(60))
        assert (ready["type"], partial["type"]) == ("ready", "partial")
        assert strip_punctuation(partial["words"][0]["text"]) == sample_words.split()[0]
        socket.send(audio[70_001:])
        socket.send(END_MESSAGE)
        events = receive_remaining_events(socket)
    assert join_final_text(events) == sample_words
    assert (events[-1], socket.close_code) == ({"type": "done", "duration": 3.226}, 1000)


def test_audio_sent_faster_than_real_time_is_fully_transcribed(server, recognizer, long_waveform):
    audio = to_pcm(long_waveform)
    events, _ = exchange_messages(
        server.live_url,
        *(audio[offset : offset + 50_000] for offset in range(0, len(audio), 50_000)),
        END_MESSAGE,
    )
    assert join_final_text(events) == strip_punctuation(
        recognizer.transcribe(np.frombuffer(audio, "<i2"), 16000).text
    )


def test_batched_streams_match_sequential_streams(server, sample_waveform):
    waveforms = [sample_waveform, *(load_audio(clip.path) for clip in read_manifest(SMOKE))]
    audios = [to_pcm(samples[:32000]) for samples in waveforms]

    def transcribe_live(audio):
        return join_final_text(
            exchange_messages(server.live_url, audio[:16000], audio[16000:32000], audio[32000:], END_MESSAGE)[
                0
            ]
        )

    with ThreadPoolExecutor(len(audios)) as pool:
        assert list(pool.map(transcribe_live, audios)) == list(map(transcribe_live, audios))


def test_the_first_message_sets_the_rate_and_hotwords(server, sample_waveform, sample_words):
    word = sample_words.split()[0]
    start = json.dumps({"sample_rate": 48000, "hotwords": [f"Hi = {word}"]})
    events, _ = exchange_messages(
        server.live_url, start, encode_audio(sample_waveform, "s16le", rate=48000), END_MESSAGE
    )
    assert join_final_text(events) == sample_words.replace(word, "Hi", 1)


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("hello", "invalid_value"),
        ('{"sample_rate": 16}', "invalid_value"),
        ('{"rate": 8000}', "invalid_value"),
        ('{"language": "en"}', "unsupported_language"),
        ('{"hotwords": ["Москва"]}', "invalid_hotwords"),
        (SAMPLE.read_bytes()[:1000], "not_pcm"),
    ],
    ids=range(6),
)
def test_an_invalid_start_message_is_rejected(server, message, code):
    events, close_code = exchange_messages(server.live_url, message)
    assert (events[-1]["error"]["code"], close_code) == (code, 1008)


def test_a_rate_in_the_url_is_not_silently_ignored(server):
    assert exchange_messages(server.live_url + "?sample_rate=8000")[0][0]["error"]["code"] == "invalid_value"


@pytest.mark.parametrize(
    ("limits", "later_messages", "code"),
    [
        ({"audio_seconds": 4}, [bytes(64000)], "too_long"),
        ({"idle_seconds": 1}, [], "stalled"),
        ({}, ["?"], "invalid_value"),
    ],
)
def test_final_segments_are_sent_before_an_error(
    server, monkeypatch, sample_waveform, sample_words, limits, later_messages, code
):
    server.set_limits(monkeypatch, **limits)
    events, _ = exchange_messages(server.live_url, to_pcm(sample_waveform), *later_messages)
    assert (join_final_text(events), events[-1]["error"]["code"]) == (sample_words, code)


def test_final_segments_are_sent_before_shutdown(recognizer, sample_waveform, sample_words):
    with run_server(recognizer) as server, connect(server.live_url) as socket:
        socket.send('{"progress": true}')
        socket.send(to_pcm(sample_waveform))
        while json.loads(socket.recv(60))["type"] != "progress":
            pass
        server.stop()
        events = receive_remaining_events(socket)
    assert (join_final_text(events), events[-1]["error"]["code"], socket.close_code) == (
        sample_words,
        "stopping",
        1012,
    )


def test_a_stream_over_the_limit_is_refused_until_a_client_drops(server, monkeypatch, long_waveform):
    server.wait_for_load(live_streams=0)
    server.set_limits(monkeypatch, live_streams=1)
    with connect(server.live_url) as socket:
        socket.send(to_pcm(long_waveform))
        server.wait_for_load(live_streams=1)
        events, close_code = exchange_messages(server.live_url)
        assert (events[0]["error"]["code"], close_code) == ("busy", 1013)
    server.wait_for_load(live_streams=0)
    assert exchange_messages(server.live_url, "{}", END_MESSAGE)[0] == [
        {"type": "ready"},
        {"type": "done", "duration": 0},
    ]
