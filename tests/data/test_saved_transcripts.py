import json
from pathlib import Path

import pytest

from fa_eg2 import InputError, Transcript
from fa_eg2.batch.inputs import find_recordings
from fa_eg2.data.manifest import read_manifest
from fa_eg2.evaluation.inputs.hypotheses import read_entries
from fa_eg2.evaluation.inputs.references import References
from tests.formats.builders import create_segment
from tests.helpers import FIXTURES, SAMPLE

TRANSCRIPT = Transcript((create_segment("هر روز کباب می‌خوانم."),), 4.0, path=str(SAMPLE))


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRANSCRIPT.save("a.json")
    TRANSCRIPT.save("a.jsonl")
    Transcript((), 4.0).save("silent.JSON")


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", str(FIXTURES / "released/transcript-1.json")])
def test_a_transcript_is_rejected_as_a_manifest(name):
    with pytest.raises(InputError, match="is a saved transcript"):
        read_manifest(name)
    with pytest.raises(InputError, match="fa-eg2 convert"):
        find_recordings([name])


def test_transcripts_among_recordings_are_skipped():
    assert [each.label for each in find_recordings(["a.*", "silent.JSON", str(SAMPLE)])] == [str(SAMPLE)]


def test_a_json_manifest_with_durations_is_accepted():
    Path("clips.json").write_text(json.dumps({"path": str(SAMPLE), "text": "سلام", "duration": 4}))
    assert [clip.text for clip in read_manifest("clips.json")] == ["سلام"]


@pytest.mark.parametrize("is_word_edited", [True, False])
def test_scoring_uses_the_corrected_text(is_word_edited):
    fields = TRANSCRIPT.to_dict()
    edited = fields["segments"][0]["words"][2] if is_word_edited else fields
    edited["text"] = edited["text"].replace("کباب", "کتاب")
    (path := Path("a.json")).write_text(json.dumps(fields))
    assert (
        References.read(path).texts == [each.text for each in read_entries(path)] == ["هر روز کتاب می‌خوانم."]
    )
