"""Choices and defaults that the interfaces share. This module imports no inference runtime."""

DECODERS = ("fused", "letters", "words")
NUMBER_STYLES = ("words", "digits")
LANGUAGES = ("auto", "fa")
MAX_SPEAKERS = 20
DOMAIN_LM_WEIGHT, DOMAIN_LM_ORDER, DOMAIN_LM_MAX_NGRAMS = 0.3, 3, 2_000_000
LM_ORDERS = range(2, 7)  # KenLM's wheels read up to 6
MAX_PRUNED_SHARE = 0.9  # of the encoder's feed-forward units
READER_SIZES = {
    "small": {"layers": 6, "d_model": 320, "heads": 0, "ffn": 640},
    "medium": {"layers": 6, "d_model": 512, "heads": 8, "ffn": 2048},
    "large": {"layers": 10, "d_model": 768, "heads": 12, "ffn": 3072},
}
