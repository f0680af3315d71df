"""Transcription of recordings that have one channel or track for each speaker."""
