"""Training the punctuation head."""
