import numpy as np
import pytest

from fa_eg2.pipeline.multichannel.merging import ChannelMerger
from fa_eg2.results import Segment, Transcript, Word

QUESTION, ANSWER = "شما اهل کجا هستید؟", "من در شیراز زندگی می‌کنم."


def create_segment(text, start):
    return Segment(
        tuple(
            Word(word, start + index / 2, start + index / 2 + 0.4, 1)
            for index, word in enumerate(text.split())
        )
    )


def merge_channels(*channels, names=(), offset=0):
    """Each channel is a list of its text, start and gain."""
    merger, transcripts = ChannelMerger(names, offset), []
    for parts in channels:
        samples = np.zeros(10 * 16000, np.float32)
        for text, start, gain in parts:
            span = np.arange(start * 16000, start * 16000 + len(text.split()) * 8000)
            samples[span] += gain * np.sin(span)
        assert np.array_equal(np.concatenate([*merger.measure_power(np.array_split(samples, 7))]), samples)
        transcripts.append(
            Transcript(
                tuple(create_segment(text, offset + start_index) for text, start_index, _ in parts), 10, 0.1
            )
        )
    return [(segment.speaker, segment.text) for segment in merger.merge(transcripts).segments]


def test_channels_become_speakers_in_time_order():
    assert merge_channels([(ANSWER, 4, 1)], [], [(QUESTION, 0, 1)], names=["سارا"]) == [
        ("سارا", QUESTION),
        (2, ANSWER),
    ]


@pytest.mark.parametrize("gains", [(1, 1), (1.02, 0.98), (0.5, 0.55), (1.8, 2)])
def test_two_stereo_tracks_give_two_speakers(gains):
    first_track = [[(ANSWER, 3, 1), (ANSWER, 7, 1)], [(ANSWER, 3, gains[0]), (ANSWER, 7, gains[1])]]
    second_track = [[(QUESTION, 0, 1)], [(QUESTION, 0, gains[1])]]
    expected = [("سارا", QUESTION), ("علی", ANSWER), ("علی", ANSWER)]
    assert merge_channels(*first_track, *second_track, names=["سارا", "علی"]) == expected


def test_a_channel_with_one_word_of_its_own_is_no_duplicate():
    left, right = [(ANSWER, 0, 1), (ANSWER, 3, 1)], [(ANSWER, 0, 0.3), (ANSWER, 3, 0.3), ("بله.", 8, 0.3)]
    assert merge_channels(left, right) == [(1, ANSWER), (1, ANSWER), (2, "بله.")]


@pytest.mark.parametrize("offset", [0, 60])
def test_crosstalk_is_kept_only_where_it_is_loudest(offset):
    left = [(QUESTION, 0, 1), ("من در شیرازه زنگی می‌کنم", 4, 0.1)]
    right = [(QUESTION, 0, 0.1), (ANSWER, 4, 0.5)]
    assert merge_channels(left, right, offset=offset) == [(1, QUESTION), (2, ANSWER)]


def test_two_people_talking_at_once_both_keep_their_words():
    assert merge_channels([(QUESTION, 0, 1)], [(ANSWER, 1, 0.1)]) == [(1, QUESTION), (2, ANSWER)]
    left, right = [(QUESTION, 0, 1), (QUESTION, 5, 1)], [(QUESTION, 0, 0.05), (ANSWER, 5, 0.7)]
    assert merge_channels(left, right) == [(1, QUESTION), (1, QUESTION), (2, ANSWER)]


def test_identical_channels_give_one_speaker():
    assert merge_channels([(QUESTION, 0, 1)], [(QUESTION, 0, 1)]) == [(1, QUESTION)]


def test_a_sentence_is_cut_at_a_pause_in_which_another_speaks():
    merger = ChannelMerger()
    sentence = Segment(create_segment("من در", 0).words + create_segment("شیراز بودم.", 3).words)
    for _ in range(2):
        list(merger.measure_power([np.ones(80000, np.float32)]))
    result = merger.merge([Transcript((sentence,), 5), Transcript((create_segment("کجا؟", 2),), 5)])
    assert [segment.text for segment in result.segments] == ["من در", "کجا؟", "شیراز بودم."]
