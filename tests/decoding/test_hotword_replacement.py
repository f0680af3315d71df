import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2 import InputError
from fa_eg2.decoding.base import TimedWord
from fa_eg2.decoding.biasing.hotwords import Hotwords
from fa_eg2.decoding.biasing.replacement import HotwordReplacer
from fa_eg2.pipeline.options import TranscriptionOptions
from tests.helpers import make_posteriors


def replace_words(text, entries, confidence=0.5, is_known=True):
    """Apply the hotwords to a transcript that has the greedy letters `text`."""
    words, frame = [], 0
    for word in text.split():
        words.append(TimedWord(word, frame, frame + 2 * len(word) - 2, confidence))
        frame += 2 * len(word) + 2
    hotwords = Hotwords(entries)
    return HotwordReplacer(hotwords.written, hotwords.derived, 1.0, lambda _: is_known).replace_words(
        words, make_posteriors(text + " ")
    )


@pytest.mark.parametrize(
    ("text", "entry", "expected"),
    [
        ("دیروز درامب گفت", "ترامپ", "دیروز ترامپ گفت"),
        ("اورانیوم قلی شده است", "غنی‌شده", "اورانیوم غنی‌شده است"),
        ("با بایتون نوشت", "Python = پایتون", "با Python نوشت"),
        ("در دوازده سالگی رفت", "دوازده‌سالگی", "در دوازده‌سالگی رفت"),
        ("او ایرانی است", "ایران", "او ایرانی است"),
        ("هوا خوب است", "ترامپ", "هوا خوب است"),
        ("ولی او رفت", "علی", "ولی او رفت"),
    ],
)
def test_a_hotword_replaces_only_similar_words(text, entry, expected):
    assert " ".join(word.text for word in replace_words(text, [entry])) == expected


def test_a_replacement_has_the_frames_of_the_replaced_words_and_offers_them_as_its_alternative():
    _, word = replace_words("با قلی شده", ["غنی‌شده"])
    assert (word.first, word.last, word.alternatives) == (6, 18, ("قلی شده",))


def test_a_confident_known_word_or_another_hotword_is_not_replaced():
    assert replace_words("درامب", ["ترامپ"], confidence=0.95)[0].text == "درامب"
    assert replace_words("درامب", ["ترامپ"], confidence=0.95, is_known=False)[0].text == "ترامپ"
    assert replace_words("کامران", ["کامران", "کامرال"], confidence=0.1)[0].alternatives == ()


@given(st.lists(st.sampled_from(["درامب", "ترام", "قلی", "شده", "به", "مهرباد"]), min_size=1, max_size=8))
def test_the_words_stay_in_order_and_do_not_overlap(spoken_words):
    words = replace_words(" ".join(spoken_words), ["ترامپ", "غنی‌شده", "مهرآباد", "به ترامپ"])
    frames = [frame for word in words for frame in (word.first, word.last)]
    assert frames == sorted(set(frames))


def test_the_weight_decides_a_distant_match(recognizer):
    posteriors = [make_posteriors("دیروز درامب گفت ")]
    results = [
        recognizer.decoder.decode_text(posteriors, Hotwords(["ترامپ"]).with_weight(w)) for w in (0.01, 100)
    ]
    assert ["ترامپ" in text for text in results] == [False, True]


def test_the_weight_is_validated_and_changes_the_cache_key():
    cache_keys = [
        TranscriptionOptions.from_kwargs({"hotwords": ["ترامپ"], "hotword_weight": weight}).get_cache_key()
        for weight in (None, 1, 3)
    ]
    assert cache_keys[0] == cache_keys[1] != cache_keys[2]
    for weight in (0, -1, 101, float("nan"), "2"):
        with pytest.raises(InputError, match="hotword weight"):
            TranscriptionOptions.from_kwargs({"hotword_weight": weight})
