"""The known audio encoders, by name. Each is implemented in its own package."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from fa_eg2._io.files import StrPath, compute_checksum
from fa_eg2.encoders.base import Encoder, EncoderSpec
from fa_eg2.encoders.embeddinggemma import download as gemma
from fa_eg2.encoders.embeddinggemma import loading as gemma_loading
from fa_eg2.encoders.whisper import loading as whisper
from fa_eg2.errors import ModelError


@dataclass(frozen=True)
class EncoderEntry:
    spec: EncoderSpec  # of the downloaded, unpruned weights
    locate_weights: Callable[[StrPath | None], EncoderSpec]  # the spec of the user's local copy, if any
    open: Callable[[EncoderSpec, int | None, str], Encoder]  # takes the spec, thread count and device


DEFAULT_ENCODER = gemma.SPEC.name
ACCURATE_ENCODER = whisper.SPEC.name
ENCODERS = {
    DEFAULT_ENCODER: EncoderEntry(gemma.SPEC, gemma.locate_weights, gemma_loading.open_encoder),
    ACCURATE_ENCODER: EncoderEntry(whisper.SPEC, lambda _: whisper.SPEC, whisper.open_encoder),
}


def get_spec(name: str) -> EncoderSpec:
    """The spec of an encoder's downloaded, unpruned weights. Raises `ModelError` for an unknown name."""
    return _get_entry(name).spec


def resolve_spec(
    name: str = DEFAULT_ENCODER, *, local_directory: StrPath | None = None, pruning_mask: Path | None = None
) -> EncoderSpec:
    """The spec of an encoder with the user's copy of its weights and a pruning mask.

    Raises:
        ModelError: `name` is unknown, or `local_directory` lacks the weights.
    """
    spec = _get_entry(name).locate_weights(local_directory)
    if pruning_mask is None:
        return spec
    return replace(spec, pruning_mask=pruning_mask, pruning_checksum=compute_checksum(pruning_mask))


def open_encoder(spec: EncoderSpec, *, threads: int | None = None, device: str = "cpu") -> Encoder:
    """Load an encoder. The first call on a computer downloads and prepares it."""
    return _get_entry(spec.name).open(spec, threads, device)


def _get_entry(name: str) -> EncoderEntry:
    if name not in ENCODERS:
        raise ModelError(f"unknown encoder {name}; this release supports {', '.join(ENCODERS)}")
    return ENCODERS[name]
