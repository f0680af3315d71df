"""Optional heads on the frozen encoders: language, speaker, punctuation and rescoring."""
