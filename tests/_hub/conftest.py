import os

import pytest
from huggingface_hub import close_session, constants
from safetensors.numpy import save_file

from fa_eg2._hub import retries
from tests._hub.weights import FILE_NAME, TENSORS, pin_weights


@pytest.fixture
def delays(monkeypatch):
    """The seconds that each retry would have waited."""
    recorded = []
    monkeypatch.setattr(retries, "sleep", recorded.append)
    return recorded


@pytest.fixture
def set_endpoint(monkeypatch):
    """Has the effect of setting `HF_ENDPOINT` before the hub client is imported."""

    def set_endpoint(endpoint):
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)

    return set_endpoint


@pytest.fixture
def mirror(hub, tmp_path, monkeypatch, set_endpoint, delays):
    """The loopback hub, as this process's mirror."""
    set_endpoint(hub.environment["HF_ENDPOINT"])
    monkeypatch.setattr(constants, "HF_HUB_CACHE", hub.environment["HF_HUB_CACHE"])
    unproxied = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    monkeypatch.setattr(os, "environ", unproxied | {"FA_EG2_CACHE": str(tmp_path / "cache")})
    hub.model = hub.files / "owner/model"
    hub.model.mkdir(parents=True)
    save_file(TENSORS, hub.model / FILE_NAME)
    close_session()
    yield hub
    close_session()


@pytest.fixture
def weights(mirror):
    return pin_weights(mirror.model / FILE_NAME)
