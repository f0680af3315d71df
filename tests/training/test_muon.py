import pytest
import torch

from fa_eg2.training.engine.muon import Muon


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
def test_updates_match_torchs_muon(shape):
    torch.manual_seed(0)
    initial = torch.randn(shape)
    actual, expected = (torch.nn.Parameter(initial.clone()) for _ in range(2))
    optimizers = (
        Muon([actual], 0.01, 0.1),
        torch.optim.Muon([expected], 0.01, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(5):
        actual.grad = expected.grad = torch.randn(shape)
        for optimizer in optimizers:
            optimizer.step()
    assert (actual - expected).norm() < 0.05 * (expected - initial).norm()
