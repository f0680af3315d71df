"""The native endpoints, and concurrent requests."""

import asyncio
import io
import json
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import docx
import httpx2
import numpy as np
import pytest

from fa_eg2.audio.media import load_audio
from fa_eg2.decoding.biasing.hotwords import Hotwords
from fa_eg2.errors import ModelError
from fa_eg2.model.directory import SPEAKER_HEAD_FILE
from fa_eg2.pipeline.options import TranscriptionOptions
from fa_eg2.pipeline.stream import TranscriptionStream
from fa_eg2.server.guard import API_KEY_VARIABLE
from fa_eg2.server.scheduler import LiveBatcher, PriorityScheduler
from tests.helpers import SAMPLE, encode_audio
from tests.server.serving import API_KEY, get_error_cause, get_status_and_code, run_server, strip_punctuation


@pytest.fixture(scope="module")
def server(recognizer):
    with run_server(recognizer) as server:
        yield server


@pytest.fixture(scope="module")
def long_recording(long_waveform):
    return encode_audio(np.tile(long_waveform, 20))


@pytest.mark.parametrize("format_name", ["json", "srt", "tsv", "md"])
def test_transcribe_matches_the_command(server, cli, format_name):
    expected = "\ufeff" * (format_name == "srt") + cli("transcribe", SAMPLE, "--format", format_name)[1]
    assert server.post(name=str(SAMPLE), format=format_name).text == expected


def test_numbers_and_channel(server, recognizer, long_waveform, sample_waveform):
    stereo = encode_audio([np.resize(sample_waveform, 128000), long_waveform[:128000]])
    expected = recognizer.transcribe(stereo, channel=2, numbers="digits").text
    assert re.search("[۰-۹]", expected)
    assert server.post(stereo, channel=2, numbers="digits").json()["text"] == expected
    assert get_error_cause(server.post(channel=3)) == "no_such_channel"


def test_each_channel_is_a_speaker_and_a_part_keeps_its_times(server, recognizer, sample_waveform):
    silence = np.zeros_like(sample_waveform)
    stereo = encode_audio([[*sample_waveform, *silence], [*silence, *sample_waveform]])
    segments = server.post(stereo, channel="each", speaker_names="سارا، علی").json()["segments"]
    assert [name for name, _ in groupby(segment["speaker"] for segment in segments)] == ["سارا", "علی"]
    part = server.post(stereo, start=3.2, end=6, punctuation=False).json()
    assert (
        part["segments"]
        == recognizer.transcribe(stereo, start=3.2, end=6, punctuation=False).to_dict()["segments"]
    )
    assert get_error_cause(server.post(start=60)) == "start_past_end"
    assert get_error_cause(server.post(track=2)) == "no_such_track"


def test_diarization_matches_the_python_api(server, recognizer, dev_clips, cli):
    if not (recognizer.reader.directory.path / SPEAKER_HEAD_FILE).exists():
        pytest.skip("needs a model with a speaker head")
    dialogue_audio = encode_audio(np.concatenate([dev_clips[index][1] for index in (3, 4, 8, 9)]))
    expected = recognizer.transcribe(dialogue_audio, speaker_names=["سارا", "علی"]).to_dict()["segments"]
    assert server.post(dialogue_audio, speaker_names="سارا,علی").json()["segments"] == expected
    turns = server.post(
        dialogue_audio, "/v1/audio/transcriptions", response_format="diarized_json", speakers=2
    ).json()
    assert (
        server.post(name=str(SAMPLE), format="rttm").text == cli("transcribe", SAMPLE, "--format", "rttm")[1]
    )
    speaker_labels = ["AB"[segment["speaker"] == "علی"] for segment in expected]
    assert [turn["speaker"] for turn in turns["segments"]] == speaker_labels


def test_a_request_replaces_only_the_defaults_that_it_names(recognizer, monkeypatch):
    def raise_model_error(_audio, options, **_):
        used_options.append((options.speakers, options.speaker_names, options.numbers))
        raise ModelError("/secret/directory has no such head")

    default = (1, ("سارا",), "digits")
    used_options, openai_fields = [], {"path": "/v1/audio/transcriptions", "response_format": "diarized_json"}
    monkeypatch.setattr(recognizer, "create_session", raise_model_error)
    with run_server(
        recognizer, defaults=TranscriptionOptions(numbers="digits", speakers=1, speaker_names=("سارا",))
    ) as server:
        for fields in ({}, {"speakers": "none", "numbers": "words"}, {"speaker_names": "A,B"}, openai_fields):
            response = server.post(**fields)
            assert get_status_and_code(response) == (501, "not_in_model") and "secret" not in response.text
        server.post(format="rttm", speakers="none")
    assert used_options == [
        default,
        (None, (), "words"),
        (2, ("A", "B"), "digits"),
        default,
        ("auto", (), "digits"),
    ]


