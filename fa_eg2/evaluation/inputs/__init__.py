"""Reading references and hypotheses, and pairing them by clip."""
