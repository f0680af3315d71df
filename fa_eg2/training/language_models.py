"""Training a recipe's n-gram language models."""

import logging
from pathlib import Path

from fa_eg2.data.corpora.config import CorpusConfig
from fa_eg2.data.corpora.text import Corpus
from fa_eg2.lm.ngrams import train_ngrams
from fa_eg2.model.directory import LANGUAGE_MODEL_FILE, SPOKEN_LANGUAGE_MODEL_FILE

log = logging.getLogger(__name__)


def build_language_models(config: CorpusConfig, corpus: Corpus) -> dict[str, Path]:
    """Return the general model's path, then the spoken model's if there is spoken text, by file name."""
    settings, paths = config.language_model, {}
    for name, text, prior in (
        (LANGUAGE_MODEL_FILE, corpus.text, corpus.words.lexicon),
        (SPOKEN_LANGUAGE_MODEL_FILE, corpus.spoken_text, None),
    ):
        if not len(text.weights):
            continue
        path = paths[name] = config.work / name.replace(".", f"-{corpus.cache_key}.", 1)
        if not path.exists():
            log.info("Training the language model %s on %d sentences", name, len(text.weights))
            train_ngrams(text, path, order=settings.order, max_ngrams=settings.max_ngrams, prior=prior)
    return paths