def test_files_with_trailing_data_are_not_reported_as_damaged(server, sample_waveform, sample_text):
    mp3 = encode_audio(np.pad(sample_waveform, 8000), "mp3", "libmp3lame")
    for file in (mp3 + mp3, mp3 + bytes(5000), SAMPLE.read_bytes() + b"TAG" + bytes(125)):
        assert server.post(file).raise_for_status().json()["text"].startswith(sample_text[:4])


def test_a_script_is_aligned_and_an_unrelated_one_is_rejected(server, recognizer, sample_text):
    expected = recognizer.align(SAMPLE, sample_text)
    assert server.post(path="/align", script=sample_text, format="srt").text == "\ufeff" + expected.to_srt()
    files = {"file": SAMPLE.read_bytes(), "script": ("a.txt", sample_text.encode("utf-16"))}
    assert server.http.post("/align", files=files).json()["text"] == expected.text
    unrelated_text = "فردا صبح قطار از ایستگاه مشهد به سوی تبریز حرکت خواهد کرد"
    assert get_status_and_code(server.post(path="/align", script=unrelated_text)) == (400, "wrong_script")
    assert (
        "wrong_script" in server.post(path="/align", script=unrelated_text, stream=True).text.splitlines()[-1]
    )
    for fields in ({}, {"script": "..."}):
        assert get_status_and_code(server.post(path="/align", **fields)) == (400, "invalid_script")


def test_audio_is_converted_to_mp3_without_a_time_shift(server, sample_waveform):
    response = server.post(encode_audio(sample_waveform, "aiff", "pcm_s16be"), path="/sound")
    converted = load_audio(response.content)
    delay = np.correlate(converted[:30000], sample_waveform[:25000]).argmax()
    assert delay < 0.04 * 16000  # an MP3 decoder's own is 529 samples
    assert response.headers["content-type"] == "audio/mpeg"
    assert np.corrcoef(converted[delay:][:25000], sample_waveform[:25000])[0, 1] > 0.95
    assert get_error_cause(server.post(b"", path="/sound")) == "empty_file"


def test_waveform_has_one_peak_per_ten_milliseconds(server):
    samples = np.zeros(3 * 16000 + 50, np.float32)
    samples[[20_000, 40_000]] = -0.25, 0.04
    peaks = np.frombuffer(server.post(encode_audio(samples), path="/waveform").content, np.uint8)
    assert (len(peaks), peaks.nonzero()[0].tolist()) == (300, [125, 250])
    assert peaks[[125, 250]].tolist() == pytest.approx([127.5, 51], abs=0.5)
    assert get_error_cause(server.post(b"", path="/waveform")) == "empty_file"


def test_a_stream_reports_progress_even_if_the_file_states_no_length(server, long_waveform):
    file = encode_audio(long_waveform, "webm", "libopus", 48000, live="1")
    events = [json.loads(line) for line in server.post(file, stream=True).text.splitlines()]
    progress = [event for event in events if event["type"] == "progress"]
    seconds = pytest.approx(len(long_waveform) / 16000, abs=0.1)
    assert len(progress) > 3 and [event["total"] for event in progress] == [seconds] * len(progress)
    assert (progress[0]["heard"], progress[-1]["heard"]) == (0, seconds)
    assert len([event for event in events if event["type"] == "final"]) > 4
    assert events[-1] == {"type": "done", "duration": seconds}


def test_a_batch_with_invalid_files_keeps_its_order(server, sample_waveform, sample_text):
    good = SAMPLE.read_bytes()
    files = {
        "۱.wav": good,
        "bad": b"no",
        "cut": good[:-4000],
        "quiet": encode_audio(sample_waveform * 0),
        "last": good,
    }
    response = server.http.post("/transcribe/batch", files=[("files", item) for item in files.items()])
    first, bad, truncated, silence, last = results = response.json()["results"]
    assert [result["path"] for result in results] == list(files)
    assert (first["text"], silence["text"], last["text"]) == (sample_text, "", sample_text)
    assert (bad["error"]["code"], truncated["error"]["code"]) == ("unreadable_audio", "damaged_audio")
    assert truncated["error"]["transcript"]["text"].startswith(sample_text[:4])


