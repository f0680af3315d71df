"""CTC decoding: from the acoustic model's posteriors to words."""
