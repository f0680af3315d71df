"""The fixed shape of EmbeddingGemma 2's audio encoder."""

LAYER_COUNT = 12
STAGE_COUNT = 6  # pipeline stages, which bound the cores that one recording can use
WIDTH = 1024
HEAD_COUNT = 8
HEAD_SIZE = WIDTH // HEAD_COUNT
FEATURE_DIM = 512
FEED_FORWARD_DIM = 4 * WIDTH  # units of a feed-forward block; each layer has two blocks

# The left context of one layer in frames, and of the subsampling convolutions in mel rows.
ATTENTION_CONTEXT = 11
CONVOLUTION_CONTEXT = 4
MEL_CONTEXT = 3

# Attention runs on groups of QUERY_GROUP_SIZE queries, each against KEY_SPAN keys.
QUERY_GROUP_SIZE = 12
KEY_SPAN = QUERY_GROUP_SIZE + ATTENTION_CONTEXT
