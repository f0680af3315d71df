"""Feature caching speed against the float32 encoder on the same device, and feature parity.

usage: caching.py [DEVICE]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from common import TEST, TRAIN, load_manifest_clips, measure_seconds, print_table_header, print_table_row
from reference import ReferenceEncoder

from fa_eg2 import Recognizer
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.data.clips import ClipLoader
from fa_eg2.data.manifest import read_manifest
from fa_eg2.encoders.registry import open_encoder, resolve_spec
from fa_eg2.evaluation.metrics.scores import compute_scores
from fa_eg2.training.data.caching import FeatureCacheWriter


def main() -> None:
    device = sys.argv[1] if sys.argv[1:] else "cpu"
    reference, recognizer = ReferenceEncoder(device), Recognizer.from_pretrained(device=device)
    clips = read_manifest(TRAIN)[:: 12 if device == "cpu" else 1]
    waveforms = list(map(ClipLoader(), clips))
    duration = sum(map(len, waveforms)) / SAMPLE_RATE
    reference.measure_encoding_seconds(waveforms[0])
    with tempfile.TemporaryDirectory() as directory:
        cache_writer = FeatureCacheWriter(Path(directory), resolve_spec(), device=device)
        cache_writer.plan_recordings("train", clips, 0, TRAIN)
        caching_seconds = measure_seconds(cache_writer.fill)
        reference_seconds = sum(map(reference.measure_encoding_seconds, waveforms))
        cache_writer.plan_recordings("train", clips, 1, TRAIN)
        augmented_seconds = measure_seconds(cache_writer.fill)
    print_table_header(f"{len(clips)} clips, {duration:.0f} s, on {device}", "Times real time", "Ratio")
    print_table_row("float32 encoder alone, a clip at a time", duration / reference_seconds, 1.0)
    print_table_row(
        "caching, from loading the encoder to written shards",
        duration / caching_seconds,
        reference_seconds / caching_seconds,
    )
    print_table_row(
        "caching an augmented copy", duration / augmented_seconds, reference_seconds / augmented_seconds
    )

    texts, waveforms = load_manifest_clips(TEST)
    reference_features = [reference.encode(np.pad(waveform, (0, 3200))) for waveform in waveforms]
    features_by_encoder = {
        "float32": reference_features,
        "fa-eg2, unpruned": [*open_encoder(resolve_spec(), device=device).encode_each(waveforms)],
    }
    features_by_encoder["fa-eg2, with the model's pruning mask"] = [
        *recognizer.encoder.encode_each(waveforms)
    ]
    print_table_header("Features of the test clips", "Mean cosine to float32", "WER", "CER")
    for name, features in features_by_encoder.items():
        expected = np.concatenate(
            [
                reference_rows[: len(rows)]
                for reference_rows, rows in zip(reference_features, features, strict=True)
            ]
        )
        actual = np.concatenate(features)
        cosine = (
            (expected * actual).sum(1) / np.linalg.norm(expected, axis=1) / np.linalg.norm(actual, axis=1)
        )
        scores = compute_scores(
            texts, [recognizer.decoder.decode_text(recognizer.reader.read(rows)) for rows in features]
        )
        print_table_row(name, f"{cosine.mean():.3f}", scores.wer, scores.cer)


if __name__ == "__main__":
    main()
