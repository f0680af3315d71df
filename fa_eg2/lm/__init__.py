"""N-gram language models: estimating, storing, loading and mixing them."""
