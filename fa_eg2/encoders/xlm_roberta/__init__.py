"""The lower layers of XLM-RoBERTa, as the text encoder for rescoring and punctuation."""
