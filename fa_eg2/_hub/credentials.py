"""The user's hub token goes only to the official hub, over HTTPS."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from huggingface_hub import constants

_OFFICIAL_ENDPOINTS = ("https://huggingface.co", "https://huggingface.co:443")


def is_official_endpoint() -> bool:
    """Whether `HF_ENDPOINT` is unset or names the official hub."""
    return constants.ENDPOINT.lower() in _OFFICIAL_ENDPOINTS


def get_token_option() -> Literal[False] | None:
    """The `token` argument for every hub client call: `None` sends the stored token, and `False` none."""
    return None if is_official_endpoint() else False


@contextmanager
def withhold_token_from_mirrors() -> Iterator[None]:
    """Apply the same rule to another library's hub calls, which take no `token` argument."""
    was_disabled = constants.HF_HUB_DISABLE_IMPLICIT_TOKEN
    constants.HF_HUB_DISABLE_IMPLICIT_TOKEN = was_disabled or not is_official_endpoint()
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_IMPLICIT_TOKEN = was_disabled
