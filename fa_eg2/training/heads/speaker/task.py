"""Training the speaker head on the frozen audio encoder's second layer.

The head is a linear discriminant analysis (LDA) of the features and their absolute values, pooled over frames
with learnt weights. A speaker classifier network overfits the training speakers and generalises worse.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg import eigh
from torch import Tensor, nn

from fa_eg2._onnx.graph import Graph
from fa_eg2._runtime.arrays import Floats
from fa_eg2._runtime.progress import track_progress
from fa_eg2.audio.rates import FRAME_RATE, SAMPLES_PER_FRAME
from fa_eg2.data.manifest import Clip
from fa_eg2.encoders.embeddinggemma.config import WIDTH
from fa_eg2.encoders.embeddinggemma.cpu import CpuEncoder
from fa_eg2.model.heads.speaker import EMBEDDING_SIZE
from fa_eg2.training.data.augment.sounds import SoundBank
from fa_eg2.training.engine.optimization import minimize_losses
from fa_eg2.training.heads.int8_features import Int8Quantizer
from fa_eg2.training.heads.speaker.examples import TURN_FRAMES, TURNS_PER_SPEAKER, simulate_scenes

# Within-speaker variance comes from the phonetic content and from the scene. The scene's part is
# downweighted, because it varies less within one recording than between training scenes.
_SCENE_VARIANCE_WEIGHT = 0.25
_RIDGE = 0.03  # of the mean variance
_HALF_WEIGHT_RATIO = 0.5  # the ratio of between- to within-speaker variance at which a dimension counts half
_GATE_STEPS, _GATE_SPEAKERS = 250, 32


@dataclass(frozen=True)
class _SpeakerExamples:
    features: NDArray[np.int8]  # `[turns, TURN_FRAMES, WIDTH]`
    speakers: NDArray[np.int64]
    quantizer: Int8Quantizer

    def get_turns(self, rows: NDArray[np.intp]) -> Tensor:
        return Int8Quantizer.dequantise(torch.from_numpy(self.features[rows]))

    @property
    def rows_by_speaker(self) -> NDArray[np.intp]:
        """`[speakers, TURNS]` rows of `features`."""
        return np.argsort(self.speakers, kind="stable").reshape(-1, TURNS_PER_SPEAKER)


@dataclass(frozen=True)
class _LdaProjection:
    mean: Floats
    matrix: Floats  # `[2 * WIDTH, EMBEDDING_SIZE]`
    weight_per_second: float  # the mean total weight of one second's frames


def train_speaker_head(clips: Sequence[Clip], sounds: SoundBank, encoder: CpuEncoder, seed: int = 0) -> bytes:
    """Return the head's ONNX graph. Training needs about 1.5 MB of memory for each speaker.

    Args:
        clips: Speech in any language. Clips without a speaker are ignored.
        sounds: The rooms and noises of the simulated scenes.

    Raises:
        InputError: The clips have fewer than two speakers.
    """
    examples = _encode_scenes(simulate_scenes(clips, sounds, np.random.default_rng(seed)), encoder)
    gate = nn.Linear(WIDTH, 1)  # gives each frame the logit of its weight
    for parameter in gate.parameters():
        nn.init.zeros_(parameter)
    _fit_gate(gate, examples, _fit_lda(examples, gate), np.random.default_rng(seed))
    return _build_graph(gate, _fit_lda(examples, gate), examples.quantizer)


def _encode_scenes(recordings: Iterable[tuple[Floats, list[int]]], encoder: CpuEncoder) -> _SpeakerExamples:
    features, speakers = [], []
    for samples, scene_speakers in track_progress(recordings, "Encoding speakers"):
        frames = encoder.compute_hidden_states(
            np.resize(samples, len(scene_speakers) * TURN_FRAMES * SAMPLES_PER_FRAME)
        )
        features.append(frames.astype(np.float16).reshape(-1, TURN_FRAMES, WIDTH))
        speakers += scene_speakers
    quantizer = Int8Quantizer.fit(
        np.concatenate(features[:: 1 + len(features) // 100]).astype(np.float32).reshape(-1, WIDTH)
    )
    return _SpeakerExamples(
        np.concatenate([*map(quantizer.quantise, features)]), np.array(speakers), quantizer
    )


def _pool_frames(frames: Tensor, gate: nn.Linear) -> tuple[Tensor, Tensor]:
    """For `[..., frames, WIDTH]`, the weighted mean as `[..., 2 * WIDTH]`, and the total weight."""
    weights = gate(frames).sigmoid().mT
    sums = torch.cat([weights @ frames, weights @ frames.abs()], dim=-1)
    return sums[..., 0, :] / weights.sum(-1), weights.sum(-1)


@torch.no_grad()
def _fit_lda(examples: _SpeakerExamples, gate: nn.Linear) -> _LdaProjection:
    """Find the directions with the highest ratio of between-speaker to within-speaker variance.

    They are scaled so that the embedding of one second has a mean variance of 1 within a turn.
    """
    pooled = [
        _pool_frames(examples.get_turns(rows).unflatten(1, (2, -1)), gate)
        for rows in examples.rows_by_speaker
    ]
    halves, weights = (torch.stack(part).numpy() for part in zip(*pooled, strict=True))
    turns = (halves * weights).sum(axis=2) / weights.sum(axis=2)
    speaker_means = turns.mean(axis=1)
    within_turn = _compute_covariance((halves[:, :, 0] - halves[:, :, 1]) / 2)
    within_speaker = _compute_covariance(turns - speaker_means[:, None]) * (
        TURNS_PER_SPEAKER / (TURNS_PER_SPEAKER - 1)
    )
    between = (
        _compute_covariance(speaker_means - speaker_means.mean(axis=0)) - within_speaker / TURNS_PER_SPEAKER
    )
    within = within_turn + _SCENE_VARIANCE_WEIGHT * within_speaker
    within[np.diag_indices_from(within)] += _RIDGE * within.diagonal().mean()
    ratios, axes = eigh(between, within, subset_by_index=[len(within) - EMBEDDING_SIZE, len(within) - 1])
    matrix = axes * np.sqrt(ratios.clip(0) / (ratios.clip(0) + _HALF_WEIGHT_RATIO))
    seconds = TURN_FRAMES / FRAME_RATE
    matrix /= np.sqrt((within_turn @ matrix * matrix).sum(axis=0).mean() * seconds)
    return _LdaProjection(speaker_means.mean(axis=0), matrix, float(weights.sum(axis=2).mean()) / seconds)


def _compute_covariance(deviations: Floats) -> Floats:
    rows = deviations.reshape(-1, deviations.shape[-1])
    return rows.T @ rows / len(rows)


def _fit_gate(
    gate: nn.Linear, examples: _SpeakerExamples, projection: _LdaProjection, rng: np.random.Generator
) -> None:
    """Train the frame weights to minimise same-speaker distance relative to the mean distance."""
    optimizer, rows = torch.optim.Adam(gate.parameters(), 4e-3), examples.rows_by_speaker

    def compute_loss() -> Tensor:
        pairs = rows[rng.permutation(len(rows))[:_GATE_SPEAKERS]][:, rng.permutation(TURNS_PER_SPEAKER)[:2]]
        embeddings = _pool_frames(examples.get_turns(pairs), gate)[0] @ torch.from_numpy(projection.matrix)
        distances = (embeddings[:, None, 0] - embeddings[None, :, 1]).square().sum(-1)
        return distances.diagonal().mean() / distances.mean()

    losses = (compute_loss() for _ in range(_GATE_STEPS))
    minimize_losses(gate, losses, [optimizer], description="Speaker head", step_count=_GATE_STEPS)


def _build_graph(gate: nn.Linear, projection: _LdaProjection, quantizer: Int8Quantizer) -> bytes:
    graph = Graph()
    op, (row, bias) = graph.op, (parameter.detach().numpy() for parameter in gate.parameters())
    x = quantizer.add_to_graph(graph, graph.input("frames", np.float32, ["frames", WIDTH]))
    weight = op("Div", op("Sigmoid", op("Gemm", x, row, bias, transB=1)), projection.weight_per_second)
    x = op("Sub", op("Concat", x, op("Abs", x), axis=1), projection.mean)
    embedding = op("MatMul", x, graph.add_float16_constant(projection.matrix))
    graph.output("rows", op("Concat", op("Mul", embedding, weight), weight, axis=1))
    return graph.serialize()