@pytest.mark.parametrize(
    "fields",
    [
        {"format": "doc"},
        {"hotword": "x"},
        {"channel": 0},
        {"speakers": "some"},
        {"start": "nan"},
        {"stream": True, "format": "srt"},
    ],
)
def test_the_error_names_the_invalid_field(server, fields):
    response = server.post(**fields)
    assert get_status_and_code(response) == (400, "invalid_value")
    assert response.json()["error"]["param"] in fields


def test_an_option_in_the_url_is_not_silently_ignored(server):
    assert get_status_and_code(server.post(path="/transcribe?format=srt")) == (400, "invalid_value")


def test_health_and_info(server):
    server.wait_for_load(uploads=0)
    assert server.http.get("/health").json() == {"status": "ok", "uploads": 0, "live_streams": 0}
    info = server.http.get("/info").json()
    assert info["limits"]["audio_seconds"] > 3 * 3600 and "/transcribe/live" in info["endpoints"]


def test_export_writes_a_transcript_again_and_keeps_corrections_as_text(server):
    document = server.post().json()
    assert (
        server.http.post("/export", json=document | {"format": "srt"}).text == server.post(format="srt").text
    )
    document["segments"] = [{"words": [{"text": "<b>a\n\n1 --> 2", "start": 1, "end": 2}]}]
    document["segments"].append({"words": [{"text": " ", "start": 3, "end": 3}]})
    assert server.http.post("/export", json=document | {"format": "vtt"}).text == (
        "WEBVTT\n\n00:00:01.000 --> 00:00:02.100\n\u202b&lt;b&gt;a 1 --&gt; 2\u202c\n\n"
    )
    document["segments"].reverse()
    for body in (json.dumps(document | {"format": "srt"}), "{", "[]"):
        assert get_status_and_code(server.http.post("/export", content=body)) == (400, "invalid_value")


def test_export_keeps_speakers_and_overlapping_turns(server):
    def make_turn(speaker, *starts):
        return {
            "speaker": speaker,
            "words": [{"text": "بله", "start": start, "end": start + 1} for start in starts],
        }

    body = {"segments": [make_turn("سارا", 0, 5), make_turn(2, 1)]}
    assert server.http.post("/export", json=body | {"format": "txt"}).text == "سارا: بله بله\nگوینده ۲: بله\n"
    word_file = docx.Document(io.BytesIO(server.http.post("/export", json=body | {"format": "docx"}).content))
    assert "سارا" in word_file.paragraphs[1].text


def test_concurrent_requests_extend_the_default_hotwords_independently(recognizer, sample_text):
    first, second, *rest = strip_punctuation(sample_text).split()
    with (
        run_server(recognizer, defaults=TranscriptionOptions(Hotwords([f"me = {second}"]))) as server,
        ThreadPoolExecutor(8) as pool,
    ):
        names = [f"Hi{index}" if index % 2 else first for index in range(8)]
        hotword_lists = [f"{name} = {first}" if name != first else "" for name in names]
        texts = pool.map(lambda hotwords: server.post(hotwords=hotwords).json()["text"], hotword_lists)
        assert list(map(strip_punctuation, texts)) == [" ".join([name, "me", *rest]) for name in names]


def test_a_short_request_overtakes_a_long_one_and_a_disconnect_cancels_work(
    recognizer, long_recording, sample_text, monkeypatch
):
    finished, finish = [], TranscriptionStream.finish
    monkeypatch.setattr(
        TranscriptionStream, "finish", lambda self: finished.append(self.duration) or finish(self)
    )
    with run_server(recognizer, workers=1) as server:
        with pytest.raises(httpx2.ReadTimeout):
            server.http.post(
                "/transcribe", files={"file": long_recording}, timeout=httpx2.Timeout(60, read=0.5)
            )
        server.wait_for_load(uploads=0)
        with server.http.stream("POST", "/transcribe", files={"file": long_recording}, data={"stream": True}):
            assert server.post().json()["text"] == sample_text
        server.wait_for_load(uploads=0)
    assert finished == [pytest.approx(3.2, abs=0.1)]  # only the short request finished


