from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2.decoding.base import DecodingConfig
from fa_eg2.decoding.biasing.hotwords import Hotwords
from fa_eg2.decoding.decoder import Decoder
from fa_eg2.lm.mixture import LanguageModel
from fa_eg2.model.acoustic.posteriors import WordPosterior
from fa_eg2.text.letters import LETTERS
from tests.helpers import make_posteriors, split_at
from tests.lm.models import train_model


def test_greedy_letters_merge_repeats_and_drop_blanks():
    posteriors = make_posteriors("ممن به")
    posteriors.letters[-1] = posteriors.letters[-2]
    assert Decoder("letters", None, DecodingConfig()).decode_text([posteriors]) == "ممن به"


def test_the_lexicon_corrects_a_letter_and_inserts_the_zwnj(decoder):
    assert (
        decoder.decode_text([make_posteriors("من به خان", {"_": 0.7, "ه": 0.3}, " میروم ")])
        == "من به خانه می‌روم"
    )


def test_the_lexicon_disambiguates_homophones(decoder):
    assert decoder.decode_text([make_posteriors("سدای او")]) == "صدای او"


def test_an_out_of_vocabulary_name_is_decoded(decoder):
    assert decoder.decode_text([make_posteriors("او به ژاکلین رفت")]) == "او به ژاکلین رفت"


@pytest.mark.parametrize("word", ["بار", "پار"])
def test_the_word_head_breaks_a_tie(decoder, word):
    posteriors = replace(
        make_posteriors({"ب": 0.5, "پ": 0.5}, "ار "), word_posteriors=[WordPosterior(6, 0.1, {word: 0.9})]
    )
    assert decoder.decode_text([posteriors]) == word


def test_nearest_words_merge_repeats_and_drop_blanks():
    word_posteriors = [(1, 0.1, "من"), (2, 0.1, "من"), (4, 0.9, "او"), (6, 0.1, "من")]
    posteriors = replace(
        make_posteriors("____"),
        word_posteriors=[
            WordPosterior(index, blank, {word: 1 - blank}) for index, blank, word in word_posteriors
        ],
    )
    assert Decoder("words", None, DecodingConfig()).decode_text([posteriors]) == "من من"


def test_the_language_model_overrules_the_nearest_word(decoder):
    choices = [{"من": 1.0}, {"به": 1.0}, {"خوب": 0.6, "خانه": 0.4}]
    posteriors = replace(
        make_posteriors("____"),
        word_posteriors=[WordPosterior(2 * index, 0, words) for index, words in enumerate(choices)],
    )
    assert replace(decoder, name="words").decode_text([posteriors]) == "من به خانه"
    assert replace(decoder, name="words", lm=None).decode_text([posteriors]) == "من به خوب"


@given(
    st.lists(st.sampled_from(["من ", "به ", "خانه ", "ژاک ", "_" * 8, "رف"]), min_size=1, max_size=30),
    st.lists(st.integers(0, 999), max_size=6),
)
def test_block_boundaries_do_not_change_the_words(decoder, parts, cuts):
    posteriors = make_posteriors(*parts)
    spans = [span for span in split_at(range(posteriors.end), cuts) if span]
    assert decoder.decode_words(
        posteriors.slice_frames(span[0], span[-1] + 1) for span in spans
    ) == decoder.decode_words([posteriors])


@given(
    st.lists(
        st.dictionaries(st.sampled_from([*LETTERS[:9], " ", "_"]), st.floats(0.01, 1), min_size=1), min_size=1
    )
)
def test_any_posteriors_decodes_to_words_in_order(decoder, frames):
    words = decoder.decode_words([make_posteriors(*frames)], Hotwords(["اب پت"]))
    bounds = [frame for word in words for frame in (word.first, word.last)]
    assert bounds == sorted(bounds)
    assert all(word.text and 0 < word.confidence <= 1 for word in words)


def test_speech_without_pauses_still_becomes_final(decoder):
    phrases = list(decoder.create_stream().push(make_posteriors("من به خانه " * 200)))
    assert len(phrases) >= 5
    assert {word.text for words in phrases for word in words} == {"من", "به", "خانه"}


def test_a_domain_lm_adds_words_and_keeps_the_general_ones(general_lm, decoder, tmp_path):
    domain = train_model(tmp_path, ["ژاکلین آمد"])
    mixed = replace(decoder, lm=LanguageModel([(general_lm, 0.7), (domain, 0.3)]))
    assert (
        mixed.decode_text(
            [make_posteriors({"ج": 0.8, "ژ": 0.2}, "اکلین آمد " + "_" * 9 + "من به خانه میروم")]
        )
        == "ژاکلین آمد من به خانه می‌روم"
    )


def test_blank_skipping_equals_dropping_those_word_posteriors(recognizer, dev_clips):
    decoder = recognizer.decoders.create_decoder("fused")
    samples = np.concatenate([samples for _, samples in dev_clips])
    features = recognizer.encoder.encode(samples[:190_000])
    (all_posteriors,) = recognizer.reader.create_stream().push(features, last=True)
    (skipped_posteriors,) = recognizer.reader.create_stream(
        blank_skip_threshold=decoder.config.blank_skip_threshold
    ).push(features, last=True)
    assert 0 < len(skipped_posteriors.word_posteriors) < len(all_posteriors.word_posteriors)
    assert (
        skipped_posteriors.word_posteriors == decoder.filter_word_posteriors(all_posteriors).word_posteriors
    )


def test_the_letters_decoder_is_calibrated_without_word_posteriors(recognizer, sample_waveform):
    (posteriors,) = recognizer.reader.read(recognizer.encoder.encode(sample_waveform))
    assert posteriors.word_posteriors
    assert (
        not recognizer.decoders.create_decoder("letters").filter_word_posteriors(posteriors).word_posteriors
    )


@pytest.mark.parametrize(("name", "has_weight"), [(None, True), ("fused", True), ("letters", False)])
def test_accurate_mode_runs_the_word_head_for_its_confidence(recognizer, name, has_weight):
    ensemble = recognizer.decoders.create_decoder(name).ensemble
    assert ensemble.uses_word_head and (ensemble.config.word_head_weight > 0) == has_weight
