"""Downloads from the Hugging Face hub, and the cache of artifacts built from them."""
