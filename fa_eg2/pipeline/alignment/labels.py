"""Deciding from the audio which label candidates name speakers: a speaker's label is not spoken."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from statistics import mean

from fa_eg2.formats.scripts import Passage, Script
from fa_eg2.formats.scripts.speaker_labels import (
    MAX_SINGLE_USE_NAME_WORDS,
    Label,
    apply_labels,
    find_label,
    guess_speaker_names,
)
from fa_eg2.pipeline.alignment.filtering import filter_matches
from fa_eg2.pipeline.alignment.matching import TokenMatch, compute_mean_agreement, count_letters, match_tokens
from fa_eg2.pipeline.alignment.peaks import Peaks
from fa_eg2.pipeline.alignment.tokens import tokenize

_MIN_SPOKEN_AGREEMENT = 0.4
_MAX_UNSPOKEN_PEAK_RATIO = 0.4  # unused peaks before a passage, over the letters of its label


def resolve_speaker_labels(script: Script, peaks: Peaks) -> Script:
    """`script` with its spoken candidates as text, and its unspoken ones as speakers.

    Where the audio is inconclusive, the decision from the text stands.
    """
    passages = script.labeled_passages
    labels = {index: label for index, passage in enumerate(passages) if (label := find_label(passage.text))}
    if not labels:
        return script
    agreements, peak_ratios = defaultdict(list), defaultdict(list)
    for label, first_unused, first_match in _find_first_matches(script, labels, peaks):
        start = max(first_unused, first_match.peaks.start - 2 * len(label.text))
        # The passage's first word is matched again, since it may have taken some of the label's peaks.
        tokens = [
            *tokenize(Script((Passage(label.name),))),
            replace(first_match.token, starts_sentence=False),
        ]
        matches = match_tokens(tokens, peaks[start : first_match.peaks.stop])
        letter_count = max(count_letters(matches[:-1]), 1)
        gain = _count_agreeing_letters(matches) - _count_agreeing_letters([first_match])
        agreements[label.name].append(gain / letter_count)
        peak_ratios[label.name].append(
            float(peaks[start : first_match.peaks.start].strengths.sum()) / letter_count
        )
    spoken_names = {name for name, values in agreements.items() if mean(values) >= _MIN_SPOKEN_AGREEMENT}
    unspoken_names = {
        name
        for name, values in peak_ratios.items()
        if mean(values) <= _MAX_UNSPOKEN_PEAK_RATIO
        and (len(values) > 1 or len(name.split()) <= MAX_SINGLE_USE_NAME_WORDS)
    }
    speaker_names = (guess_speaker_names(passages) | unspoken_names) - spoken_names
    return replace(script, passages=apply_labels(passages, speaker_names))


def _count_agreeing_letters(matches: list[TokenMatch]) -> float:
    return compute_mean_agreement(matches) * count_letters(matches)


def _find_first_matches(
    script: Script, labels: dict[int, Label], peaks: Peaks
) -> Iterator[tuple[Label, int, TokenMatch]]:
    """Align the text without candidates. For each, yield the first unused peak before it and the next match.

    The text has priority, so a name that is also spoken as a word of the text does not count as spoken.
    """
    passages = tuple(
        replace(passage, text=passage.text.removeprefix(labels[index].text)) if index in labels else passage
        for index, passage in enumerate(script.labeled_passages)
    )
    result = filter_matches(match_tokens(tokenize(Script(passages)), peaks), peaks, whole_sentences=False)
    first_unused, previous_index = 0, -1
    for match in result.spoken_matches:
        index = match.token.passage_index
        if index != previous_index:
            is_label_above = index > 0 and index not in labels and not passages[index - 1].text
            if label := labels.get(index - is_label_above):
                yield label, first_unused, match
        first_unused, previous_index = match.peaks.stop, index
