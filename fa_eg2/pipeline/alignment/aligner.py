"""Aligning a script with the peaks of a whole recording."""

from collections import defaultdict
from dataclasses import dataclass, replace

from fa_eg2.formats.labels import format_speaker_name
from fa_eg2.formats.scripts import Script
from fa_eg2.pipeline.alignment.filtering import AlignmentResult, filter_matches
from fa_eg2.pipeline.alignment.labels import resolve_speaker_labels
from fa_eg2.pipeline.alignment.matching import match_tokens
from fa_eg2.pipeline.alignment.peaks import Peaks
from fa_eg2.pipeline.alignment.repetitions import insert_repetitions, remove_unconfirmed_repetitions
from fa_eg2.pipeline.alignment.segments import build_segments
from fa_eg2.pipeline.alignment.tokens import tokenize
from fa_eg2.pipeline.timing import WordTimer
from fa_eg2.results import Segment, Span, SubtitleFile


@dataclass(frozen=True)
class AlignedScript:
    """`result` has a spoken match for each word of `segments`. The rest are fields of `Transcript`."""

    result: AlignmentResult
    segments: list[Segment]
    unspoken_text: tuple[str, ...]
    unmatched_speech: tuple[Span, ...]
    subtitle_file: SubtitleFile | None


def align_script(script: Script, peaks: Peaks, timing: WordTimer) -> AlignedScript:
    script = resolve_speaker_labels(script, peaks)
    result = _match_with_repetitions(script, peaks)
    segments, unmatched_speech = build_segments(script, result, peaks, timing)
    unspoken_parts = (part for part in result.unspoken if not part[0].token.is_repetition)
    unspoken_text = tuple(" ".join(match.token.text for match in part) for part in unspoken_parts)
    subtitle_file = script.subtitle_file and _annotate_cues(script.subtitle_file, script, result)
    return AlignedScript(result, segments, unspoken_text, tuple(unmatched_speech), subtitle_file)


def _match_with_repetitions(script: Script, peaks: Peaks) -> AlignmentResult:
    tokens, whole_sentences = tokenize(script), script.is_subtitles
    result = filter_matches(match_tokens(tokens, peaks), peaks, whole_sentences=whole_sentences)
    expanded_tokens = insert_repetitions(tokens, result, peaks)
    if len(expanded_tokens) == len(tokens):
        return result
    matches = match_tokens(expanded_tokens, peaks)
    if len(confirmed_tokens := remove_unconfirmed_repetitions(matches)) < len(expanded_tokens):
        matches = match_tokens(confirmed_tokens, peaks)
    return filter_matches(matches, peaks, whole_sentences=whole_sentences)


def _annotate_cues(subtitle_file: SubtitleFile, script: Script, result: AlignmentResult) -> SubtitleFile:
    """Set `aligned_text` and `speakers` on the cues that were spoken."""
    passages_by_cue = defaultdict(list)
    for index in sorted({part[0].token.passage_index for part in result.spoken}):
        passages_by_cue[script.passages[index].cue_index].append(script.passages[index])
    cues = (
        replace(
            cue,
            aligned_text=Script(tuple(passages_by_cue[index])).text,
            speakers=tuple(format_speaker_name(passage.speaker) for passage in passages_by_cue[index]),
        )
        for index, cue in enumerate(subtitle_file.cues)
    )
    return replace(subtitle_file, cues=tuple(cues))
