"""Aligning a text with synthetic posteriors."""

from fa_eg2.audio.vad import Vad
from fa_eg2.formats.scripts import parse_script
from fa_eg2.model.directory import ModelDirectory
from fa_eg2.pipeline.alignment.aligner import align_script
from fa_eg2.pipeline.alignment.peaks import PeakFinder
from fa_eg2.pipeline.timing import WordTimer
from fa_eg2.results import Transcript
from tests.helpers import make_posteriors

PAUSE = "_" * 10
MODEL_DIRECTORY = ModelDirectory.open()


class FrameWordTimer(WordTimer):
    """Derives times from frame indices alone, since there is no audio."""

    end_time = 1e6


def align_sentences(spoken_sentences, script):
    """Align `script` with posteriors that spell `spoken_sentences`, with pauses between them."""
    finder, timing = PeakFinder(), FrameWordTimer(Vad(), MODEL_DIRECTORY)
    finder.push(make_posteriors(PAUSE + f" {PAUSE}".join(spoken_sentences)))
    script = parse_script(script) if isinstance(script, str) else script
    return align_script(script, finder.get_peaks(timing.frame_to_seconds), timing)


def align_text(spoken_sentences, script):
    """`align_sentences` as a `Transcript`."""
    aligned = align_sentences(spoken_sentences, script)
    return Transcript(tuple(aligned.segments), 60, subtitle_file=aligned.subtitle_file)
