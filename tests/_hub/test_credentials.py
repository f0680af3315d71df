import os

import pytest
from huggingface_hub import constants

from fa_eg2 import ModelError
from fa_eg2._hub import client, credentials
from tests._hub.weights import FILE_NAME, fetch_tensors

TOKEN = "hf_token_for_tests"


@pytest.fixture(autouse=True)
def log_in(mirror, monkeypatch):
    os.environ["HF_TOKEN"] = TOKEN
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", False)


def make_every_kind_of_request(mirror, weights):
    (mirror.model / "small.txt").write_text("small")
    fetch_tensors(weights)
    for kind in ("model", "dataset"):
        client.list_files("owner/model", kind)
        client.download("owner/model", kind, [FILE_NAME, "small.txt"])


def test_mirror_receives_no_token(mirror, weights):
    make_every_kind_of_request(mirror, weights)
    assert mirror.authorizations == {None}


def test_official_hub_receives_the_token(mirror, weights, monkeypatch):
    monkeypatch.setattr(credentials, "_OFFICIAL_ENDPOINTS", [constants.ENDPOINT])
    make_every_kind_of_request(mirror, weights)
    assert mirror.authorizations == {f"Bearer {TOKEN}"}


def test_faster_whisper_sends_no_token_to_a_mirror(mirror):
    from fa_eg2.evaluation.baselines import FasterWhisper

    with pytest.raises(ModelError, match="cannot download"):
        FasterWhisper("owner/missing")
    assert mirror.authorizations == {None}
    assert not constants.HF_HUB_DISABLE_IMPLICIT_TOKEN


@pytest.mark.parametrize(
    ("endpoint", "expected"),
    [
        ("https://huggingface.co", True),
        ("https://HuggingFace.co:443", True),
        ("http://huggingface.co", False),
        ("https://huggingface.co.example.org", False),
        ("https://example.org/huggingface.co", False),
    ],
)
def test_only_the_hub_over_https_is_official(set_endpoint, endpoint, expected):
    set_endpoint(endpoint)
    assert credentials.is_official_endpoint() == expected
