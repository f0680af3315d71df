"""Speaker diarization: word embeddings, clustering and speaker labels."""
