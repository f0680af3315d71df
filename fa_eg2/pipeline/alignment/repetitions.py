"""Finding sentences that are written once but spoken again, as in reciting poetry."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rapidfuzz.fuzz import partial_ratio_alignment, ratio

from fa_eg2.pipeline.alignment.filtering import AlignmentResult, split_at
from fa_eg2.pipeline.alignment.matching import TokenMatch, compute_mean_agreement, count_letters
from fa_eg2.pipeline.alignment.peaks import Peaks
from fa_eg2.pipeline.alignment.tokens import Token

_MIN_LETTERS = 10  # a shorter sentence matches other speech by chance
_MAX_LETTERS = 300
_MIN_SIMILARITY = 68  # `ratio`, in percent, between a sentence and the greedy transcript of its repetition
_MIN_LENGTH_RATIO = 0.75  # of that transcript to the sentence
_MAX_REGION_LETTERS = 2000  # of longer unmatched speech, only the start is searched
_PRECEDING_SENTENCES, _FOLLOWING_SENTENCES = 40, 8  # the candidates around unmatched speech
_MIN_RELATIVE_AGREEMENT = 0.7  # of a repetition to the written sentence
_MAX_MISSING_LETTERS = 4  # in a repetition's words that did not match at all


def insert_repetitions(tokens: Sequence[Token], result: AlignmentResult, peaks: Peaks) -> list[Token]:
    """`tokens`, with a copy of a nearby spoken sentence wherever unmatched speech resembles it.

    Args:
        result: The alignment of `tokens`.
    """
    token_indices = {id(token): index for index, token in enumerate(tokens)}
    sentences = [part for part in result.spoken if _is_whole_sentence(part, tokens, token_indices)]
    sentence_starts = [sentence[0].peaks.start for sentence in sentences]
    part_starts = [part[0].peaks.start for part in result.spoken]
    copies: dict[int, list[Token]] = defaultdict(list)  # keyed by the index of the token that they precede
    for part_count, region in _merge_regions(result, part_starts).items():
        center = bisect_right(sentence_starts, region.start)
        candidates = sentences[max(center - _PRECEDING_SENTENCES, 0) : center + _FOLLOWING_SENTENCES]
        candidates = [
            unit for sentence in candidates for unit in _list_units(sentence) if _is_searchable(unit)
        ]
        hypothesis = peaks[region.start : region.stop].decode_greedy()[0][:_MAX_REGION_LETTERS]
        occurrences = _find_occurrences(hypothesis, candidates)
        index = 0
        if part_count:
            previous = result.spoken[part_count - 1]
            index = token_indices[id(previous[-1].token)] + 1
            if region.start == previous[0].peaks.start:  # the region includes the written occurrence
                if previous not in occurrences:
                    continue
                written_index = occurrences.index(previous)
                copies[token_indices[id(previous[0].token)]] += _copy_tokens(occurrences[:written_index])
                occurrences = occurrences[written_index + 1 :]
        if index == len(tokens) or tokens[index].starts_sentence:
            copies[index] += _copy_tokens(occurrences)
    expanded_tokens = []
    for index, token in enumerate(tokens):
        expanded_tokens += [*copies.get(index, ()), token]
    return expanded_tokens + copies.get(len(tokens), [])


def remove_unconfirmed_repetitions(matches: Sequence[TokenMatch]) -> list[Token]:
    """The tokens of `matches`, without the copies that were not spoken whole, or that agree poorly."""
    sentences = split_at(matches, (match.token.starts_sentence for match in matches))
    written = {
        _get_key(unit): unit
        for sentence in sentences
        if not sentence[0].token.is_repetition
        for unit in _list_units(sentence)
    }
    return [
        match.token
        for sentence in sentences
        if not sentence[0].token.is_repetition or _is_confirmed(sentence, written[_get_key(sentence)])
        for match in sentence
    ]


def _list_units(sentence: list[TokenMatch]) -> list[list[TokenMatch]]:
    """The parts that may be repeated: the sentence and, for a cue of several lines, each line."""
    lines = split_at(sentence, (match.token.starts_line for match in sentence))
    return [sentence, *lines] if len(lines) > 1 else [sentence]


def _is_searchable(unit: list[TokenMatch]) -> bool:
    return _MIN_LETTERS <= count_letters(unit) <= _MAX_LETTERS


def _copy_tokens(units: list[list[TokenMatch]]) -> list[Token]:
    return [
        replace(match.token, starts_sentence=index == 0, is_repetition=True)
        for unit in units
        for index, match in enumerate(unit)
    ]


def _get_key(sentence: list[TokenMatch]) -> tuple[int | str, ...]:
    return sentence[0].token.passage_index, *(match.token.text for match in sentence)


def _is_confirmed(first: list[TokenMatch], second: list[TokenMatch]) -> bool:
    """Either of two occurrences may have been matched to the copy, so the test is symmetric."""
    lower, higher = sorted(map(compute_mean_agreement, (first, second)))
    missing_counts = [
        count_letters(match for match in sentence if not match.peaks) for sentence in (first, second)
    ]
    is_whole = abs(missing_counts[0] - missing_counts[1]) <= _MAX_MISSING_LETTERS
    return is_whole and lower >= _MIN_RELATIVE_AGREEMENT * higher


def _is_whole_sentence(
    part: list[TokenMatch], tokens: Sequence[Token], token_indices: dict[int, int]
) -> bool:
    stop = token_indices[id(part[-1].token)] + 1
    return part[0].token.starts_sentence and (stop == len(tokens) or tokens[stop].starts_sentence)


def _merge_regions(result: AlignmentResult, part_starts: list[int]) -> dict[int, range]:
    """The peaks to search, keyed by the number of spoken parts that start before them.

    A sentence may be matched to the first half of one occurrence and the second half of the next. The
    unmatched speech then lies inside the sentence, and the region is extended to include it.
    """
    regions: dict[int, range] = {}
    for run in result.unmatched:
        part_count = bisect_right(part_starts, run.start)
        start, stop = regions.get(part_count, run).start, run.stop
        if part_count and run.start < (part_stop := result.spoken[part_count - 1][-1].peaks.stop):
            start, stop = part_starts[part_count - 1], max(stop, part_stop)
        regions[part_count] = range(start, stop)
    return regions


def _find_occurrences(hypothesis: str, candidates: list[list[TokenMatch]]) -> list[list[TokenMatch]]:
    """Disjoint occurrences of `candidates` in `hypothesis`, in order. The best match is taken first."""
    best = max(_score_candidates(hypothesis, candidates), key=lambda item: item[0], default=None)
    if best is None:
        return []
    _, start, stop, sentence = best
    return [
        *_find_occurrences(hypothesis[:start], candidates),
        sentence,
        *_find_occurrences(hypothesis[stop:], candidates),
    ]


def _score_candidates(
    hypothesis: str, candidates: list[list[TokenMatch]]
) -> Iterator[tuple[float, int, int, list[TokenMatch]]]:
    """For each candidate that is similar enough, its score and its range in `hypothesis`."""
    for sentence in candidates:
        sounds = "".join(match.sounds for match in sentence)
        start, stop = 0, len(hypothesis)
        if len(hypothesis) > len(sounds):
            if not (alignment := partial_ratio_alignment(sounds, hypothesis, score_cutoff=_MIN_SIMILARITY)):
                continue
            start, stop = alignment.dest_start, alignment.dest_end
        similarity = ratio(sounds, hypothesis[start:stop])
        if similarity >= _MIN_SIMILARITY and stop - start >= _MIN_LENGTH_RATIO * len(sounds):
            yield (similarity - _MIN_SIMILARITY) * len(sounds), start, stop, sentence
