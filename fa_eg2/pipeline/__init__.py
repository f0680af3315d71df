"""The transcription pipeline: from one recording's samples to final segments."""
