"""The schema of a training recipe, and loading one from YAML."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    ValidationError,
    model_validator,
)

from fa_eg2._io.text_files import read_lines
from fa_eg2.data.corpora.config import (
    DATA_ROOT,
    ConfigSection,
    CorpusConfig,
    LocalPath,
    Location,
    PathContext,
    Probability,
    TextSource,
)
from fa_eg2.defaults import MAX_PRUNED_SHARE, READER_SIZES
from fa_eg2.encoders.registry import DEFAULT_ENCODER, ENCODERS
from fa_eg2.errors import InputError


class SyntheticConfig(ConfigSection):
    sentences: NonNegativeInt = 0
    spoken_sentences: NonNegativeInt = 0
    number_sentences: NonNegativeInt = 0
    foreign_sentences: NonNegativeInt = 0
    noises: NonNegativeInt = 200


class SoundsConfig(ConfigSection):
    """Recordings for augmentation, as files, directories or glob patterns."""

    noise: tuple[Location, ...] = ()
    music: tuple[Location, ...] = ()
    room: tuple[Location, ...] = ()


class ReaderConfig(ConfigSection):
    layers: PositiveInt = 6
    word_layers: PositiveInt = 2
    d_model: PositiveInt = 256
    heads: NonNegativeInt = 0
    ffn: PositiveInt = 512
    word_ffn: PositiveInt = 2048
    dropout: Probability = 0.1

    @model_validator(mode="before")
    @classmethod
    def _resolve_preset(cls, value: object) -> object:
        if isinstance(value, str) and value not in READER_SIZES:
            raise ValueError(
                f"{value!r} is not a preset; choose from {', '.join(READER_SIZES)}, or give the sizes"
            )
        return READER_SIZES[value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.heads and self.d_model % self.heads:
            raise ValueError(f"d_model ({self.d_model}) must be a multiple of heads ({self.heads})")
        if self.word_layers >= self.layers:
            raise ValueError(f"word_layers ({self.word_layers}) must be less than layers ({self.layers})")
        return self


class Schedule(ConfigSection):
    optimizer: Literal["adamw", "muon"] = "adamw"
    epochs: PositiveInt = 12
    learning_rate: PositiveFloat = 3e-4
    warmup_steps: NonNegativeInt = 500
    weight_decay: Annotated[float, Field(ge=0)] = 0.05
    clip_norm: PositiveFloat = 1.0
    patience: PositiveInt = 3
    batch_frames: PositiveInt = 3000
    precision: Literal["auto", "float32"] = "auto"


class LetterSchedule(Schedule):
    synthetic_per_epoch: NonNegativeInt = 0
    foreign_per_epoch: NonNegativeInt = 2000
    relabel_at: tuple[PositiveInt, ...] = ()
    mask_channels: Probability = 0.3
    mask_time: Probability = 0.05


class LetterTrainingConfig(LetterSchedule):
    start_from: LocalPath | None = None  # a model directory with the initial character model
    distil_steps: NonNegativeInt = 0  # see `compression/distillation.py`


class FinetuneSchedule(LetterSchedule):
    optimizer: Literal["adamw", "muon"] = "muon"
    epochs: PositiveInt = 24
    learning_rate: PositiveFloat = 1e-3
    warmup_steps: NonNegativeInt = 10
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    patience: PositiveInt = 12
    batch_frames: PositiveInt = 1500
    freeze_after: NonNegativeInt = 2
    unfreeze_layers: NonNegativeInt = 2
    unfreeze_lr: PositiveFloat = 5e-4


class WordSchedule(Schedule):
    sentences_per_epoch: NonNegativeInt = 20_000
    sampled_words: PositiveInt = 4096
    start_from: LocalPath | None = None  # a model directory with the initial word model and word table


class RescoringHeadConfig(ConfigSection):
    phrases: NonNegativeInt = 0  # the number of n-best lists to train on; 0 keeps the shipped head


class PunctuationConfig(ConfigSection):
    """Without `text`, the shipped head is kept. A source's weight is its sampling rate for lines."""

    text: tuple[TextSource, ...] = ()
    epochs: PositiveInt = 4


class AuxiliarySplitConfig(ConfigSection):
    copies: NonNegativeInt = 1  # augmented ones
    clean_clips: PositiveInt | None = None  # only this many are encoded as recorded, and the rest augmented


class AuxiliaryReaderConfig(ConfigSection):
    """A reader besides the main one. `speech` names the splits that it learns from, including a dev split."""

    speech: dict[str, AuxiliarySplitConfig]
    noises: NonNegativeInt = 100
    reader: ReaderConfig = ReaderConfig()
    letters: LetterSchedule = LetterSchedule()


class AccurateConfig(AuxiliaryReaderConfig):
    teacher: bool = False  # whether the main reader takes this one's pseudo-labels


