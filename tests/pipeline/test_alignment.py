import json
import random
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2.errors import InputError
from fa_eg2.formats.scripts import read_script
from fa_eg2.pipeline.alignment.anchors import find_anchors
from fa_eg2.pipeline.alignment.peaks import SOUNDS
from tests.helpers import SAMPLE, encode_audio
from tests.pipeline.alignment_helpers import align_sentences

FIRST, SECOND, THIRD = "امروز هوا خیلی خوب بود", "ما به پارک رفتیم", "بچه ها توپ بازی کردند"
OTHER = "قیمت نفت دوباره گران شد"


def get_texts(result):
    return [segment.text for segment in result.segments]


def make_random_sentences(rng, sentence_count):
    return [
        " ".join("".join(rng.choices(SOUNDS, k=rng.randint(2, 6))) for _ in range(rng.randint(4, 9)))
        for _ in range(sentence_count)
    ]


def test_a_heading_and_an_aside_are_separated_from_the_spoken_text():
    result = align_sentences(
        [FIRST, OTHER, SECOND, THIRD], f"فصل نخست\n{FIRST}. {SECOND}! [موسیقی] «{THIRD}»."
    )
    assert get_texts(result) == [f"{FIRST}.", f"{SECOND}!", f"«{THIRD}»."]
    assert result.unspoken_text == ("فصل نخست", "[موسیقی]")
    (aside,) = result.unmatched_speech
    assert result.segments[0].end < aside.start < aside.end < result.segments[1].start


def test_text_without_punctuation_loses_only_what_was_not_spoken():
    result = align_sentences([FIRST, SECOND], f"{FIRST} {OTHER} {SECOND}")
    assert (get_texts(result), result.unspoken_text) == ([FIRST, SECOND], (OTHER,))


@pytest.mark.parametrize(
    ("written_text", "spoken_text", "min_confidence"),
    [
        ("۱۵۰۰", "هزار و پونصد", 0.99),
        ("0912", "صفر نه یک دو", 0.99),
        ("WhatsApp", "واتساپ", 0.8),
        ("كتابِ", "کتاب", 0.99),
        ("می‌گوید", "میگه", 0.4),
    ],
)
def test_a_word_keeps_its_spelling_and_gets_the_time_of_its_sound(written_text, spoken_text, min_confidence):
    plain = align_sentences(
        [f"{FIRST} {spoken_text} {SECOND}"], f"{FIRST} {spoken_text.replace(' ', '')} {SECOND}"
    )
    result = align_sentences([f"{FIRST} {spoken_text} {SECOND}"], f"{FIRST} {written_text} {SECOND}")
    word, expected = (each.segments[0].words[5] for each in (result, plain))
    assert (word.text, word.start, word.end) == (
        written_text,
        expected.start,
        pytest.approx(expected.end, abs=0.1),
    )
    assert word.confidence >= min_confidence


@pytest.mark.parametrize(("spoken_text", "sounds"), [("دو ماه", "دو"), ("دوم ماه", "دوم")])
def test_a_number_gets_the_spoken_pronunciation(spoken_text, sounds):
    assert (
        align_sentences([f"{FIRST} {spoken_text}"], f"{FIRST} ۲ ماه").result.spoken_matches[5].sounds
        == sounds
    )


def test_an_unmatched_word_does_not_absorb_the_following_aside():
    result = align_sentences([FIRST, OTHER, OTHER, SECOND], f"{FIRST} که {SECOND}")
    assert " ".join(get_texts(result)) == f"{FIRST} که {SECOND}"
    assert max(word.end - word.start for segment in result.segments for word in segment.words) < 1
    assert len(result.unmatched_speech) == 1


def test_a_partly_spoken_cue_stays_whole():
    cues = [f"<i>{FIRST}</i>\n{OTHER}", "♪ ♪", f"{SECOND}. {THIRD}"]
    result = align_sentences(
        [FIRST, SECOND, THIRD],
        "".join(f"0:0{index},0 --> 0:09,0\n{cue}\n\n" for index, cue in enumerate(cues)),
    )
    assert ["\n".join(segment.lines) for segment in result.segments] == [cues[0], cues[2]]
    assert result.unspoken_text == ("♪ ♪",)


@given(
    st.lists(st.sampled_from([FIRST, SECOND, THIRD, "و", "بله"]), max_size=6),
    st.lists(
        st.sampled_from([FIRST, SECOND, OTHER, *SECOND.split(), "۱۲", "A", "中", "-", ".", "\n"]), max_size=12
    ),
)
def test_every_word_is_timed_in_order_or_listed_as_unspoken(spoken_text, parts):
    text = " ".join(parts)
    result = align_sentences(spoken_text, text)
    written = [match.token.text for match in result.result.spoken_matches if not match.token.is_repetition]
    assert sorted(" ".join([*written, *result.unspoken_text]).split()) == sorted(text.split())
    assert " ".join(get_texts(result)) == " ".join(match.token.text for match in result.result.spoken_matches)
    words = [word for segment in result.segments for word in segment.words]
    assert all(word.start < word.end and 0 <= word.confidence <= 1 for word in words)
    assert all(before.end <= after.start for before, after in pairwise(words))


