"""The optimisation loop, distributed training and training curves."""
