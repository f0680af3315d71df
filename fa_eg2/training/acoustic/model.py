"""The acoustic model: a character CTC model, followed by a word CTC model with a cosine classifier.

The word model's only input is the character model's non-blank frames, so simulated frames can train it on
words that occur in no recording.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fa_eg2.model.acoustic.posteriors import CLASS_COUNT, NONBLANK_FRAME_DIM
from fa_eg2.model.word_table import EMBEDDING_SIZE
from fa_eg2.text.letters import SPACE
from fa_eg2.training.config import ReaderConfig

KERNEL_SIZE = 7
ATTENTION_LEFT_CONTEXT = 12
MAX_RIGHT_CONTEXT = 12  # frames, divided among the character model's blocks
MAX_WORD_FRAMES = 20  # non-blank frames
_BLANK_GAIN = 4  # scales the blank logit to the range of the scaled cosines


class GatedConvolution(nn.Module):
    def __init__(self, width: int, right_context: int) -> None:
        super().__init__()
        self.right_context = right_context
        self.gated = nn.Linear(width, 2 * width)
        self.depthwise = nn.Conv2d(width, width, (1, KERNEL_SIZE), groups=width)
        self.out = nn.Linear(width, width)

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        x = F.glu(self.gated(x))
        if mask is not None:
            x = x * mask[..., None]
        x = F.pad(x, (0, 0, KERNEL_SIZE - 1 - self.right_context, self.right_context))
        x = self.depthwise(x[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, 0]
        return self.out(F.silu(x))


class LocalAttention(nn.Module):
    """Causal attention over a fixed window, with a linear distance penalty for each head (ALiBi)."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        batch, length, width = x.shape
        query, key, value = self.qkv(x).view(batch, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(
            query, key, value, _compute_attention_bias(x, self.heads).to(query.dtype)
        )
        return self.out(attended.transpose(1, 2).reshape(batch, length, width))


class ConvolutionBlock(nn.Module):
    def __init__(self, config: ReaderConfig, right_context: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(config.d_model) for _ in range(_count_branches(config)))
        self.convolution = GatedConvolution(config.d_model, right_context)
        self.attention = LocalAttention(config.d_model, config.heads) if config.heads else None
        self.feed_forward = _create_mlp(config.d_model, config.ffn, config.d_model)
        self.dropout = config.dropout

    def forward(self, x: Tensor, mask: Tensor | None = None, dropout_noise: Tensor | None = None) -> Tensor:
        def apply_dropout(y: Tensor, branch: int) -> Tensor:
            if dropout_noise is None:
                return y
            is_kept = dropout_noise[:, branch] >= round(256 * self.dropout)
            return y * (is_kept.to(y.dtype) / (1 - self.dropout))

        x = x + apply_dropout(self.convolution(self.norms[0](x), mask), 0)
        if self.attention:
            x = x + apply_dropout(self.attention(self.norms[2](x)), 2)
        return x + apply_dropout(self.feed_forward(self.norms[1](x)), 1)


class CharacterCtcModel(nn.Module):
    """Encoder features to character posteriors, with self-conditioned intermediate CTC."""

    def __init__(self, config: ReaderConfig, input_dim: int) -> None:
        super().__init__()
        block_count = config.layers - config.word_layers
        right_context = min(MAX_RIGHT_CONTEXT // block_count, KERNEL_SIZE // 2)
        self.left_context = block_count * (
            KERNEL_SIZE - 1 - right_context + ATTENTION_LEFT_CONTEXT * bool(config.heads)
        )
        self.right_context = block_count * right_context
        self._branch_count = _count_branches(config)
        self.input_projection = nn.Linear(input_dim, config.d_model)
        self.blocks = nn.ModuleList(ConvolutionBlock(config, right_context) for _ in range(block_count))
        self.head = create_ctc_head(config.d_model, CLASS_COUNT)
        self.phone_head: nn.Module | None = None  # used only for training on other languages
        self.feedback = nn.Linear(CLASS_COUNT, config.d_model)

    def draw_dropout_noise(self, features: Tensor) -> Tensor:
        """Random bytes for dropout. As an explicit input, they can be sharded by row across ranks."""
        batch_size, frame_count = features.shape[:2]
        shape = (
            batch_size,
            len(self.blocks),
            self._branch_count,
            frame_count,
            self.input_projection.out_features,
        )
        # Each 64-bit draw gives eight bytes: on a CPU, random number generation dominates dropout's cost.
        random_words = torch.empty(math.prod(shape) // 8 + 1, dtype=torch.int64, device=features.device)
        return random_words.random_(-(2**63), None).view(torch.uint8)[: math.prod(shape)].view(shape)

    def forward(
        self, features: Tensor, mask: Tensor | None = None, dropout_noise: Tensor | None = None
    ) -> list[Tensor]:
        """`[batch, frames, CLASS_COUNT]` log-probabilities: the final output, then the intermediate one."""
        return [
            compute_log_probabilities(self.head, state)
            for state in self.compute_hidden_states(features, mask, dropout_noise)
        ]

    def compute_hidden_states(
        self, features: Tensor, mask: Tensor | None, dropout_noise: Tensor | None
    ) -> list[Tensor]:
        """The inputs of a CTC head: the last block's output, then the middle block's."""
        x, intermediate_states = self.input_projection(features), []
        for depth, block in enumerate(self.blocks, 1):
            x = block(x, mask, None if dropout_noise is None else dropout_noise[:, depth - 1])
            if depth == len(self.blocks) // 2:
                intermediate_states.append(x)
                x = x + self.feedback(compute_log_probabilities(self.head, x).exp()).to(x.dtype)
        return [x, *intermediate_states]


class WordCtcModel(nn.Module):
    """Non-blank frames to a word embedding and a blank logit at each possible word end."""

    def __init__(self, config: ReaderConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.left_context = (
            config.word_layers * (KERNEL_SIZE - 1 + ATTENTION_LEFT_CONTEXT * bool(config.heads))
            + MAX_WORD_FRAMES
        )
        self.input_projection = nn.Linear(NONBLANK_FRAME_DIM, config.d_model)
        self.blocks = nn.ModuleList(ConvolutionBlock(config, 0) for _ in range(config.word_layers))
        self.norm = nn.LayerNorm(config.d_model)
        self.head = _create_mlp(2 * config.d_model, config.word_ffn, EMBEDDING_SIZE)
        self.blank = nn.Linear(2 * config.d_model, 1)
        nn.init.constant_(self.blank.bias, math.log(vocabulary_size) / _BLANK_GAIN)
        self.log_scale = nn.Parameter(torch.tensor(math.log(30.0)))

    def forward(self, nonblank_frames: Tensor, word_ends: Tensor) -> tuple[Tensor, Tensor]:
        """Return scaled unit embeddings and blank logits for the flat indices `word_ends`."""
        x = self.input_projection(4 * nonblank_frames.sqrt())
        for block in self.blocks:
            x = block(x)
        x = self.norm(x)
        pooled = _compute_word_pooling_weights(nonblank_frames[..., SPACE]) @ x
        x = torch.cat([x, pooled], -1).flatten(0, 1)[word_ends]
        direction = F.normalize(self.head(x).float(), dim=-1)
        return direction * self.log_scale.exp(), _BLANK_GAIN * self.blank(x)[:, 0].float()


def create_ctc_head(width: int, classes: int) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, classes))


def compute_log_probabilities(head: nn.Module, state: Tensor) -> Tensor:
    return head(state).float().log_softmax(-1)


def _count_branches(config: ReaderConfig) -> int:
    return 3 if config.heads else 2


def _compute_word_pooling_weights(space_probabilities: Tensor) -> Tensor:
    """`[batch, to, from]` weights that pool, for each frame, the frames since the last space."""
    log_no_space = (1.001 - space_probabilities).log()
    cumulative = log_no_space.cumsum(-1)
    log_same_word = (cumulative - log_no_space)[:, :, None] - (cumulative - log_no_space)[:, None, :]
    distance = _compute_distances(space_probabilities.shape[1], space_probabilities.device)
    weights = log_same_word.clamp(max=0).exp() * ((distance > 0) & (distance <= MAX_WORD_FRAMES))
    return weights / (weights.sum(-1, keepdim=True) + 1).sqrt()


def _compute_attention_bias(x: Tensor, heads: int) -> Tensor:
    distance = _compute_distances(x.shape[1], x.device)
    slopes = 0.03 ** (torch.arange(1, heads + 1, device=x.device) / heads)
    is_visible = (distance >= 0) & (distance <= ATTENTION_LEFT_CONTEXT)
    return torch.where(is_visible, -slopes[:, None, None] * distance, -1e4)[None]


def _compute_distances(length: int, device: torch.device) -> Tensor:
    positions = torch.arange(length, device=device)
    return positions[:, None] - positions


def _create_mlp(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, outputs))
