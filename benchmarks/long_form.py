"""Long recordings and live streams: chunk boundaries, segment times, latency, memory and speed."""

import tempfile
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from common import (
    DEV,
    PEAR,
    concatenate_clips,
    generate_silence,
    load_manifest_clips,
    measure_cli,
    print_table_header,
    print_table_row,
    write_wav,
)

from fa_eg2 import Recognizer
from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.edges import trim_silence
from fa_eg2.audio.media import load_audio
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.encoders.embeddinggemma.cpu import CpuEncoder
from fa_eg2.evaluation.metrics.scores import compute_scores
from fa_eg2.training.data.augment.noise import add_noise, generate_coloured_noise, scale_to_rms


def measure_chunk_boundaries(recognizer: Recognizer, texts: list[str], clips: list[Floats]) -> None:
    print_table_header("Dev clips", "WER", "CER")

    def print_error_rates(name: str, references: list[str], hypotheses: list[str]) -> None:
        scores = compute_scores(references, hypotheses)
        print_table_row(name, scores.wer, scores.cer)

    print_error_rates("each alone", texts, [recognizer.transcribe(clip, SAMPLE_RATE).text for clip in clips])
    recording, _ = concatenate_clips(clips, np.random.default_rng(0).uniform(0, 2, len(clips)))
    print_error_rates(
        "joined, pauses of 0 to 2 s", [" ".join(texts)], [recognizer.transcribe(recording, SAMPLE_RATE).text]
    )

    delays, final_texts, sent_samples = [], [], 0

    def generate_chunks() -> Iterator[Floats]:
        nonlocal sent_samples
        for sent_samples in range(320, len(recording), 320):
            yield recording[sent_samples - 320 : sent_samples]

    start_time, emitted_until = time.perf_counter(), 0.0
    for segment in recognizer.transcribe_stream(generate_chunks()):
        new_words = [word for word in segment.words if (word.start + word.end) / 2 > emitted_until]
        delays += [sent_samples / SAMPLE_RATE - word.end for word in new_words]
        emitted_until = max(emitted_until, segment.end)
        final_texts += [segment.text] * segment.final
    real_time_factor = (time.perf_counter() - start_time) / (len(recording) / SAMPLE_RATE)
    print_error_rates("joined, live in 20 ms chunks", [" ".join(texts)], [" ".join(final_texts)])

    sentence_indexes = [index for index, text in enumerate(texts) if len(text.split()) >= 6][:40]
    sentences = [texts[index] for index in sentence_indexes]
    print_error_rates(
        "40 sentences, each alone",
        sentences,
        [recognizer.transcribe(clips[index], SAMPLE_RATE).text for index in sentence_indexes],
    )
    for fraction in (0.25, 0.5, 0.75):
        shifted_clips = [
            np.append(
                generate_silence(CpuEncoder.chunk_seconds - fraction * len(clips[index]) / SAMPLE_RATE),
                clips[index],
            )
            for index in sentence_indexes
        ]
        print_error_rates(
            f"with a chunk boundary {fraction:.0%} through",
            sentences,
            [recognizer.transcribe(clip, SAMPLE_RATE).text for clip in shifted_clips],
        )

    print_table_header("Live", "Value")
    print_table_row("median delay from a word's end to its partial", f"{np.median(delays):.2f} s")
    print_table_row("99th percentile", f"{np.percentile(delays, 99):.2f} s")
    print_table_row("computing time for a second of audio", f"{real_time_factor:.2f} s")


def measure_segment_times(recognizer: Recognizer, clips: list[Floats]) -> None:
    recording, spans = concatenate_clips(
        [trim_silence(clip) for clip in clips], np.random.default_rng(1).uniform(0.8, 2, len(clips))
    )
    noisy = add_noise(recording, generate_coloured_noise(len(recording), np.random.default_rng(2)), 10)
    print_table_header("Median error of segment edges", "Start, ms", "End, ms")
    for (name, samples), punctuation in product(
        (("silent pauses", recording), ("10 dB noise throughout", noisy)), (False, True)
    ):
        segments = recognizer.transcribe(samples, SAMPLE_RATE, punctuation=punctuation).segments
        segment_spans = [(segment.start, segment.end) for segment in segments]
        errors = abs(np.array(spans)[:, None] - np.array(segment_spans)).min(axis=1)
        kind = "sentences, which may join clips" if punctuation else "phrases"
        print_table_row(f"{name}; {kind}", *(f"{1000 * value:.0f}" for value in np.median(errors, axis=0)))


def measure_scaling() -> None:
    speech = [load_audio(path) for path in sorted(PEAR.parent.glob("audio/*"))]
    hiss = [scale_to_rms(generate_coloured_noise(60 * SAMPLE_RATE, np.random.default_rng(0)), 0.01)]
    print_table_header("`fa-eg2 transcribe --format srt`", "Seconds", "Peak MB")
    for name, waveforms, minutes in (("speech", speech, 10), ("speech", speech, 100), ("hiss", hiss, 100)):
        with tempfile.TemporaryDirectory() as directory:
            samples = np.concatenate(waveforms)
            path = write_wav(Path(directory, "long.wav"), samples, minutes * 60 * SAMPLE_RATE / len(samples))
            print_table_row(
                f"{minutes} minutes of {name}",
                *measure_cli("transcribe", path, "--format", "srt", "--output-dir", directory),
            )


def main() -> None:
    recognizer, (texts, clips) = Recognizer.from_pretrained(), load_manifest_clips(DEV)
    measure_chunk_boundaries(recognizer, texts, clips)
    measure_segment_times(recognizer, clips)
    measure_scaling()


if __name__ == "__main__":
    main()
