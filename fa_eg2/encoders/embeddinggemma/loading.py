"""Selecting the implementation for a device. Only the selected one's dependencies are imported."""

from fa_eg2.encoders.base import Encoder, EncoderSpec


def open_encoder(spec: EncoderSpec, threads: int | None, device: str) -> Encoder:
    if device == "cpu":
        from fa_eg2.encoders.embeddinggemma.cpu import CpuEncoder

        return CpuEncoder(spec, threads)

    from fa_eg2._runtime.devices import resolve_device, select_dtype, translate_memory_errors
    from fa_eg2.encoders.embeddinggemma.gpu import GpuEncoder

    with translate_memory_errors(gpu := resolve_device(device)):
        return GpuEncoder(spec, gpu, select_dtype(gpu))
