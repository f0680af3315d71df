"""Pseudo-labels generated during training, for clips with inexact transcripts or with none."""

import logging
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property
from statistics import mean

import torch
from rapidfuzz.distance import Levenshtein

from fa_eg2._runtime.arrays import Floats
from fa_eg2._runtime.progress import track_progress
from fa_eg2.audio.rates import FRAME_RATE
from fa_eg2.data.corpora.colloquial import STYLES
from fa_eg2.data.corpora.text import Corpus, CorpusVocabulary
from fa_eg2.decoding.base import DecodingConfig
from fa_eg2.decoding.decoder import Decoder
from fa_eg2.lm.mixture import LanguageModel
from fa_eg2.lm.ngram_file import NgramFile
from fa_eg2.model.acoustic.posteriors import Posteriors
from fa_eg2.text.letters import fold
from fa_eg2.training.acoustic.character_task import PosteriorFunction
from fa_eg2.training.config import RecipeConfig
from fa_eg2.training.ctc import compute_ctc_losses, encode_letters
from fa_eg2.training.data.caching import MAX_CLIP_SECONDS
from fa_eg2.training.data.dataset import Labels, SpeechDataset
from fa_eg2.training.language_models import build_language_models

log = logging.getLogger(__name__)

# A label with a higher CTC loss per letter is rejected. Decoded labels always have a lower loss than
# transcripts, so their threshold is stricter.
_MAX_LOSS_PER_LETTER = {"inexact": 3.0, "unlabelled": 0.6}
_MIN_IN_LEXICON_FRACTION = 0.85  # of the words in a decoded label
_MIN_FORM_SIMILARITY = 0.5  # of a decoded form's letters to the transcript's
_MIN_FORM_GAIN = 4.0  # the CTC loss that a decoded form must save
_DECODING_CONFIG = DecodingConfig(alpha=0.7, beta=0.0, unknown=-11.0)


class PseudoLabeller:
    """Labels the clips of the `inexact` and `unlabelled` splits. `teacher_labels` replace a split's own."""

    def __init__(
        self,
        config: RecipeConfig,
        corpus: Corpus,
        speech: SpeechDataset,
        teacher_labels: Labels | None = None,
    ) -> None:
        self._config, self._corpus, self._speech = config, corpus, speech
        self._teacher_labels = teacher_labels or {}

    def __call__(self, compute_posteriors: PosteriorFunction) -> Labels:
        return {
            name: self._teacher_labels.get(name) or self._label_split(name, compute_posteriors)
            for name in self._speech.splits.list_names(*_MAX_LOSS_PER_LETTER)
        }

    def _label_split(self, name: str, compute_posteriors: PosteriorFunction) -> dict[int, list[str]]:
        """Return the labels with a low enough CTC loss, by clip index."""
        speech, vocabulary, labels = self._speech, self._corpus.words, {}
        role, transcripts = speech.splits.by_name[name].role, speech.get_usable_labels(name)
        clips = _compute_clip_posteriors(speech, name, compute_posteriors)
        for index, posteriors in track_progress(clips, f"Labelling {name}"):
            words = self._decoder.decode_text([Posteriors(0, posteriors)]).split()
            if role == "inexact":
                spoken = _select_spoken_forms(vocabulary, transcripts[index], posteriors)
                words = merge_decoded_forms(spoken, words, posteriors)
            elif words and mean(word in vocabulary.lexicon for word in words) < _MIN_IN_LEXICON_FRACTION:
                continue
            max_loss = _MAX_LOSS_PER_LETTER[role] * len(encode_letters(words))
            if 0 < _compute_ctc_loss(posteriors, words) < max_loss and not speech.splits.is_held_out(words):
                labels[index] = words
        log.info("%s: labelled %d of %d clips", name, len(labels), len(speech.cached[name].clips))
        return labels

    @cached_property
    def _decoder(self) -> Decoder:
        general, *spoken = map(NgramFile.open, build_language_models(self._config, self._corpus).values())
        lm = LanguageModel([(general, 1.0)], *spoken)
        return Decoder("letters", lm, _DECODING_CONFIG, self._corpus.words.spell)


def merge_decoded_forms(transcript: list[str], decoded: list[str], posteriors: Floats) -> list[str]:
    """Replace a transcript's words by decoded ones that resemble them and fit the audio clearly better.

    Rewriting rules miss many spoken forms. A decoded word that is unlike the transcript's is an error.
    """
    words, loss = transcript, _compute_ctc_loss(posteriors, transcript)
    edits = SequenceMatcher(None, transcript, decoded, autojunk=False).get_opcodes()
    for tag, start, end, decoded_start, decoded_end in reversed(edits):
        if tag == "equal":
            continue
        old, new = transcript[start:end], decoded[decoded_start:decoded_end]
        if (
            Levenshtein.normalized_similarity("".join(old), "".join(new), processor=fold)
            >= _MIN_FORM_SIMILARITY
        ):
            trial = [*words[:start], *new, *words[end:]]
            if 0 < (trial_loss := _compute_ctc_loss(posteriors, trial)) < loss - _MIN_FORM_GAIN:
                words, loss = trial, trial_loss
    return words


def _compute_clip_posteriors(
    speech: SpeechDataset, name: str, compute_posteriors: PosteriorFunction
) -> Iterator[tuple[int, Floats]]:
    usable = speech.get_usable_labels(name)
    examples = [e for e in speech.cached[name].examples if e.copy == 0 and e.clips[0] in usable]
    examples = [example for example in examples if example.frames <= MAX_CLIP_SECONDS * FRAME_RATE]
    return zip((example.clips[0] for example in examples), compute_posteriors(examples), strict=True)


def _compute_ctc_loss(posteriors: Floats, words: list[str]) -> float:
    log_probabilities = torch.from_numpy(posteriors + 1e-12).log()[None]
    return compute_ctc_losses(log_probabilities, [len(posteriors)], [encode_letters(words)]).item()


def _select_spoken_forms(
    vocabulary: CorpusVocabulary, transcript: list[str], posteriors: Floats
) -> list[str]:
    styles = [1] * len(transcript)
    best = vocabulary.to_colloquial(transcript, styles)
    best_loss = _compute_ctc_loss(posteriors, best)
    for position in range(len(transcript)):
        for trial_styles in ([*styles[:position], style, *styles[position + 1 :]] for style in STYLES):
            if (words := vocabulary.to_colloquial(transcript, trial_styles)) != best and 0 < (
                loss := _compute_ctc_loss(posteriors, words)
            ) < best_loss:
                best, best_loss, styles = words, loss, trial_styles
    return best
