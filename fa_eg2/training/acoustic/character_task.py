"""Training the character model with CTC on cached features: letters for Persian, phones for the rest."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fa_eg2._runtime.arrays import Floats, batch_by_length
from fa_eg2._runtime.devices import create_autocast
from fa_eg2._runtime.progress import track_progress
from fa_eg2.data.feature_cache import CachedExample
from fa_eg2.decoding.search.greedy import CtcGreedySearch
from fa_eg2.evaluation.metrics.scores import compute_scores
from fa_eg2.model.acoustic.posteriors import Posteriors
from fa_eg2.training.acoustic.model import CharacterCtcModel, compute_log_probabilities, create_ctc_head
from fa_eg2.training.config import LetterSchedule
from fa_eg2.training.ctc import compute_ctc_losses
from fa_eg2.training.data.dataset import Labels, SpeechDataset, Utterance
from fa_eg2.training.data.phones import PHONE_BLANK
from fa_eg2.training.engine.distributed import ProcessGroup
from fa_eg2.training.engine.trainer import BatchLoss, Metrics, pad_sequences

PosteriorFunction = Callable[[Sequence[CachedExample]], list[Floats]]

INTERMEDIATE_LOSS_WEIGHT = 0.3
_INTERFERENCE_GAIN = 0.3  # of the second example that is mixed into each example
_MASK_FRAMES = 3


class CharacterCtcTask:
    name = "Letters"

    def __init__(
        self,
        network: CharacterCtcModel,
        schedule: LetterSchedule,
        speech: SpeechDataset,
        process_group: ProcessGroup,
        relabel: Callable[[PosteriorFunction], Labels] = lambda _: {},
    ) -> None:
        if speech.foreign:
            network.phone_head = create_ctc_head(network.input_projection.out_features, PHONE_BLANK + 1)
        self.network = network.to(process_group.device)
        self.extra_state: dict[str, Any] = {"labels": {}}
        self.schedule = schedule
        self._speech = speech
        self._process_group = process_group
        self._relabel = relabel

    def plan_batches(
        self, epoch: int, ema_network: nn.Module, rng: np.random.Generator
    ) -> Sequence[BatchLoss]:
        if epoch in self.schedule.relabel_at:
            self.extra_state["labels"] = self._process_group.run_on_rank_zero(
                lambda: self._relabel(partial(self.compute_posteriors, ema_network))
            )
        utterances = self._speech.select_utterances(epoch, self.extra_state["labels"], self.schedule)
        batch_indices = batch_by_length(
            [u.example.frames for u in utterances], self.schedule.batch_frames, rng
        )
        return [partial(self._compute_loss, [utterances[i] for i in indices]) for indices in batch_indices]

    def validate(self, network: nn.Module) -> Metrics:
        """`dev_cost` is the CER over all dev copies, as dev loss rises long before the CER stops falling."""
        dev = self._speech.dev
        references = [" ".join(u.words) for u in dev]
        hypotheses = [
            decode_greedy_text(rows) for rows in self.compute_posteriors(network, [u.example for u in dev])
        ]
        clean_indices = [i for i, u in enumerate(dev) if u.example.copy == 0]
        scores = compute_scores(
            [references[i] for i in clean_indices], [hypotheses[i] for i in clean_indices]
        )
        return {
            "dev_cost": compute_scores(references, hypotheses).cer,
            "dev_wer": scores.wer,
            "dev_cer": scores.cer,
        }

    @torch.no_grad()
    def compute_posteriors(
        self, network: nn.Module, examples: Sequence[CachedExample], *, augmented: bool = False
    ) -> list[Floats]:
        """Return each example's `[frames, CLASS_COUNT]` probabilities."""
        posteriors: dict[int, Floats] = {}
        for indices in track_progress(
            batch_by_length([example.frames for example in examples], 4000), "Inference"
        ):
            with create_autocast(self._process_group.device, self.schedule.precision):
                inputs = self._build_inputs([examples[i] for i in indices], augmented)
                probabilities = network(*inputs)[0].exp().cpu().numpy()
            posteriors |= {
                i: rows[: examples[i].frames] for i, rows in zip(indices, probabilities, strict=True)
            }
        return [posteriors[i] for i in range(len(examples))]

    def _compute_loss(self, batch: list[Utterance]) -> Tensor | None:
        inputs, shard = self._build_inputs([u.example for u in batch], True), batch[self._process_group.shard]
        if not shard:
            return None
        states = self.network.compute_hidden_states(*(tensor[self._process_group.shard] for tensor in inputs))
        losses = []
        for head, is_foreign in ((self.network.head, False), (self.network.phone_head, True)):
            if head and (rows := [i for i, u in enumerate(shard) if u.is_foreign == is_foreign]):
                frames, targets = [shard[i].example.frames for i in rows], [shard[i].targets for i in rows]
                outputs = (compute_log_probabilities(head, state[rows]) for state in states)
                final, *intermediate = (
                    compute_ctc_losses(log_probabilities, frames, targets).sum()
                    for log_probabilities in outputs
                )
                losses.append(
                    final.lerp(intermediate[0], INTERMEDIATE_LOSS_WEIGHT) if intermediate else final
                )
        return torch.stack(losses).sum() / sum(len(u.targets) + 1 for u in batch)

    def _build_inputs(self, examples: Sequence[CachedExample], augmented: bool) -> list[Tensor]:
        features, mask = pad_sequences([example.features for example in examples], self._process_group.device)
        if not augmented:
            return [features, mask]
        return [augment_features(features, self.schedule), mask, self.network.draw_dropout_noise(features)]


def decode_greedy_text(posteriors: Floats) -> str:
    search = CtcGreedySearch()
    search.advance(Posteriors(0, posteriors))
    return " ".join(word.text for word in search.get_best_words())


def augment_features(features: Tensor, schedule: LetterSchedule) -> Tensor:
    """Add another example reversed in time, and mask random channels and time spans."""
    batch_size, frame_count, feature_dim = features.shape
    channel_mask = torch.rand(batch_size, 1, feature_dim, device=features.device) >= schedule.mask_channels
    mask_starts = (
        torch.rand(batch_size, frame_count + _MASK_FRAMES - 1, device=features.device)
        < schedule.mask_time / _MASK_FRAMES
    )
    time_mask = 1 - F.max_pool1d(mask_starts.float(), _MASK_FRAMES, 1)[..., None]
    mixed = features * time_mask + _INTERFERENCE_GAIN * features.flip(0, 1)
    return mixed * (channel_mask / (1 - schedule.mask_channels))
