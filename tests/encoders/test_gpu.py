import weakref

import pytest
import torch

from fa_eg2 import Recognizer
from fa_eg2._runtime.devices import translate_memory_errors
from fa_eg2.encoders.embeddinggemma.gpu import GpuEncoder
from fa_eg2.encoders.registry import resolve_spec
from fa_eg2.errors import ModelError
from fa_eg2.model.acoustic.model import AcousticModel

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")  # the same code runs on either


def compute_cosines(one, other):
    return torch.cosine_similarity(torch.from_numpy(one), torch.from_numpy(other))


def test_window_boundaries_and_batching_do_not_change_gpu_features(sample_waveform, long_waveform):
    encoder = GpuEncoder(resolve_spec(), DEVICE, torch.float32)
    recordings = [long_waveform[:180_000], sample_waveform[:9000]]
    whole = [encoder.encode(samples) for samples in recordings]
    encoder.block_frames = 100
    for expected, features in zip(whole, encoder.encode_each(recordings), strict=True):
        assert compute_cosines(features, expected).min() > 0.999


def test_the_gpu_encoder_agrees_with_the_cpu_s_in_bfloat16(recognizer, sample_waveform):
    encoder = GpuEncoder(recognizer.encoder.spec, DEVICE, torch.bfloat16)
    assert (
        compute_cosines(encoder.encode(sample_waveform), recognizer.encoder.encode(sample_waveform)).mean()
        > 0.96
    )
    other = Recognizer(
        AcousticModel(encoder, recognizer.reader.directory), recognizer.decoders, recognizer.decoder
    )
    assert other.transcribe(sample_waveform, 16000).text == recognizer.transcribe(sample_waveform, 16000).text


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (torch.OutOfMemoryError, "CUDA out of memory"),
        (RuntimeError, "CUDA error: out of memory"),
        (RuntimeError, "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_a_batch_that_runs_out_of_memory_is_freed_and_run_in_halves(sample_waveform, kind, message):
    encoder, capacity, failed = GpuEncoder(resolve_spec(), DEVICE, torch.float32), 0, []

    def raise_above_capacity(_, inputs, __):
        assert all(tensor() is None for tensor in failed)
        if len(inputs[0]) > capacity:
            failed.append(weakref.ref(inputs[0]))
            raise kind(message)

    encoder._tower.layers[2].register_forward_hook(raise_above_capacity)
    with pytest.raises(ModelError, match="out of memory") as _kept_error:
        encoder.encode(sample_waveform[:4000])
    capacity, clips = 1, [sample_waveform[:4000], sample_waveform[4000:8000], sample_waveform[8000:12000]]
    assert [len(features) for features in encoder.encode_each(clips)] == [11, 11, 11]
    assert len(failed) == 3


def test_other_errors_are_not_reported_as_out_of_memory():
    with pytest.raises(RuntimeError, match="illegal memory access"), translate_memory_errors(DEVICE):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")
