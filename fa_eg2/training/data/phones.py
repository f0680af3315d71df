"""Broad phone classes for speech in other languages, from espeak-ng's pronunciation of its transcripts.

An auxiliary CTC head on the character model predicts them. The head is discarded after training; its purpose
is to expose the shared layers to thousands of speakers, far more than the Persian corpora have.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from fa_eg2.data.manifest import Clip
from fa_eg2.training.data.espeak import get_espeak_voice, transcribe_to_ipa

# Each class is a set of IPA symbols that Persian does not distinguish.
_CLASSES = (
    "aæɐ ɑɒʌ eɛəɜɘɚ iɪɨᵻ oɔɵɤ uʊɯʉ yʏøœ pʘ bɓ tʈ dɖɗ kc gɡɟ qɢɣʁ ʔʕ fɸ vβʋ w θ ð s z ʃʂɕ ʒʐʑ xχç hɦħ "
    "mɱ nɳɲ ŋɴ lɫɭʎɬ rɾɹɽɻʀɺ jʝ"
).split()
_CLASS_BY_SYMBOL = {symbol: i for i, symbols in enumerate(_CLASSES) for symbol in symbols}
PHONE_BLANK = len(_CLASSES)


def compute_phone_targets(clips: Sequence[Clip]) -> dict[int, list[int]]:
    """The phone classes of each clip, by its index. A clip that espeak-ng cannot pronounce has none."""
    by_voice = defaultdict(list)
    for index, clip in enumerate(clips):
        if voice := get_espeak_voice(clip.language):
            by_voice[voice].append(index)
    targets = {}
    for voice, indices in by_voice.items():
        for index, ipa in zip(
            indices, transcribe_to_ipa([clips[i].text for i in indices], voice), strict=True
        ):
            if "(" not in ipa and (classes := _encode_phones(ipa)):  # a parenthesis marks a language switch
                targets[index] = classes
    return targets


def _encode_phones(ipa: str) -> list[int]:
    """Stress, length, tone and secondary articulation are ignored."""
    symbols = re.sub(r"(.)\1+", r"\1", unicodedata.normalize("NFD", ipa.replace("ç", "x")))
    return [_CLASS_BY_SYMBOL[symbol] for symbol in symbols if symbol in _CLASS_BY_SYMBOL]
