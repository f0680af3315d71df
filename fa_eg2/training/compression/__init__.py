"""Encoder pruning, and distillation for a pruned encoder."""
