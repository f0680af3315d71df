import logging
from itertools import count

import torch

from fa_eg2._runtime import progress
from fa_eg2.training.engine.optimization import minimize_losses


def test_training_logs_its_progress_periodically_without_a_terminal(monkeypatch, caplog):
    logger = logging.getLogger(progress.__name__)  # isolated, since the command line reconfigures its parent
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr(logger, "propagate", False)
    monkeypatch.setattr(progress, "monotonic", count(step=10).__next__)
    network = torch.nn.Linear(1, 1)
    losses = ((network(torch.ones(1)) - 3).square().sum() for _ in range(7))
    optimizer = torch.optim.SGD(network.parameters(), 0.2)
    with caplog.at_level(logging.INFO, "fa_eg2"):
        minimize_losses(network, losses, [optimizer], description="Line", step_count=7)
    assert caplog.messages == ["Line: 3/7 done in 00:30", "Line: 6/7 done in 01:00"]
    assert abs(network(torch.ones(1)).item() - 3) < 0.01
