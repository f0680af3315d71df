import numpy as np


def test_batching_recordings_does_not_change_their_features(recognizer, sample_waveform):
    recordings = [sample_waveform[start : start + 24000] for start in range(0, 25000, 5000)]
    alone = [recognizer.encoder.create_stream().submit(samples)() for samples in recordings]
    streams, pending = [recognizer.encoder.create_stream() for _ in recordings], [[] for _ in recordings]
    for step in range(24):
        for index, (stream, samples) in enumerate(zip(streams, recordings, strict=True)):
            size = 1000 + 700 * index
            pending[index].append(stream.submit(samples[step * size : (step + 1) * size]))
    for blocks, expected in zip(pending, alone, strict=True):
        np.testing.assert_allclose(np.concatenate([block() for block in blocks]), expected, atol=1e-4)


def test_the_callback_receives_hidden_states_in_order(recognizer, sample_waveform):
    hidden_states = []
    stream = recognizer.encoder.create_stream(hidden_states.append)
    for block in [stream.submit(piece) for piece in np.array_split(sample_waveform, 5)]:
        block()
    np.testing.assert_allclose(
        np.concatenate(hidden_states), recognizer.encoder.compute_hidden_states(sample_waveform), atol=1e-4
    )
