"""The CTC losses of the character model and the word model."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from fa_eg2.text.letters import ALPHABET, to_sounded_form

_LOG_ZERO = -1e4


def encode_letters(words: Sequence[str]) -> list[int]:
    return [ALPHABET.index(letter) for word in words for letter in to_sounded_form(word) + " "]


def compute_ctc_losses(
    log_probabilities: Tensor, frame_counts: Sequence[int], targets: Sequence[Sequence[int]]
) -> Tensor:
    """Each example's CTC loss, or 0 if it has too few frames for its target. Blank is the last class."""
    flat_targets = torch.tensor(
        [label for target in targets for label in target], dtype=torch.long, device=log_probabilities.device
    )
    input_lengths, target_lengths = (
        torch.tensor(counts, device="cpu") for counts in (frame_counts, [*map(len, targets)])
    )
    blank, time_major = log_probabilities.shape[-1] - 1, log_probabilities.transpose(0, 1)
    return F.ctc_loss(
        time_major, flat_targets, input_lengths, target_lengths, blank, "none", zero_infinity=True
    )


def compute_word_ctc_loss(logits: Tensor, end_counts: Tensor, targets: Tensor) -> Tensor:
    """The summed CTC loss. Blank is the last column, and a target of -1 matches any word.

    Word ends are separated by blank frames, so each one either emits the next word or is blank.
    """
    frame_targets = targets[torch.repeat_interleave(end_counts)]
    columns = F.pad(frame_targets.clamp(min=0), (0, 1), value=logits.shape[1] - 1)
    gathered = logits.log_softmax(-1).gather(1, columns)
    blank = gathered[:, -1]
    word_scores = gathered[:, :-1].where(frame_targets >= 0, (1.000001 - blank.exp()).log()[:, None])
    mask = torch.arange(int(end_counts.max()), device=end_counts.device) < end_counts[:, None]
    emission_scores = word_scores.new_full((*mask.shape, targets.shape[1]), _LOG_ZERO)
    emission_scores = emission_scores.index_put((mask,), word_scores)
    blank_scores = blank.new_zeros(mask.shape).index_put((mask,), blank)
    forward_scores = F.pad(blank.new_zeros(len(end_counts), 1), (0, targets.shape[1]), value=_LOG_ZERO)
    for emission_score, blank_score in zip(emission_scores.unbind(1), blank_scores.unbind(1), strict=True):
        advanced = F.pad(forward_scores[:, :-1] + emission_score, (1, 0), value=_LOG_ZERO)
        forward_scores = torch.logaddexp(forward_scores + blank_score[:, None], advanced)
    target_lengths = (targets > -2).sum(1)
    return -forward_scores.gather(1, target_lengths[:, None])[end_counts >= target_lengths].sum()
