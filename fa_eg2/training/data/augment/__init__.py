"""Data augmentation: pitch and tempo perturbation, reverberation, noise and channel effects."""