class PruningConfig(AuxiliaryReaderConfig):
    """The pruning mask, and the reader on the unpruned encoder whose posteriors rank the units."""

    share: Annotated[float, Field(gt=0, le=MAX_PRUNED_SHARE)] = 0.5
    seconds: PositiveInt = 2400


class RecipeConfig(CorpusConfig):
    output: LocalPath
    word_tables: LocalPath = Path("word_tables")
    copy_table: bool = True
    encoder: str = DEFAULT_ENCODER  # a name in `ENCODERS`
    skipped_units: LocalPath | None = None  # the encoder's pruning mask, as `fa-eg2 prune` writes it
    pruning: PruningConfig | None = None  # makes that mask instead
    synthetic: SyntheticConfig = SyntheticConfig()
    sounds: SoundsConfig = SoundsConfig()
    reader: ReaderConfig = ReaderConfig()
    letters: LetterTrainingConfig = LetterTrainingConfig()
    words: WordSchedule = WordSchedule()
    finetune: FinetuneSchedule = FinetuneSchedule()
    text_reader: RescoringHeadConfig = RescoringHeadConfig()
    punctuation: PunctuationConfig = PunctuationConfig()
    accurate: AccurateConfig | None = None
    language_head: bool = False
    speaker_head: bool = False  # trained on the speakers of the `foreign` splits
    _source_values: dict[str, Any] = PrivateAttr(default_factory=dict)

    @property
    def source_values(self) -> dict[str, Any]:
        """The recipe as it was written, with its overrides, before its paths were resolved."""
        return self._source_values

    @model_validator(mode="after")
    def _check_encoder(self) -> Self:
        if self.encoder not in ENCODERS:
            raise ValueError(f"encoder must be {' or '.join(ENCODERS)}, not {self.encoder}")
        if self.encoder != DEFAULT_ENCODER and (self.speaker_head or self.skipped_units or self.pruning):
            raise ValueError(f"speaker_head, skipped_units and pruning need the encoder {DEFAULT_ENCODER}")
        if self.skipped_units and self.pruning:
            raise ValueError("skipped_units names a pruning mask and pruning makes one; remove one of them")
        return self

    @model_validator(mode="after")
    def _check_foreign_speech(self) -> Self:
        for head in ("language_head", "speaker_head"):
            if getattr(self, head) and all(speech.role != "foreign" for speech in self.speech.values()):
                raise ValueError(f"{head} needs speech with `role: foreign`")
        return self

    @model_validator(mode="after")
    def _check_distillation(self) -> Self:
        if self.letters.distil_steps and not (self.skipped_units and self.letters.start_from):
            raise ValueError("letters.distil_steps needs skipped_units and letters.start_from")
        return self

    @model_validator(mode="after")
    def _validate_auxiliary_splits(self) -> Self:
        for key, section in (("accurate", self.accurate), ("pruning", self.pruning)):
            if section is None:
                continue
            if unknown := section.speech.keys() - self.speech.keys():
                raise ValueError(f"{key}.speech names `{min(unknown)}`, which is not a split in speech")
            if not {"train", "dev"} <= {self.speech[name].role for name in section.speech}:
                raise ValueError(f"{key}.speech needs a split with `role: train` and one with `role: dev`")
        return self


def load_config(
    path: Path | None, overrides: dict[str, Any] | None = None, data_root: Path | None = None
) -> RecipeConfig:
    """Load and validate a recipe. Paths in it are relative to `path`, or start with `$data_root`.

    Values in `overrides` replace the file's, except that lists are appended and None is ignored.
    """
    try:
        file_values = yaml.safe_load("\n".join(read_lines(path))) if path else {}
        values = _apply_overrides(file_values, overrides)
        if data_root is None and DATA_ROOT in str(values):
            raise InputError(f"{path} has paths under {DATA_ROOT}; give that directory with --data-root")
        config = RecipeConfig.model_validate(
            values, context=PathContext(path.parent if path else Path(), data_root or Path())
        )
        config._source_values = values
        return config
    except yaml.YAMLError as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None
    except ValidationError as error:
        messages = (
            f"{'.'.join(map(str, detail['loc'])) or 'file'}: {detail['msg']}" for detail in error.errors()
        )
        raise InputError(f"{path}: " * bool(path) + "; ".join(messages)) from None


def _apply_overrides(value: Any, override: Any) -> Any:
    if isinstance(override, dict) and isinstance(value := value or {}, dict):
        return value | {
            key: _apply_overrides(value.get(key), new) for key, new in override.items() if new is not None
        }
    if isinstance(override, list) and isinstance(value := value or [], list):
        return value + override
    return value if override is None or isinstance(override, dict | list) else override
