"""Tests with the official client, whose strict mode validates every response against its types."""

from itertools import groupby

import httpx2
import openai
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fa_eg2.decoding.biasing.hotwords import Hotwords, extract_prompt_entries
from fa_eg2.formats import render
from tests.helpers import SAMPLE, encode_audio
from tests.server.serving import run_server, strip_punctuation


@pytest.fixture(scope="module")
def client(recognizer):
    with run_server(recognizer) as server:
        yield openai.OpenAI(base_url=f"{server.url}/v1", api_key="any", _strict_response_validation=True)


@pytest.fixture(scope="module")
def transcribe(client):
    return lambda file=SAMPLE, **fields: client.audio.transcriptions.create(
        file=file, model="whisper-1", **fields
    )


@pytest.fixture(scope="module")
def transcript(recognizer):
    return recognizer.transcribe(SAMPLE)


def test_json_and_text(transcribe, transcript):
    result = transcribe(temperature=0.2, chunking_strategy="auto", include=["logprobs"], language="fa-IR")
    assert (result.text, result.usage.seconds) == (transcript.text, 4)
    assert [item.token for item in result.logprobs] == transcript.text.split()
    assert transcribe(response_format="text", languages=["en", "fa"]) == transcript.text + "\n"


@pytest.mark.parametrize("format_name", ["srt", "vtt"])
def test_subtitles_match_the_command(transcribe, transcript, format_name):
    assert transcribe(response_format=format_name) == render(transcript, format_name).decode("utf-8-sig")


def test_verbose_json_has_the_granularities_asked_for(transcribe, transcript):
    default = transcribe(response_format="verbose_json")
    assert (default.language, default.duration, default.words) == ("persian", transcript.duration, None)
    both = transcribe(response_format="verbose_json", timestamp_granularities=["word", "segment"])
    assert [(segment.text, segment.start, segment.end) for segment in both.segments] == [
        (segment.text, segment.start, segment.end) for segment in transcript.segments
    ]
    assert [(word.word, word.start, word.end) for word in both.words] == [
        (word.text, word.start, word.end) for word in transcript.words
    ]
    assert both.segments == default.segments


def test_stream_deltas_concatenate_to_the_final_text(transcribe, recognizer, long_waveform):
    file = encode_audio(long_waveform)
    *deltas, done = transcribe(file, stream=True)
    assert len(deltas) > 4 and {delta.type for delta in deltas} == {"transcript.text.delta"}
    assert "".join(delta.delta for delta in deltas) == done.text == recognizer.transcribe(file).text


def test_streamed_events_are_named(client):
    files, fields = {"file": SAMPLE.read_bytes()}, {"stream": True}
    body = httpx2.post(
        f"{client.base_url}audio/transcriptions", files=files, data=fields, timeout=60, trust_env=False
    ).text
    names = [line for line in body.splitlines() if line.startswith("event:")]
    assert (set(names[:-1]), names[-1]) == ({"event: transcript.text.delta"}, "event: transcript.text.done")


def test_diarized_json_whole_and_streamed(transcribe, sample_waveform):
    silence = 0 * sample_waveform
    dialogue_audio = encode_audio([[*sample_waveform, *silence], [*silence, *sample_waveform]])
    fields = {"response_format": "diarized_json", "extra_body": {"channel": "each"}}
    segments = transcribe(dialogue_audio, **fields).segments
    assert [speaker for speaker, _ in groupby(segment.speaker for segment in segments)] == ["A", "B"]
    events = [
        item
        for item in transcribe(dialogue_audio, stream=True, **fields)
        if item.type == "transcript.text.segment"
    ]
    assert [item.model_dump() for item in events] == [item.model_dump() for item in segments]


