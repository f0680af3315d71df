"""The sample rate of decoded audio, and the frame clock that the VAD, the posteriors and the search share."""

SAMPLE_RATE = 16_000
FRAME_RATE = 25  # independent of an encoder's own `EncoderSpec.frame_rate`
SAMPLES_PER_FRAME = SAMPLE_RATE // FRAME_RATE