def test_stopping_ends_a_stream_with_an_error(recognizer, long_recording):
    with (
        run_server(recognizer) as server,
        server.http.stream(
            "POST", "/transcribe", files={"file": long_recording}, data={"stream": True}
        ) as response,
    ):
        server.service.grace_expired.set()
        assert json.loads(list(response.iter_lines())[-1])["error"]["code"] == "stopping"


def test_slots_are_granted_by_rank_without_starvation():
    async def run_scenario():
        scheduler, order = PriorityScheduler(1), []

        async def run_job(name, rank, steps):
            for _ in range(steps):
                async with scheduler.acquire_slot(rank):
                    order.append(name)
                    await asyncio.sleep(0)

        jobs = [
            asyncio.create_task(run_job(*job))
            for job in [("a", 0, 12), ("z", 9, 1), ("-", 1, 1), ("b", 5, 1)]
        ]
        await asyncio.sleep(0)
        jobs[2].cancel()
        await asyncio.wait(jobs)
        return "".join(order)

    assert asyncio.run(run_scenario()) == "aaaaaaazaaaaab"


def test_live_steps_that_wait_start_together():
    async def run_scenario():
        batcher, log = LiveBatcher(1), []

        async def run_step(name):
            async with batcher.join_batch():
                await batcher.run(lambda: log.append(name))
                await batcher.run(lambda: log.append(name.upper()))

        await asyncio.gather(*map(run_step, "abcd"))
        return "".join(log)

    assert asyncio.run(run_scenario()) == "aAbcdBCD"


def test_uploads_are_throttled_while_live_streams_lag(monkeypatch):
    monkeypatch.setattr("fa_eg2.server.scheduler._SLOW_STEP_SECONDS", -1)

    async def run_scenario():
        batcher = LiveBatcher(2)
        async with batcher.join_batch():
            async with batcher.join_batch():
                await batcher.throttle_upload()  # no step has been slow yet
            await batcher.throttle_upload()  # delayed, but only until the timeout
            monkeypatch.setattr("fa_eg2.server.scheduler._THROTTLE_SECONDS", 600)
            throttled_task = asyncio.create_task(batcher.throttle_upload())
            await asyncio.sleep(0.05)
            assert not throttled_task.done()
        await asyncio.wait_for(throttled_task, 60)

    asyncio.run(run_scenario())


def test_the_command_serves_and_logs_no_user_data(sample_text):
    command = [sys.executable, "-m", "fa_eg2", "serve", "--port", "0", "--max-hours", "1"]
    environment = os.environ | {API_KEY_VARIABLE: API_KEY}
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8", env=environment) as process:
        try:
            url = process.stderr.readline().split()[1]
            assert url.startswith("http://127.0.0.1:")
            with httpx2.Client(
                base_url=url, headers={"Authorization": f"Bearer {API_KEY}"}, timeout=60
            ) as http:
                assert http.get("/info?key=secret").json()["limits"]["audio_seconds"] == 3600
                files, data = {"file": ("secret.wav", SAMPLE.read_bytes())}, {"hotwords": "secret = راز"}
                assert http.post("/transcribe", files=files, data=data).json()["text"] == sample_text
                assert http.post("/transcribe", files={"file": ("secret", b"secret")}).status_code == 400
                assert http.post("/secret").status_code == 404
        finally:
            process.send_signal(signal.SIGINT)
        logged = [line.split()[:2] for line in process.stderr]
    assert (process.returncode, logged) == (0, [["/transcribe", "200"], ["/transcribe", "400"]])


def test_the_command_rejects_invalid_flags(cli, server, monkeypatch, tmp_path):
    monkeypatch.delenv(API_KEY_VARIABLE, raising=False)
    (terms := tmp_path / "terms.txt").write_text("مهرآباد", encoding="utf-8")
    for flags, expected_message in [
        (["--host", "0.0.0.0"], API_KEY_VARIABLE),
        (["--host", ""], API_KEY_VARIABLE),
        (["--allow-origin", "*"], "not one origin"),
        (["--port", server.port], "choose another --host or --port"),
        (["--port", 0, "--no-lm", "--hotwords", terms], "need the language model"),
        (["--port", 0, "--tls-cert", terms], "PEM"),
    ]:
        exit_code, _, message = cli("serve", *flags)
        assert exit_code == 1 and expected_message in message
    monkeypatch.setenv(API_KEY_VARIABLE, "short")
    assert "16 or more" in cli("serve")[2]
