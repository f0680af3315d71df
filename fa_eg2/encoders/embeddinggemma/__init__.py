"""EmbeddingGemma 2's audio encoder: download, int8 graphs, pruning, and CPU and GPU inference."""
