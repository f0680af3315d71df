import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from fa_eg2 import Recognizer
from fa_eg2._hub.caches import PRIVATE_CACHE_VARIABLE
from fa_eg2.audio.media import load_audio
from fa_eg2.cli import main
from fa_eg2.data.manifest import read_manifest
from fa_eg2.encoders.registry import open_encoder
from fa_eg2.model.directory import ACCURATE_KEY, ACCURATE_LETTERS_FILE, ModelDirectory, store_files
from tests.encoders.fake_whisper import create_encoder, encode_window, replace_whisper
from tests.helpers import FIXTURES, ROOT, SAMPLE, SMOKE
from tests.hub import serve_hub
from tests.real_speech import read_dev_clips

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolate_private_cache(tmp_path_factory):
    """Keep the artifacts of the tests' models out of the user's private cache."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv(PRIVATE_CACHE_VARIABLE, str(tmp_path_factory.mktemp("private-cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def isolate_transcript_directory(tmp_path_factory):
    """Keep the copies that `serve` writes out of the user's data directory."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("FA_EG2_TRANSCRIPTS", str(tmp_path_factory.mktemp("transcripts")))
        yield


@pytest.fixture(scope="session")
def shared_directory():
    directory = Path(__file__).parents[2] / "shared"
    if not (directory / "speech").is_dir():
        pytest.skip("needs the speech and text in ../shared")
    return directory


@pytest.fixture(scope="session")
def recognizer():
    return Recognizer.from_pretrained()


@pytest.fixture(scope="session")
def sample_waveform():
    return load_audio(SAMPLE)


@pytest.fixture(scope="session")
def sample_text(recognizer):
    return recognizer.transcribe(SAMPLE).text


@pytest.fixture(scope="session")
def long_waveform():
    """Synthetic sentences with pauses."""
    pause = np.zeros(16000, np.float32)
    return np.concatenate(
        [part for clip in read_manifest(SMOKE) * 2 for part in (load_audio(clip.path), pause)]
    )


@pytest.fixture(scope="session")
def dev_clips(shared_directory):
    """The transcripts and waveforms of real speech."""
    return [(clip.text, load_audio(clip.path)) for clip in read_dev_clips(shared_directory)]


@pytest.fixture
def cli(capsys, monkeypatch, recognizer):
    """Runs a command in this process, and returns its status, stdout and stderr."""

    def reuse_encoder(spec, **options):
        return recognizer.encoder if spec == recognizer.encoder.spec else open_encoder(spec, **options)

    monkeypatch.setattr("fa_eg2.model.acoustic.model.open_encoder", reuse_encoder)

    def run_cli(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run_cli


@pytest.fixture(scope="session")
def accurate_model(tmp_path_factory):
    """The path of the shipped model with a second reader that has memorized the sample's fake features."""
    root = tmp_path_factory.mktemp("accurate")
    source = ModelDirectory.open(FIXTURES / "released/model-folder-5")
    shutil.copytree(ROOT / "word_tables", root / "word_tables")
    model = ModelDirectory.open(shutil.copytree(ModelDirectory.open().path, root / "checkpoints/model"))
    checksums = store_files(model.path, {ACCURATE_LETTERS_FILE: source.path / ACCURATE_LETTERS_FILE})
    config = model.decoding_configs[model.decoder] | {"auxiliary_weight": 0.3}
    replace(
        model,
        checksums=model.checksums | checksums,
        accurate=source.accurate,
        decoding_configs=model.decoding_configs | {ACCURATE_KEY: config},
    ).save()
    return model.path


@pytest.fixture
def windows():
    """Replace Whisper's network with the fake one, and return the list of the windows that it encodes."""
    encoded_windows = []

    def record_window(mel):
        encoded_windows.append(mel)
        return encode_window(mel)

    with replace_whisper(lambda: create_encoder(record_window)):
        yield encoded_windows


@pytest.fixture
def hub(tmp_path):
    with serve_hub(tmp_path / "hub") as server:
        yield server
