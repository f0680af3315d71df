"""Training data: feature caching, datasets, synthetic speech and pseudo-labels."""
