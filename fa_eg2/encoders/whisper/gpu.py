"""Whisper's encoder on a GPU, through transformers."""

import torch
from transformers import WhisperModel

from fa_eg2._hub.client import download
from fa_eg2._hub.pinned import PinnedFile
from fa_eg2._runtime.arrays import Floats
from fa_eg2._runtime.devices import translate_memory_errors
from fa_eg2.encoders.whisper.config import WIDTH, WINDOW_FRAMES
from fa_eg2.encoders.whisper.windows import WindowEncoder


def open_torch_network(weights: PinnedFile, device: torch.device) -> WindowEncoder:
    """transformers needs the whole checkpoint, which is downloaded on first use. Raises `ModelError`."""
    directory = download(weights.repository, "model", [weights.name, "config.json"], weights.revision)
    dtype = torch.float16 if device.type == "cuda" else torch.float32
    # By default, transformers may download compiled kernels from the hub and run them.
    network: torch.nn.Module = WhisperModel.from_pretrained(directory, dtype=dtype, use_kernels=False).encoder
    with translate_memory_errors(device):
        network.to(device)

    def encode_window(mel: Floats) -> Floats:
        with translate_memory_errors(device), torch.inference_mode():
            states = network(torch.from_numpy(mel)[None].to(device, dtype)).last_hidden_state
            return states.float().reshape(WINDOW_FRAMES, -1, WIDTH).mean(1).cpu().numpy()

    return encode_window
