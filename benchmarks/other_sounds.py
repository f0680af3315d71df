"""Robustness to audio other than Persian speech: non-speech sounds, background music and other languages."""

import argparse
from collections.abc import Sequence
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import yaml
from common import (
    DARI,
    PEAR,
    ROOT,
    SHARED,
    concatenate_clips,
    load_manifest_clips,
    print_table_header,
    print_table_row,
)
from held_out import load_evaluation_set

from fa_eg2 import Recognizer, Transcript
from fa_eg2._runtime.arrays import Floats
from fa_eg2.audio.media import load_audio
from fa_eg2.audio.rates import SAMPLE_RATE
from fa_eg2.data.manifest import read_manifest
from fa_eg2.evaluation.metrics.scores import compute_scores
from fa_eg2.training.data.augment.noise import add_noise, generate_coloured_noise, scale_to_rms
from fa_eg2.training.heads.language import is_held_out_speaker

NOISE = SHARED / "noise"
EVENTS = sorted(NOISE.glob("events/*-4-*.opus"))  # excluded from the bundled recipe's training data
MUSIC = [NOISE / f"music/{name}.opus" for name in ("hungarian-dance", "vibe-ace")]
GAME_MUSIC = sorted(Path("/usr/share/scummvm/drascula/audio").glob("*.ogg"))[:8]  # Debian's drascula-music
MUSIC_SNR_DB, PAUSE_SECONDS = 12, 0.3


def transcribe_clips(
    recognizer: Recognizer, clips: Sequence[Floats], language: str = "auto"
) -> list[Transcript]:
    return recognizer.transcribe_batch(clips, SAMPLE_RATE, language=language)


def group_into_recordings(clips: Sequence[Floats], group_size: int = 8) -> list[Floats]:
    """Concatenate every `group_size` clips into one recording, and drop the remainder."""
    starts = range(0, len(clips) - group_size + 1, group_size)
    return [
        concatenate_clips(clips[start : start + group_size], [PAUSE_SECONDS] * group_size)[0]
        for start in starts
    ]


def measure_non_speech(recognizer: Recognizer) -> None:
    """Count the clips without speech that are transcribed as words."""
    groups = {
        "events of 5 s": EVENTS,
        "music and rain, 30 s each": [*MUSIC, *GAME_MUSIC, NOISE / "ambience/rain.opus"],
    }
    clips = [load_audio(path)[: 30 * SAMPLE_RATE] for paths in groups.values() for path in paths]
    transcripts = iter(transcribe_clips(recognizer, clips))
    print_table_header("Sounds without speech", "Clips", "Clips with words")
    for name, paths in groups.items():
        print_table_row(
            name, len(paths), sum(bool(transcript.words) for transcript in islice(transcripts, len(paths)))
        )


def measure_background_music(recognizer: Recognizer) -> None:
    rng, tracks = np.random.default_rng(0), [*map(load_audio, MUSIC)]

    def add_music(index: int, samples: Floats) -> Floats:
        track = tracks[index % len(tracks)]
        start = rng.integers(len(track) - len(samples))
        return add_noise(samples, track[start : start + len(samples)], MUSIC_SNR_DB)

    print_table_header("WER", "Clean", f"Music {MUSIC_SNR_DB} dB below", "Increase")
    for name in ("dev", "test"):
        references, clean_clips = load_evaluation_set(name)
        mixed_clips = [add_music(index, clip) for index, clip in enumerate(clean_clips)]
        clean_wer, mixed_wer = (
            compute_scores(
                references, [transcript.text for transcript in transcribe_clips(recognizer, clips)]
            ).wer
            for clips in (clean_clips, mixed_clips)
        )
        print_table_row(name, clean_wer, mixed_wer, mixed_wer - clean_wer)


def measure_false_rejections(recognizer: Recognizer) -> None:
    """Sum the seconds of Persian speech that the language filter omits."""
    recipe = yaml.safe_load((ROOT / "config/bundled.yaml").read_bytes())
    _, pear_clips = load_manifest_clips(PEAR, recipe["speech"]["pear-held-out"]["only_speakers"])
    rng, dev = np.random.default_rng(0), group_into_recordings(load_evaluation_set("dev").clips)
    conditions = {
        "dev and test": dev + group_into_recordings(load_evaluation_set("test").clips),
        "dev in 5 dB noise": [add_noise(clip, generate_coloured_noise(len(clip), rng), 5) for clip in dev],
        "dev at -55 dB": [scale_to_rms(clip, 10 ** (-55 / 20)) for clip in dev[:10]],
        "held-out `pear`": group_into_recordings(pear_clips),
        "Dari": group_into_recordings(load_manifest_clips(DARI)[1][::4], 16),
    }
    print_table_header("Persian, joined into recordings", "Recordings", "Seconds", "Seconds omitted")
    for name, recordings in conditions.items():
        transcripts = transcribe_clips(recognizer, recordings)
        spans = [span for transcript in transcripts for span in transcript.foreign_speech]
        total_seconds = round(sum(transcript.duration for transcript in transcripts))
        print_table_row(
            name, len(recordings), total_seconds, sum((span.end - span.start for span in spans), 0.0)
        )


def measure_other_languages(recognizer: Recognizer) -> None:
    """Count the words that pass the language filter, for speakers held out from the language head."""
    held_out = filter(is_held_out_speaker, read_manifest(SHARED / "speech/multilingual/manifest.tsv"))
    paths_by_language = {
        language: [clip.path for clip in clips]
        for language, clips in groupby(held_out, lambda clip: clip.language)
    }
    english = group_into_recordings([*map(load_audio, paths_by_language.pop("en")[:48])])
    others = [
        recording
        for paths in paths_by_language.values()
        for recording in group_into_recordings([*map(load_audio, paths[:6])], 6)
    ][::2]
    columns = ("Words with `--language fa`", "Words by default")
    print_table_header("Other languages", "Recordings", *columns, "Recordings with no words")
    for name, recordings in (("English", english), ("other languages", others)):
        unfiltered_counts, filtered_counts = (
            [len(transcript.words) for transcript in transcribe_clips(recognizer, recordings, language)]
            for language in ("fa", "auto")
        )
        print_table_row(
            name, len(recordings), sum(unfiltered_counts), sum(filtered_counts), filtered_counts.count(0)
        )

    persian = group_into_recordings(load_evaluation_set("test").clips, 5)
    triples = zip(persian[::2], english, persian[1::2], strict=False)
    recordings, spans = zip(
        *(concatenate_clips(triple, [PAUSE_SECONDS] * 3) for triple in triples), strict=True
    )
    word_counts = np.zeros((2, 2), int)  # rows: Persian, English
    for column, language in enumerate(("fa", "auto")):
        transcripts = transcribe_clips(recognizer, recordings, language)
        for (_, (english_start, english_end), _), transcript in zip(spans, transcripts, strict=True):
            for word in transcript.words:
                word_counts[int(english_start <= word.start < english_end), column] += 1
    print_table_header("English between two Persian passages", *columns)
    print_table_row("in the Persian", *word_counts[0].tolist())
    print_table_row("in the English", *word_counts[1].tolist())


PARTS = {
    "sounds": measure_non_speech,
    "music": measure_background_music,
    "persian": measure_false_rejections,
    "languages": measure_other_languages,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--accurate", action="store_true", help="measure accurate mode")
    arguments = parser.parse_args()
    recognizer = Recognizer.from_pretrained(accurate=arguments.accurate)
    for part in arguments.only:
        PARTS[part](recognizer)


if __name__ == "__main__":
    main()
