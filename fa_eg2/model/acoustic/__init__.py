"""Acoustic models: from samples to CTC posteriors."""
