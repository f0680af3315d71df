"""Diarization accuracy on dialogues built from the `pear` recordings.

usage: speakers.py [DIALOGUES] [dev]

DIALOGUES is the number of dialogues for each speaker count. All speakers are held out from the head's
training. Clustering was tuned on one half of them, `is_dev`; by default the other half is scored.
"""

import sys
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from itertools import islice
from types import SimpleNamespace

import numpy as np
from common import PEAR, SHARED, concatenate_clips, print_table_header, print_table_row
from scipy.optimize import linear_sum_assignment
from scipy.signal import fftconvolve

from fa_eg2 import Recognizer
from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.edges import compute_hop_decibels
from fa_eg2.audio.media import load_audio
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.data.manifest import read_manifest
from fa_eg2.encoders.base import Encoder, EncoderStream, HiddenStateCallback
from fa_eg2.encoders.embeddinggemma.mel import HOP
from fa_eg2.model.acoustic.model import AcousticModel
from fa_eg2.results import Transcript
from fa_eg2.training.data.augment.noise import add_noise, scale_to_rms

IMPULSE_RESPONSES = sorted((SHARED / "noise/rooms").iterdir())
# Three noise categories, all excluded from training.
NOISES = [
    sorted(SHARED.glob(f"noise/{names}.opus")) for names in ("ambience/rain", "music/[hv]*", "events/*-4-*")
]


@dataclass
class Turn:
    speaker: str
    source_start: float  # the start time in the speaker's source recording
    start: float
    end: float


def load_pear_speakers(is_dev: bool) -> dict[str, Floats]:
    """Load the recording of every second female and male speaker."""
    clips = read_manifest(PEAR)
    names = sorted({clip.speaker for clip in clips}, key=lambda name: (name[-1], name))[is_dev::2]
    last_clips = {clip.speaker: clip for clip in clips}
    return {
        name: load_audio(last_clips[name].path)[: int(last_clips[name].end * SAMPLE_RATE)] for name in names
    }


def generate_dialogues(
    recordings: dict[str, Floats], speaker_count: int, seed: int = 0
) -> Iterator[tuple[Floats, list[Turn]]]:
    """Yield dialogues indefinitely. In every second one, all speakers are of one sex."""
    rng = np.random.default_rng([seed, speaker_count])
    while True:
        for sexes in ("fm", rng.choice(["f", "m"])):
            selected_speakers = rng.choice(
                [name for name in recordings if name[-1] in sexes], speaker_count, replace=False
            )
            samples, turns = _concatenate_turns(
                {name: recordings[name] for name in selected_speakers.tolist()}, rng
            )
            samples = fftconvolve(samples, _sample_impulse_response(rng))[: len(samples)].astype(np.float32)
            files = NOISES[rng.integers(len(NOISES))]
            noise = np.resize(load_audio(files[rng.integers(len(files))]), len(samples))
            yield scale_to_rms(add_noise(samples, noise, rng.uniform(10, 25)), 0.05), turns


def _concatenate_turns(recordings: dict[str, Floats], rng: np.random.Generator) -> tuple[Floats, list[Turn]]:
    """Add turns of 1 to 30 s, with pauses of up to 0.5 s, until each speaker has at least 10 s."""
    offsets, clips, order = dict.fromkeys(recordings, 0), [], []
    seconds = rng.uniform(40, 80) + 15 * len(recordings)
    while sum(offsets.values()) < seconds * SAMPLE_RATE or min(offsets.values()) < 10 * SAMPLE_RATE:
        available = [name for name in recordings if len(recordings[name]) - offsets[name] > 2 * SAMPLE_RATE]
        if not available:
            break
        name = str(rng.choice([name for name in available if not order or name != order[-1][0]] or available))
        clip = recordings[name][offsets[name] :][: int((30 ** rng.random() + 0.4) * SAMPLE_RATE)]
        # Cut at low energy.
        clip = clip[: len(clip) - (1 + compute_hop_decibels(clip[::-1][: 40 * HOP]).argmin()) * HOP]
        clips.append(clip / recordings[name].std())
        order.append((name, offsets[name] / SAMPLE_RATE))
        offsets[name] += len(clip)
    samples, spans = concatenate_clips(clips, rng.uniform(0, 0.5, len(clips)))
    return samples, [Turn(*turn, *span) for turn, span in zip(order, spans, strict=True)]


