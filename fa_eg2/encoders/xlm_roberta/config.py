"""The fixed shape of the text encoder."""

WIDTH = 768
LAYER_COUNT = 8  # of its 12
OUTPUT_LAYERS = (4, 6, 8)  # the layers whose output the heads read, counted from 1
FEATURE_DIM = len(OUTPUT_LAYERS) * WIDTH
