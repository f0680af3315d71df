import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fa_eg2.lm.mixture import LanguageModel
from fa_eg2.lm.morphology import list_analyses
from fa_eg2.text.letters import to_sounded_form
from tests.lm.models import train_model

FORMAL = ["او کتاب را می‌خواند", "شما کتاب را بردارید", "میز سالم است", "این لیوان تب ندارد", "کلاه می‌شکند"]
SPOKEN = ["اون کتاب رو می‌خونه", "این خونه رو بده", "اون کتاب رو بده"]
NOUNS = ["میز", "لیوان", "کلاه", "خونه"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    texts = (FORMAL * 3 + SPOKEN, SPOKEN)
    return [train_model(tmp_path_factory.mktemp("lm"), lines) for lines in texts]


@pytest.fixture(scope="module")
def lm(files):
    return LanguageModel([(files[0], 1.0)], files[1])


def read_words(lm, text):
    context = lm.start
    for word in text.split():
        context = lm.score_word(context, word, False)[1]
    return context


def test_the_spoken_weight_follows_the_recording_and_recovers(lm):
    formal, spoken = " ".join(FORMAL * 2), " ".join(SPOKEN * 5)
    assert read_words(lm, formal).spoken_weight < 0.1
    assert read_words(lm, spoken).spoken_weight > 0.5
    assert read_words(lm, f"{formal} {spoken}").spoken_weight > 0.3
    assert read_words(lm, f"{spoken} {formal}").spoken_weight < 0.1


def test_the_register_so_far_decides_between_two_forms(lm):
    def compute_spoken_odds(history):
        context = read_words(lm, f"{history} این کتاب")
        return lm.score_word(context, "رو", False)[0] / lm.score_word(context, "را", False)[0]

    assert compute_spoken_odds(" ".join(SPOKEN * 3)) > 2 * compute_spoken_odds(" ".join(FORMAL * 2))


def test_contexts_that_differ_only_in_register_recombine(lm):
    formal, spoken = (read_words(lm, f"{text} این لیوان تب") for text in (FORMAL[0], SPOKEN[0]))
    assert formal.spoken_weight != spoken.spoken_weight
    assert (formal, hash(formal)) == (spoken, hash(spoken))


@pytest.mark.parametrize(
    "word",
    ["میزو", "اینم", "تبتونو", "سالمه", "لیوانا", "لیوانامونم", "خونه‌تون", "کلاهشو", "بردارین", "می‌شکنه"],
)
def test_an_unseen_spoken_form_is_known_and_well_spelt(lm, files, word):
    pronunciation = to_sounded_form(word)
    assert lm.get_spellings(pronunciation) == [word]
    assert lm.score_word(lm.start, word, True)[0] > 0
    assert all(lm.get_best_unigram(pronunciation[:length]) for length in range(1, len(pronunciation) + 1))
    assert not LanguageModel([(files[0], 1.0)]).get_spellings(pronunciation)


@pytest.mark.parametrize("word", ["ژاکتو", "میزق", "خونهو", "و"])
def test_an_unknown_stem_or_suffix_stays_unknown(lm, word):
    assert (lm.get_spellings(word), lm.score_word(lm.start, word, True)[0]) == ([], 0)


def test_an_object_clitic_predicts_what_the_separate_marker_does(lm):
    assert read_words(lm, "اون کتابو") == read_words(lm, "اون کتاب رو")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(NOUNS), st.text("اهمتشونیرس", min_size=1, max_size=5))
def test_every_spelling_keeps_its_sound_and_has_a_probability(lm, stem, suffix):
    for word in lm.get_spellings(stem + suffix):
        assert to_sounded_form(word) == stem + suffix
        assert 0 < lm.score_word(lm.start, word, True)[0] < 1
    assert all(0 < analysis.probability < 1 for analysis in list_analyses(stem + suffix))
