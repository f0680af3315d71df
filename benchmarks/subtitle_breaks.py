"""Print the cues of `course` lessons, aligned with their scripts, so that their breaks can be reviewed.

`/` is a line break, and `‖` a cue break inside a sentence. Only sentences that have a break are printed.
"""

import argparse
from collections.abc import Iterator

from common import COURSE

from fa_eg2 import Recognizer, Transcript
from fa_eg2.cli.subtitle_flags import add_subtitle_flags
from fa_eg2.data.manifest import read_manifest
from fa_eg2.formats import SubtitleOptions
from fa_eg2.formats.cues import generate_cues

# The break costs were tuned on the first set.
LESSONS = {
    "tuning": [f"matn-{number}" for number in (5, 7, 17, 19, 21, 23)]
    + [f"reading-{number}" for number in (5, *range(11, 24, 2))],
    "held-out": [f"matn-{number}" for number in (1, 3, 9, 11, 13, 15)]
    + [f"reading-{number}" for number in (1, 3, 7, 9)],
}


def align_lessons(names: list[str]) -> Iterator[Transcript]:
    recognizer = Recognizer.from_pretrained(use_lm=False, fast=True)
    clips = {clip.path.stem: clip for clip in read_manifest(COURSE)}
    return (recognizer.align(clips[name].path, clips[name].text) for name in names)


def format_cues(transcript: Transcript, options: SubtitleOptions) -> Iterator[str]:
    continues_sentence = False
    for cue in generate_cues(transcript.segments, options):
        ends_sentence = cue.lines[-1].endswith(tuple(".!؟"))
        if continues_sentence or len(cue.lines) > 1 or not ends_sentence:
            yield f"{cue.end - cue.start:.1f} s  {' / '.join(cue.lines)}{'' if ends_sentence else ' ‖'}"
        continues_sentence = not ends_sentence


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lessons", choices=LESSONS, default="held-out")
    add_subtitle_flags(parser)
    arguments = parser.parse_args()
    options = SubtitleOptions.from_mapping(vars(arguments))
    transcripts = align_lessons(LESSONS[arguments.lessons])
    for number, line in enumerate(
        (line for transcript in transcripts for line in format_cues(transcript, options)), 1
    ):
        print(f"{number:3}  {line}")


if __name__ == "__main__":
    main()
