"""The acoustic model's networks, losses and training tasks."""
