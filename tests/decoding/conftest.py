import pytest

from fa_eg2.decoding.base import DecodingConfig
from fa_eg2.decoding.decoder import Decoder
from fa_eg2.lm.mixture import LanguageModel
from tests.lm.models import TEXT, train_model


@pytest.fixture(scope="module")
def general_lm(tmp_path_factory):
    return train_model(tmp_path_factory.mktemp("lm"), TEXT * 3)


@pytest.fixture(scope="module")
def decoder(general_lm):
    return Decoder("fused", LanguageModel([(general_lm, 1)]), DecodingConfig(word_head_weight=0.3))