def _sample_impulse_response(rng: np.random.Generator) -> Floats:
    response = load_audio(IMPULSE_RESPONSES[rng.integers(len(IMPULSE_RESPONSES))])
    return response[np.abs(response).argmax() :][:SAMPLE_RATE]


def count_correct_words(transcript: Transcript, turns: list[Turn]) -> int:
    """Count the words assigned to the correct speaker, under the optimal one-to-one mapping."""
    names, starts = sorted({turn.speaker for turn in turns}), [turn.start for turn in turns[1:]]
    counts = np.zeros((len(names), max(segment.speaker for segment in transcript.segments) + 1), int)
    for segment in transcript.segments:
        for word in segment.words:
            turn = turns[np.searchsorted(starts, (word.start + word.end) / 2)]
            counts[names.index(turn.speaker), segment.speaker] += 1
    return int(counts[linear_sum_assignment(counts, maximize=True)].sum())


def main(dialogue_count: int, is_dev: bool) -> None:
    recognizer, recordings = Recognizer.from_pretrained(), load_pear_speakers(is_dev)
    print_table_header(
        "Speakers", "Words", "Correct, count given", "Of one sex", "Correct, `auto`", "Count correct"
    )
    for speaker_count in (1, 2, 3, 4):
        # Rows: mixed sexes, one sex. Columns: words, correct with the count, correct with `auto`.
        totals, exact_count_total = np.zeros((2, 3), int), 0
        for index, (samples, turns) in enumerate(
            islice(generate_dialogues(recordings, speaker_count), dialogue_count)
        ):
            with_count, with_auto = transcribe_with_count_and_auto(recognizer, samples, speaker_count)
            totals[index % 2] += (
                len(with_count.words),
                count_correct_words(with_count, turns),
                count_correct_words(with_auto, turns),
            )
            exact_count_total += len({segment.speaker for segment in with_auto.segments}) == speaker_count
        word_count, correct, correct_with_auto = totals.sum(axis=0).tolist()
        one_sex = 100 * totals[1, 1] / totals[1, 0]
        print_table_row(
            speaker_count,
            word_count,
            100 * correct / word_count,
            one_sex,
            100 * correct_with_auto / word_count,
            f"{exact_count_total} of {dialogue_count}",
        )


def transcribe_with_count_and_auto(
    recognizer: Recognizer, samples: Floats, speaker_count: int
) -> list[Transcript]:
    """Return the transcripts with `speaker_count` given and with `auto`. The encoder runs once."""
    replaying = copy(recognizer)
    replaying.acoustic_model = AcousticModel(ReplayEncoder(recognizer.encoder), recognizer.reader.directory)
    return [
        replaying.transcribe(samples, SAMPLE_RATE, speakers=speakers) for speakers in ("auto", speaker_count)
    ][::-1]


class ReplayEncoder(Encoder):
    """Encodes the first recording, and replays its features for every later one."""

    def __init__(self, encoder: Encoder) -> None:
        self.spec, self.chunk_seconds = encoder.spec, encoder.chunk_seconds
        self.max_pending_chunks, self.prefetch_count = encoder.max_pending_chunks, encoder.prefetch_count
        self._encoder, self._hidden_states, self._futures = encoder, [], []

    def create_stream(self, on_hidden_states: HiddenStateCallback | None = None) -> EncoderStream:
        if self._futures:
            for rows in self._hidden_states:
                on_hidden_states(rows)
            futures = iter(self._futures)
            return SimpleNamespace(submit=lambda _: next(futures), flush=lambda *_, **__: next(futures))
        stream = self._encoder.create_stream(
            lambda rows: (self._hidden_states.append(rows), on_hidden_states(rows))
        )

        def record(method):
            return lambda *args, **kwargs: self._futures.append(method(*args, **kwargs)) or self._futures[-1]

        return SimpleNamespace(submit=record(stream.submit), flush=record(stream.flush))


if __name__ == "__main__":
    main(next((int(word) for word in sys.argv[1:] if word.isdigit()), 8), "dev" in sys.argv)
