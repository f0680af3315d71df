"""Training the word model with CTC on non-blank frames, both real and simulated from text."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import chain, starmap
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributed import ReduceOp

from fa_eg2._runtime.arrays import Floats, batch_by_length, round_up
from fa_eg2._runtime.devices import select_dtype
from fa_eg2.data.corpora.text import Corpus
from fa_eg2.evaluation.metrics.scores import compute_scores
from fa_eg2.model.acoustic.posteriors import WORD_END_THRESHOLD, detect_word_ends, select_nonblank_frames
from fa_eg2.model.word_table import WordTable, dequantize_rows
from fa_eg2.text.letters import SPACE
from fa_eg2.training.acoustic.character_task import CharacterCtcTask
from fa_eg2.training.acoustic.model import WordCtcModel
from fa_eg2.training.acoustic.posterior_simulation import (
    PosteriorSimulator,
    make_one_hot_letters,
    segment_by_transcript,
)
from fa_eg2.training.config import RecipeConfig
from fa_eg2.training.ctc import compute_word_ctc_loss
from fa_eg2.training.data.dataset import SpeechDataset, Utterance
from fa_eg2.training.engine.distributed import ProcessGroup
from fa_eg2.training.engine.trainer import BatchLoss, Metrics, pad_sequences

WordExample = tuple[Floats, list[str]]  # non-blank frames and their transcript

_MAX_SIMULATED_WORDS = 8
_UNIGRAM_FRACTION = 0.5  # of simulated examples have independently sampled words, to cover rare words
_UNIGRAM_EXPONENT = 0.6  # flattens the unigram distribution
_HOMOPHONE_RATE = 0.15
_HARD_NEGATIVE_FRACTION = 0.6  # of the sampled words
_WORD_END_MULTIPLE = 64  # the number of word ends in a batch is padded to a multiple of this
_MAX_REAL_EXAMPLES = 10_000  # kept in memory


class WordCtcTask:
    name = "Words"

    def __init__(
        self,
        config: RecipeConfig,
        corpus: Corpus,
        speech: SpeechDataset,
        character_task: CharacterCtcTask,
        table: WordTable,
        process_group: ProcessGroup,
    ) -> None:
        torch.manual_seed(config.seed)
        self.network = WordCtcModel(config.reader, len(table.words)).to(process_group.device)
        self.extra_state: dict[str, Any] = {}
        self.schedule = config.words
        self._words = table.words
        self._text = corpus.text
        self._process_group = process_group
        self._classes = {word: i for i, word in enumerate(table.words)}
        dtype = select_dtype(process_group.device) if self.schedule.precision == "auto" else torch.float32
        self._table = torch.from_numpy(dequantize_rows(table.rows)).to(process_group.device, dtype)

        utterances = list(chain(*speech.train))
        utterances = [utterances[i] for i in torch.randperm(len(utterances))[:_MAX_REAL_EXAMPLES].tolist()]
        self._real_examples = process_group.run_on_rank_zero(
            lambda: _build_word_examples(character_task, utterances, augmented=True)
        )
        self._dev = _build_word_examples(
            character_task, [u for u in speech.dev if u.example.copy == 0], augmented=False
        )
        self._simulator = PosteriorSimulator(
            starmap(segment_by_transcript, self._real_examples),
            make_one_hot_letters(self.network.input_projection.in_features, with_blanks=False),
            homophone_rate=_HOMOPHONE_RATE,
        )
        unigram_weights = (
            np.array([corpus.words.lexicon.get(word, 1.0) for word in table.words]) ** _UNIGRAM_EXPONENT
        )
        self._unigram_probabilities = unigram_weights / unigram_weights.sum()

    def plan_batches(
        self, epoch: int, ema_network: nn.Module, rng: np.random.Generator
    ) -> Sequence[BatchLoss]:
        example_count = self.schedule.sentences_per_epoch
        unigram_samples = rng.choice(
            len(self._words),
            (int(example_count * _UNIGRAM_FRACTION), _MAX_SIMULATED_WORDS // 2 + 1),
            p=self._unigram_probabilities,
        )
        texts = [[self._words[i] for i in row] for row in unigram_samples.tolist()]
        texts += self._text.sample_spans(example_count - len(texts), _MAX_SIMULATED_WORDS, rng)
        real_indices = rng.permutation(len(self._real_examples))[: max(example_count // 30, 1000)]
        examples = [(self._simulator.simulate(words, rng), words) for words in texts]
        examples += [self._real_examples[i] for i in real_indices]
        examples = [
            (frames, words) for frames, words in examples if detect_word_ends(frames).sum() >= len(words) > 0
        ]
        batch_indices = batch_by_length(
            [len(frames) for frames, _ in examples], self.schedule.batch_frames, rng
        )
        return [partial(self._compute_loss, [examples[i] for i in indices]) for indices in batch_indices]

    @torch.no_grad()
    def validate(self, network: nn.Module) -> Metrics:
        loss, hypotheses, table = 0.0, [], self._table.float()
        for start in range(0, len(self._dev), 32):
            batch = self._dev[start : start + 32]
            end_counts, embeddings, blank = self._run_network(network, batch)
            logits = torch.column_stack([embeddings @ table.T, blank])[: end_counts.sum()]
            best = logits.argmax(-1).split(end_counts.tolist())
            hypotheses += [
                " ".join(self._words[i] for i in row.tolist() if i < len(self._words)) for row in best
            ]
            loss += compute_word_ctc_loss(logits, end_counts, self._encode_targets(batch)).item()
        scores = compute_scores([" ".join(words) for _, words in self._dev], hypotheses)
        return {"dev_cost": loss / _count_words(self._dev), "dev_wer": scores.wer, "dev_cer": scores.cer}

    def _compute_loss(self, batch: list[WordExample]) -> Tensor | None:
        shard, targets = self._process_group.shard, self._encode_targets(batch)
        end_counts, embeddings, blank = self._run_network(self.network, batch[shard] or batch[:1])
        rows, bias, targets = self._sample_classes(embeddings.detach(), targets)
        logits = torch.column_stack([embeddings @ rows.T + bias, blank])[: end_counts.sum()]
        if not batch[shard]:
            return None
        return compute_word_ctc_loss(logits, end_counts, targets[shard]) / _count_words(batch)

    def _sample_classes(self, embeddings: Tensor, targets: Tensor) -> tuple[Tensor, Tensor | float, Tensor]:
        """Sampled softmax over the batch's words, their hardest negatives and a uniform sample of the rest.

        Returns the sampled rows of the table, the logit correction, and the targets' indices among those
        rows.
        """
        vocabulary_size, sample_size, device = len(self._words), self.schedule.sampled_words, targets.device
        if sample_size >= vocabulary_size:
            return self._table, 0.0, targets
        similarity = torch.full((vocabulary_size,), -math.inf, device=device)
        for chunk in embeddings.split(4 * _WORD_END_MULTIPLE):
            logits = chunk @ self._table.T
            similarity = similarity.maximum(logits.sub_(logits.amax(1, keepdim=True)).amax(0))
        self._process_group.all_reduce([similarity], ReduceOp.MAX)
        target_classes, columns = targets.clamp(min=0).unique(return_inverse=True)
        negatives = similarity.index_fill(0, target_classes, -math.inf)
        hard_negatives = negatives.topk(int(sample_size * _HARD_NEGATIVE_FRACTION)).indices
        priorities = torch.rand(vocabulary_size, device=device)
        priorities = priorities.index_fill(0, hard_negatives, -1).index_fill(0, target_classes, -2)
        fixed_count = int((priorities < 0).sum())
        sampled = priorities.argsort(stable=True)[: max(sample_size, fixed_count + sample_size // 8 + 1)]
        inverse_sampling_rate = max(vocabulary_size - fixed_count, 1) / max(len(sampled) - fixed_count, 1)
        bias = math.log(inverse_sampling_rate) * (torch.arange(len(sampled), device=device) >= fixed_count)
        return self._table[sampled], bias, columns.where(targets >= 0, targets)

    def _encode_targets(self, batch: Sequence[WordExample]) -> Tensor:
        """`[batch, words]` classes, with -1 for a word outside the vocabulary and -2 past the end."""
        max_length = max(len(words) for _, words in batch)
        rows = [
            [self._classes.get(word, -1) for word in words] + [-2] * (max_length - len(words))
            for _, words in batch
        ]
        return torch.tensor(rows, device=self._process_group.device)

    def _run_network(self, network: nn.Module, batch: Sequence[WordExample]) -> tuple[Tensor, Tensor, Tensor]:
        """Return each example's number of word ends, and the network's outputs at them, with padding rows."""
        frames, _ = pad_sequences([frames for frames, _ in batch], self._process_group.device)
        word_ends = frames[..., SPACE] > WORD_END_THRESHOLD
        positions = word_ends.flatten().nonzero()[:, 0]
        padding = positions[-1:].repeat(round_up(len(positions), _WORD_END_MULTIPLE) - len(positions))
        embeddings, blank = network(frames, torch.cat([positions, padding]))
        return word_ends.sum(1), embeddings, blank


def _build_word_examples(
    character_task: CharacterCtcTask, utterances: Sequence[Utterance], *, augmented: bool
) -> list[WordExample]:
    posteriors = character_task.compute_posteriors(
        character_task.network, [u.example for u in utterances], augmented=augmented
    )
    return [
        (select_nonblank_frames(rows)[1], u.words) for rows, u in zip(posteriors, utterances, strict=True)
    ]


def _count_words(examples: Sequence[WordExample]) -> int:
    return sum(len(words) for _, words in examples)
