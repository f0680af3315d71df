import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2 import InputError
from fa_eg2.search.recording_index import RecordingIndex
from fa_eg2.text.letters import LETTERS
from tests.search.indexes import LETTER_SECONDS, build_index, search


def test_a_misrecognized_name_is_found_with_its_time_and_context():
    (hit,) = search("ترامپ", build_index("دیروز درامپ گفت", "دیروز درام گفت"))
    assert (hit.before, hit.text, hit.after) == ("دیروز", "درام", "گفت")
    assert (hit.start, hit.end) == pytest.approx((6 * LETTER_SECONDS, 11 * LETTER_SECONDS), abs=0.05)


def test_hits_are_ranked_and_can_be_limited():
    indexes = [build_index(text) for text in ("درامپ آمد", "هوا خوب است", "او ترامپ است")]
    assert [hit.path for hit in search("ترامپ", *indexes)] == ["2", "0"]
    assert [hit.path for hit in search("ترامپ", *indexes, limit=1)] == ["2"]
    assert [hit.path for hit in search("ترامپ", *indexes, min_score=0.9)] == ["2"]


def test_a_word_of_the_transcript_is_found_although_its_letters_are_wrong():
    (hit,) = search("غنی شده", build_index("اورانیوم کلو است", "اورانیوم غنی‌شده است"))
    assert hit.text == "غنی‌شده"


def test_each_repetition_is_one_hit():
    assert len(search("تهران", build_index("تهران تهران و تهران"))) == 3


@pytest.mark.parametrize(
    ("query", "letters"),
    [
        ("كتابهاي", "کتابهای"),
        ("می‌خواهم", "میخواهم"),
        ("می خواهم", "میخواهم"),
        ("کتابخانه", "کتاب خانه"),
        ("طهران", "تهران"),
        ("امریکا", "آمریکا"),
        ("«مُحَمَّد»", "محمد"),
        ("۱۴۰۲", "هزار و چهارصد و دو"),
        ("22 بهمن", "بیست و دو بهمن"),
        ("trump", "ترامپ"),
        ("Jacqueline = ژاکلین", "ژاکلین"),
    ],
)
def test_a_query_is_normalized_as_a_hotword_is(query, letters):
    spoken = f"او گفت {letters} بود"
    (hit,) = search(query, build_index(spoken, " ".join("x" * len(spoken.split()))))
    assert hit.start == pytest.approx(7 * LETTER_SECONDS)
    assert hit.score > 0.8


def test_no_hit_spans_two_recordings_or_a_long_pause():
    assert search("خرمشهر", build_index("خرم شهر"))
    assert not search("خرمشهر", build_index("خرم"), build_index("شهر"))
    assert not search("خرمشهر", build_index("خرم " + "_" * 100 + "شهر"))


def test_the_prefilter_and_the_batches_lose_no_near_match(monkeypatch):
    rng = random.Random(0)
    filler = " ".join("".join(rng.choices(LETTERS, k=4)) for _ in range(600))
    indexes = [build_index(f"{filler} {name} {filler}") for name in ("ماندلا", "مندلا", "ماندرا")]
    monkeypatch.setattr("fa_eg2.search.prefilter._MIN_CANDIDATE_COUNT", 10**6)
    expected = search("ماندلا", *indexes)
    assert len(expected) == 3
    monkeypatch.setattr("fa_eg2.search.prefilter._MIN_CANDIDATE_COUNT", 1)
    monkeypatch.setattr("fa_eg2.search.ranking._BATCH_FRAME_COUNT", 1)
    assert search("ماندلا", *indexes) == expected


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ("", {}, "no letters"),
        (" ؟ ", {}, "no letters"),
        ("Москва", {}, "in Persian letters"),
        ("ب" * 201, {}, "at most 200"),
        ("سلام", {"limit": 0}, "limit"),
        ("سلام", {"min_score": 1}, "min_score"),
        ("سلام", {"min_score": float("nan")}, "min_score"),
    ],
)
def test_an_invalid_query_is_refused(query, options, message):
    with pytest.raises(InputError, match=message):
        search(query, **options)


@given(st.integers(0, 10**6), st.integers(1, 255))
def test_damaged_index_bytes_are_refused_or_harmless(position, mask):
    index = build_index("او ترامپ است")
    data = bytearray(index.to_bytes())
    with pytest.raises(InputError):
        RecordingIndex.from_bytes(bytes(data[: position % len(data)]))
    data[position % len(data)] ^= mask
    try:
        damaged = RecordingIndex.from_bytes(bytes(data))
    except InputError:
        return
    assert search("ترامپ", damaged) == search("ترامپ", index)
