"""Downloading and preparing Whisper's encoder, and opening it on a device."""

from pathlib import Path

from fa_eg2._hub.caches import locate_artifact
from fa_eg2._hub.pinned import PinnedFile
from fa_eg2._hub.prepared import get_or_build_artifact
from fa_eg2._io.files import compute_fingerprint
from fa_eg2.audio.rates import FRAME_RATE
from fa_eg2.encoders.base import Encoder, EncoderSpec
from fa_eg2.encoders.whisper.config import WIDTH, WINDOW_SECONDS
from fa_eg2.encoders.whisper.encoder import WhisperEncoder
from fa_eg2.encoders.whisper.windows import WindowEncoder

WEIGHTS = PinnedFile(
    "openai/whisper-large-v3-turbo",
    "41f01f3fe87f28c78e2fbf8b568835947dd65ed9",
    "model.safetensors",
    sha256="a9e6c9e218abd940e82cfa16272eb8bac6d8c792bebd0002ea320d9ba062d589",
    tensors=("model.encoder.",),
)
_ENCODER_BYTES, _CHECKPOINT_BYTES = 1_274_000_000, 1_618_000_000  # rounded to megabytes
_FEATURES_VERSION = 1  # increment it if a full window's output changes; it names token caches and the graph
_GRAPH_FILE = "encoder.onnx"

SPEC = EncoderSpec(
    id=WEIGHTS.repository,
    revision=WEIGHTS.revision,
    feature_dim=WIDTH,
    frame_rate=FRAME_RATE,
    window_seconds=WINDOW_SECONDS,
    fingerprint=compute_fingerprint(_FEATURES_VERSION, WEIGHTS.revision),
)
ARTIFACT_NAME = f"whisper-{SPEC.fingerprint}"


def get_download_bytes(device: str) -> int:
    """Return the size of the download. A GPU needs the whole checkpoint."""
    return _ENCODER_BYTES if device == "cpu" else _CHECKPOINT_BYTES


def is_prepared(device: str) -> bool:
    """Return whether the files for `device` exist. They are verified only when the encoder is opened."""
    if device == "cpu":
        return locate_artifact(ARTIFACT_NAME).is_dir()

    from fa_eg2._hub.client import HubFile

    return HubFile(WEIGHTS.repository, WEIGHTS.name, WEIGHTS.revision).find_cached_path() is not None


def open_encoder(spec: EncoderSpec, threads: int | None, device: str) -> Encoder:
    """Only the selected device's dependencies are imported."""
    if device == "cpu":
        return WhisperEncoder(spec, open_int8_network(threads))

    from fa_eg2._runtime.devices import resolve_device
    from fa_eg2.encoders.whisper.gpu import open_torch_network

    return WhisperEncoder(spec, open_torch_network(WEIGHTS, resolve_device(device)))


def open_int8_network(threads: int | None) -> WindowEncoder:
    """Open the ONNX graph, which is downloaded and built on first use. Raises `ModelError`."""
    from fa_eg2._onnx.session import open_session
    from fa_eg2._runtime.threads import count_usable_cores
    from fa_eg2.encoders.whisper.padding import add_position_inputs, select_positions

    graph_path = get_or_build_artifact(ARTIFACT_NAME, _build) / _GRAPH_FILE
    session = open_session(
        graph_path, threads or count_usable_cores(), content=add_position_inputs(graph_path)
    )
    return lambda mel: session.run(None, {"mel": mel, **select_positions(mel)})[0]


def _build(directory: Path) -> None:
    from fa_eg2.encoders.whisper.graph import build_graph

    with WEIGHTS.fetch_verified() as checkpoint:
        build_graph(checkpoint, directory / _GRAPH_FILE)
