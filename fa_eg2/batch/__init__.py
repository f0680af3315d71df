"""Transcribing many files: finding them, and storing the results safely."""