@pytest.mark.parametrize(
    ("fields", "language"),
    [
        ({}, "auto"),
        ({"language": "fa"}, "fa"),
        ({"languages": ["fa"]}, "fa"),
        ({"languages": ["en", "fa"]}, "auto"),
    ],
)
def test_naming_persian_alone_turns_off_the_detection_of_other_languages(
    transcribe, recognizer, monkeypatch, fields, language
):
    used_options, run = [], recognizer.create_session
    monkeypatch.setattr(
        recognizer,
        "create_session",
        lambda audio, options, **kwargs: used_options.append(options) or run(audio, options, **kwargs),
    )
    transcribe(encode_audio([0] * 1600), **fields)
    assert [options.language for options in used_options] == [language]


def test_a_truncated_file_gives_an_error_with_a_partial_transcript(transcribe, sample_waveform, sample_text):
    truncated = encode_audio([[*sample_waveform, *[0] * 32000]])[:-16000]
    with pytest.raises(openai.UnprocessableEntityError, match="cut off") as exc_info:
        transcribe(truncated)
    assert strip_punctuation(exc_info.value.body["transcript"]["text"]) == strip_punctuation(sample_text)
    stream = transcribe(truncated, stream=True)
    deltas = []
    with pytest.raises(openai.APIError, match="cut off"):
        for event in stream:
            deltas.append(event.delta)
    assert strip_punctuation("".join(deltas)) == strip_punctuation(sample_text)


def test_keywords_and_prompt_are_hotwords_for_one_request(transcribe, sample_text):
    first, second, *_ = strip_punctuation(sample_text).split()
    expected = strip_punctuation(sample_text).replace(first, "Hi", 1).replace(second, "me", 1)
    assert strip_punctuation(transcribe(keywords=[f"Hi = {first}", f"me = {second}"]).text) == expected
    assert (
        strip_punctuation(transcribe(prompt=f"A talk about books. Hi = {first}, me = {second}").text)
        == expected
    )
    assert transcribe(prompt="Any English prompt, with x = 3, is fine!").text == sample_text
    assert transcribe().text == sample_text


@pytest.mark.parametrize(
    ("prompt", "entries"),
    [
        ("مهرآباد، نیو یورک; Node.js = نود", ["مهرآباد", "نیو یورک", "Node.js = نود"]),
        ("او با Python به مهرآباد رفت.", ["مهرآباد", "رفت", "Python"]),
        ("Hello, world = 🌍 # ...", ["Hello"]),
        ("Python\u2028= پایتون", ["Python", "= پایتون"]),
        ("ب" * 300, []),
    ],
)
def test_terms_and_persian_words_in_a_prompt_become_hotwords(prompt, entries):
    assert extract_prompt_entries(prompt) == entries


@given(st.text('ابپهئی\u200c\u064e aZ۱9=#.,"\n'))
@example("ئئئ")
def test_no_prompt_is_refused(prompt):
    entries = extract_prompt_entries(prompt)
    assert bool(Hotwords(entries)) == bool(entries)


@pytest.mark.parametrize(
    ("fields", "code", "expected_message"),
    [
        ({"language": "en"}, "unsupported_language", "only Persian"),
        ({"languages": ["ar", "en"]}, "unsupported_language", "only Persian"),
        ({"response_format": "docx"}, "invalid_value", "verbose_json"),
        ({"timestamp_granularities": ["word"]}, "invalid_value", "verbose_json"),
        ({"response_format": "srt", "stream": True}, "invalid_value", "json or text"),
        ({"keywords": ["Москва"]}, "invalid_hotwords", "Persian letters"),
        ({"file": ("a.mp3", b"<html>")}, "unreadable_audio", "a.mp3: not audio"),
        ({"file": ("a.mp3", b""), "stream": True}, "unreadable_audio", "empty"),
    ],
)
def test_errors_name_the_cause(transcribe, fields, code, expected_message):
    with pytest.raises(openai.BadRequestError, match=expected_message) as exc_info:
        transcribe(**fields)
    assert (exc_info.value.code, exc_info.value.type) == (code, "invalid_request_error")


def test_models(client):
    assert [model.id for model in client.models.list()] == ["fa-eg2-small", "fa-eg2-accurate"]
    assert client.models.retrieve("any/name").id == "any/name"
    with pytest.raises(openai.NotFoundError, match="/info"):
        client.get("/no/such/endpoint", cast_to=object)
