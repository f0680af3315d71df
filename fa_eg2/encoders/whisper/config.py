"""The fixed dimensions of Whisper large-v3-turbo's audio encoder."""

from fa_eg2.audio.rates import FRAME_RATE

MEL_BINS = 128
MEL_FRAMES_PER_FRAME = 4  # the encoder's stride of 2, followed by our pooling of frame pairs
WIDTH = 1280
HEAD_COUNT = 20
LAYER_COUNT = 32
WINDOW_SECONDS = 30
WINDOW_FRAMES = WINDOW_SECONDS * FRAME_RATE
