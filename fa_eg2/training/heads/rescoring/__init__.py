"""Training the rescoring head."""
