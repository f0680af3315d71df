"""Training, from corpora to a model directory. Requires the `[train]` extra."""
