"""Distilling the character model, so that pruned features give the posteriors of unpruned ones."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import chain, count, islice

import numpy as np
import torch
from torch import Tensor

from fa_eg2._runtime.arrays import batch_by_length
from fa_eg2._runtime.devices import create_autocast
from fa_eg2.data.feature_cache import CachedExample, read_split
from fa_eg2.encoders.registry import resolve_spec
from fa_eg2.training.acoustic.character_task import INTERMEDIATE_LOSS_WEIGHT
from fa_eg2.training.acoustic.model import CharacterCtcModel
from fa_eg2.training.data.caching import FeatureCacheWriter
from fa_eg2.training.engine.optimization import minimize_losses
from fa_eg2.training.engine.trainer import pad_sequences
from fa_eg2.training.stages import TRAINING_ROLES, TrainingPipelineBase

_BATCH_FRAMES = 3000
_LEARNING_RATE = 6e-4


def load_feature_pairs(pipeline: TrainingPipelineBase) -> list[tuple[CachedExample, CachedExample]]:
    """Each training example from the unpruned encoder, which this caches, and from the pruned one."""
    process_group, names = pipeline.process_group, pipeline.splits.list_names(*TRAINING_ROLES)
    spec = resolve_spec(pipeline.config.encoder, local_directory=pipeline.encoder_directory)
    cache_writer = FeatureCacheWriter(
        pipeline.config.cache / ".whole",
        spec,
        process_group.threads,
        str(process_group.device),
        pipeline.sounds,
    )
    cache_writer.plan_parts({name: pipeline.splits.by_name[name] for name in names})
    cache_writer.fill()
    unpruned = (read_split(plan.directory, spec).examples for plan in cache_writer.plans)
    pruned = (pipeline.speech.cached[name].examples for name in names)
    return [pair for pair in zip(chain(*unpruned), chain(*pruned), strict=True) if pair[0].frames]


def distil_model(
    teacher: CharacterCtcModel,
    pairs: Sequence[tuple[CachedExample, CachedExample]],
    step_count: int,
    device: torch.device,
    seed: int,
) -> CharacterCtcModel:
    """Train a copy of `teacher` on the KL divergence from its posteriors. No transcripts are needed."""
    rng, student = np.random.default_rng(seed), deepcopy(teacher.to(device))
    optimizer = torch.optim.AdamW(student.parameters(), weight_decay=0, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, _LEARNING_RATE, max(step_count, 40), pct_start=0.05
    )

    def compute_loss(indices: Sequence[int]) -> Tensor:
        (unpruned, mask), (pruned, _) = (
            pad_sequences([pairs[i][side].features for i in indices], device) for side in (0, 1)
        )
        with create_autocast(device, "auto"):
            with torch.no_grad():
                targets = teacher(unpruned, mask)
            outputs = student(pruned, mask)
        final, *intermediate = (
            (target.exp() * (target - output)).sum(-1)[mask].mean()
            for target, output in zip(targets, outputs, strict=True)
        )
        return final + INTERMEDIATE_LOSS_WEIGHT * sum(intermediate)

    epochs = (
        batch_by_length([unpruned.frames for unpruned, _ in pairs], _BATCH_FRAMES, rng) for _ in count()
    )
    losses = map(compute_loss, islice(chain.from_iterable(epochs), step_count))
    minimize_losses(
        student, losses, [optimizer], description="Distilling", step_count=step_count, scheduler=scheduler
    )
    return student
