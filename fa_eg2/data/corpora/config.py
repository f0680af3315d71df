"""The part of a training recipe that names its speech and text."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    model_validator,
)

HUB_PREFIX = "hf://"
DATA_ROOT = "$data_root"
SYNTHETIC, NOISE = "synthetic", "noise"  # splits that the cache has besides the config's


class PathContext(NamedTuple):
    """The directories to which a recipe's paths are relative."""

    recipe_directory: Path = Path()
    data_root: Path = Path()  # of the paths that start with `DATA_ROOT`


def _resolve_location(source: object, info: ValidationInfo) -> str:
    context, location = info.context or PathContext(), str(source)
    if not location.startswith(DATA_ROOT):
        return resolve_source(location, context.recipe_directory)
    return resolve_source(location.removeprefix(DATA_ROOT).lstrip("/\\"), context.data_root.expanduser())


def resolve_source(source: str | Path, directory: Path) -> str:
    """Return a hub address unchanged, and resolve a path or glob relative to `directory`."""
    return str(
        source if str(source).startswith(HUB_PREFIX) else (directory / Path(source).expanduser()).resolve()
    )


Location = Annotated[str, BeforeValidator(_resolve_location)]
LocalPath = Annotated[Path, AfterValidator(lambda path, info: Path(_resolve_location(path, info)))]
Proportion = Annotated[float, Field(ge=0, le=1)]
Probability = Annotated[float, Field(ge=0, lt=1)]
SplitName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class ConfigSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True)


class SpeechSource(ConfigSection):
    manifest: Location
    role: Literal["train", "inexact", "unlabelled", "foreign", "dev", "tuning", "test"]
    copies: NonNegativeInt = 0
    copied_share: Annotated[float, Field(gt=0, le=1)] = 1.0  # of the clips, which the copies cover
    only_speakers: list[str] = []
    without_speakers: list[str] = []


class TextSource(ConfigSection):
    path: Location
    shards: PositiveInt | None = None
    weight: PositiveFloat = 1.0
    core: bool = False
    colloquial: Proportion = 0.0
    spoken: NonNegativeFloat = 0.0  # its weight in the spoken language model


class WordList(ConfigSection):
    path: LocalPath
    weight: PositiveFloat = 1.0
    well_spelt: bool = True
    core: bool = False


class VocabularyConfig(ConfigSection):
    size: PositiveInt = 60_000
    min_count: PositiveInt = 2
    lexicon: PositiveInt = 400_000


class NgramConfig(ConfigSection):
    order: Annotated[int, Field(ge=2, le=6)] = 4
    max_ngrams: PositiveInt = 1_500_000
    transcript_weight: PositiveFloat = 2.0
    number_sentences: NonNegativeInt = 0


class CorpusConfig(ConfigSection):
    work: LocalPath = Path("runs")
    cache: LocalPath = Path("cache_fa")
    seed: NonNegativeInt = 0
    speech: dict[SplitName, SpeechSource]
    text: list[TextSource] = []
    word_lists: list[WordList] = []
    vocabulary: VocabularyConfig = VocabularyConfig()
    language_model: NgramConfig = NgramConfig()

    @model_validator(mode="after")
    def _validate_splits(self) -> Self:
        if all(speech.role != "train" for speech in self.speech.values()):
            raise ValueError("speech needs a split with `role: train`")
        if reserved := {SYNTHETIC, NOISE} & self.speech.keys():
            raise ValueError(f"the split name `{reserved.pop()}` is reserved")
        return self

    @property
    def source_directory(self) -> Path:
        """The directory for unpacked clips and download records."""
        return self.cache / "sources"
