import numpy as np
import pytest

from fa_eg2._hub import client as hub
from fa_eg2.encoders.xlm_roberta.config import FEATURE_DIM, OUTPUT_LAYERS, WIDTH
from fa_eg2.encoders.xlm_roberta.graph import _INLIER_MASK
from fa_eg2.encoders.xlm_roberta.model import CHECKPOINT, REPOSITORY, REVISION
from fa_eg2.model.heads.rescoring import HypothesisEdit, compute_edit_features

WORDS = "من دیروز با دوستانم درباره‌ی این کتاب‌ها صحبت کردم".split()


@pytest.fixture(scope="module")
def encoder(recognizer):
    return recognizer.decoder.text_encoder


def compute_cosines(a, b):
    return (a * b).sum(axis=-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


def test_features_match_the_float_model(encoder):
    torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
    directory = hub.download(REPOSITORY, "model", [CHECKPOINT, "config.json", "tokenizer.json"], REVISION)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(directory / "tokenizer.json"))
    inputs = tokenizer(WORDS, is_split_into_words=True, return_tensors="pt")
    model = transformers.AutoModel.from_pretrained(directory, num_hidden_layers=max(OUTPUT_LAYERS))
    with torch.no_grad():
        layers = model(inputs.input_ids, output_hidden_states=True).hidden_states
    kept = torch.stack([layers[index][0] for index in OUTPUT_LAYERS], 1) * torch.from_numpy(_INLIER_MASK)
    tokens = torch.nn.functional.layer_norm(kept, [WIDTH]).flatten(1).numpy()
    expected = [tokens[np.array(inputs.word_ids()) == index].mean(axis=0) for index in range(len(WORDS))]
    # Int8 rounding leaves about 0.99. The heads are trained on these features, not on the float ones.
    assert compute_cosines(encoder.compute_word_features([WORDS])[0][:-1], np.array(expected)).min() > 0.98


def test_texts_in_one_batch_do_not_affect_each_other(encoder):
    texts = [WORDS, [], ["Python", "۱۴۰۳", "中", "ب" * 300], WORDS * 12]
    together = encoder.compute_word_features(texts)
    assert [rows.shape for rows in together] == [(len(words) + 1, FEATURE_DIM) for words in texts]
    for words, rows in zip(texts, together, strict=True):
        assert compute_cosines(rows, encoder.compute_word_features([words])[0]).min() > 0.99


def test_an_edit_has_the_same_context_as_the_words_that_it_replaces(encoder):
    same, deletion = HypothesisEdit(3, 4, (WORDS[3],)), HypothesisEdit(8, 9, ())
    rows, signs = compute_edit_features(encoder, ["سلام"], WORDS, [same, deletion])
    assert compute_cosines(rows[signs[0] > 0], rows[signs[0] < 0]).min() > 0.995
    assert np.flatnonzero(signs[1] < 0).tolist() == [7, 8, 9] and (signs[1] > 0).sum() == 2
    assert compute_cosines(rows[:10], compute_edit_features(encoder, ["سلام"], WORDS, [])[0]).min() > 0.995