@pytest.mark.parametrize("repeats", [1, 20])
def test_long_gaps_and_repetitive_text_do_not_shift_the_alignment(repeats):
    rng = random.Random(repeats)
    spoken = make_random_sentences(rng, 100 // repeats) * repeats
    misrecognized = [
        "".join(cue if rng.random() > 0.3 else rng.choice(SOUNDS) for cue in each) for each in spoken
    ]
    only_spoken, only_written = make_random_sentences(rng, 100), make_random_sentences(rng, 100)
    result = align_sentences(
        misrecognized[:50] + only_spoken + misrecognized[50:],
        "\n".join(spoken[:50] + only_written + spoken[50:]),
    )
    assert (get_texts(result), result.unspoken_text) == (spoken, tuple(only_written))


@pytest.mark.parametrize("order", ["001222", "01012", "0120", "0011", "2012"])
def test_a_repeated_line_gets_a_segment_for_each_occurrence(order):
    lines = [FIRST, SECOND, THIRD]
    spoken = [lines[int(index)] for index in order]
    result = align_sentences(spoken, "\n".join(lines))
    assert (get_texts(result), result.unmatched_speech) == (spoken, ())


def test_a_repetition_is_found_if_each_occurrence_has_errors_in_another_half():
    first, second = "امروز هوا خیلی خوب بود و ما به پارک رفتیم", THIRD
    spoken = [first.replace("پارک رفتیم", "فارغ رختین"), first.replace("امروز هوا", "انلوش حفا"), second]
    assert get_texts(align_sentences(spoken, f"{first}\n{second}")) == [first, first, second]


def test_one_line_of_a_cue_may_be_repeated():
    result = align_sentences([FIRST, SECOND, SECOND], f"0:01,0 --> 0:09,0\n{FIRST}\n{SECOND}")
    assert [segment.lines for segment in result.segments] == [(FIRST, SECOND), (SECOND,)]


@pytest.mark.parametrize("aside", ["امروز هوا", "امروز غذا کمی شور بود", OTHER])
def test_a_partial_or_similar_sentence_is_not_a_repetition(aside):
    result = align_sentences([FIRST, aside, SECOND], f"{FIRST}\n{SECOND}")
    assert (get_texts(result), len(result.unmatched_speech)) == ([FIRST, SECOND], 1)


@pytest.mark.parametrize("template", ["{}\n{}\n", "0:01,0 --> 0:02,0\n{}\n\n0:03,0 --> 0:04,0\n{}"])
def test_a_label_names_a_speaker_only_if_it_is_not_spoken(template):
    lines = [f"نکته مهم: {FIRST}", f"نکته مهم: {SECOND}"]
    spoken = align_sentences([line.replace(":", "") for line in lines], template.format(*lines))
    assert [(each.speaker, each.text) for each in spoken.segments] == [(None, line) for line in lines]
    unspoken = align_sentences([FIRST, SECOND], template.format(FIRST, f"مهرداد: {SECOND}"))
    assert [(each.speaker, each.text) for each in unspoken.segments] == [(None, FIRST), ("مهرداد", SECOND)]


def test_a_name_that_is_also_spoken_in_the_text_is_still_a_label():
    result = align_sentences([f"{FIRST} سارا", f"سارا {SECOND}"], f"کاوه: {FIRST} سارا\nسارا:\nسارا {SECOND}")
    assert [segment.speaker for segment in result.segments] == ["کاوه", "سارا"]


def test_unrelated_letters_give_no_anchor():
    spoken_text, text = (
        "".join(make_random_sentences(random.Random(seed), 500)).replace(" ", "") for seed in (0, 1)
    )
    assert find_anchors(spoken_text, text, range(0, len(text), 4)) == []


def test_real_sentences_are_timed_within_their_clips(recognizer, dev_clips):
    dev_clips, pause = dev_clips[:6], np.zeros(16000, np.float32)
    edges = np.cumsum([0, *(len(samples) + len(pause) for _, samples in dev_clips)]) / 16000
    recording = np.concatenate([part for _, samples in dev_clips for part in (samples, pause)])
    lines = [text for text, _ in dev_clips]
    done = []
    transcript = recognizer.align(
        recording, "\n".join([*lines[:2], OTHER, *lines[3:]]), 16000, progress=lambda at, _: done.append(at)
    )
    assert transcript.unspoken_text == (OTHER,)
    assert transcript.text.split() == " ".join(lines[:2] + lines[3:]).split()
    assert set(np.searchsorted(edges, [segment.end for segment in transcript.segments])) == {1, 2, 4, 5, 6}
    assert [np.searchsorted(edges, span.end) for span in transcript.unmatched_speech] == [3]
    assert done[-1] == pytest.approx(edges[-1])


@pytest.mark.parametrize(
    ("text", "expected_message"), [(OTHER, "does not match"), ("... 中", "no Persian words")]
)
def test_the_wrong_text_is_an_error(recognizer, text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        recognizer.align(SAMPLE, text)


def test_the_command_gives_subtitles_new_times(tmp_path, cli, sample_waveform, sample_text):
    audio, old, new = tmp_path / "talk.wav", tmp_path / "old.srt", tmp_path / "new.srt"
    audio.write_bytes(encode_audio(np.append(np.zeros(5 * 16000), sample_waveform)))
    cue = sample_text.replace(" ", "\n", 1)
    old.write_text(
        f"1\n00:01:00,000 --> 00:01:02,000\n{cue}\n\n2\n00:01:03,000 --> 00:01:04,000\n{OTHER}", "utf-16"
    )
    status, _, stderr = cli("align", audio, old, "--start", 2, "-o", new, "-o", tmp_path / "new.json")
    assert (status, f"not heard: {OTHER}" in stderr) == (0, True), stderr
    timed, unspoken = read_script(new).passages
    assert (timed.text, unspoken.text) == (cue, OTHER)
    assert unspoken.start == pytest.approx(timed.start + 3, abs=0.2)
    assert 5 <= timed.start < 6.5 < timed.end
    assert json.loads((tmp_path / "new.json").read_bytes())["unspoken_text"] == [OTHER]

    assert "is an input" in cli("align", audio, old, "-o", old, "--overwrite")[2]
    assert "none.wav" in cli("align", tmp_path / "none.wav", old)[2]
