"""The directory format of cached encoder features.

`CACHE/SPLIT/index.json` lists a split's clips and shards, and the spec of the encoder that computed them.
A shard is a float16 `.npy` of stacked frames, and a `.json` that divides it into examples. Its name is a
hash of all its inputs.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fa_eg2._io.files import compute_fingerprint, get_file_signature, write_atomically, write_json
from fa_eg2._io.versions import check_format_version
from fa_eg2.data.manifest import Clip
from fa_eg2.encoders.base import EncoderSpec
from fa_eg2.errors import InputError

FORMAT_VERSION = 3
INDEX_FILE = "index.json"
_SPEC_KEYS = (
    "id",
    "revision",
    "feature_dim",
    "frame_rate",
    "window_seconds",
    "fingerprint",
    "pruning_checksum",
)
_VERSION_2_SHARD_CLIPS = 200


@dataclass(frozen=True)
class CachedExample:
    """The features of one or more concatenated clips. Copy 0 is the clip without augmentation."""

    clips: tuple[int, ...]
    copy: int
    frames: int  # on the decoding clock
    width: int
    file: Path
    offset: int

    @property
    def features(self) -> NDArray[np.float16]:
        """`[frames, width]`, read on each access because a corpus may not fit in memory."""
        values = np.fromfile(self.file, np.float16, self.frames * self.width, offset=self.offset)
        return values.reshape(self.frames, self.width)


@dataclass
class FeatureShard:
    """Each example's clip indexes and stacked features, and the error of each clip that was unreadable."""

    clips: list[list[int]] = field(default_factory=list)
    features: list[NDArray[np.float16]] = field(default_factory=list)
    unreadable: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class CachedSplit:
    clips: list[Clip]
    examples: list[CachedExample]
    unreadable: dict[int, str]


def compute_shard_name(
    spec: EncoderSpec, augmentation: object, copy: int, first_clip: int, clip_keys: Sequence[object]
) -> str:
    """A hash of a shard's inputs. `augmentation` is ignored for copy 0."""
    encoder = spec.fingerprint + ("" if spec.pruning_checksum is None else f"-{spec.pruning_checksum}")
    return compute_fingerprint(encoder, copy and augmentation, copy, first_clip, clip_keys)


def get_clip_key(clip: Clip, file_key: object) -> object:
    """A recorded clip's part of its shard's name. `file_key` is the file's signature, or False."""
    return clip.path.name, clip.start, clip.end, file_key


def has_shard(directory: Path, name: str) -> bool:
    return (directory / f"{name}.json").is_file() and (directory / f"{name}.npy").is_file()


def write_shard(directory: Path, name: str, shard: FeatureShard) -> None:
    with write_atomically(directory / f"{name}.npy") as temporary_path:
        np.save(temporary_path, np.concatenate(shard.features or [np.empty((0, 0), np.float16)]))
    examples = [
        {"clips": clips, "frames": len(rows)} for clips, rows in zip(shard.clips, shard.features, strict=True)
    ]
    write_json(directory / f"{name}.json", {"examples": examples, "unreadable": shard.unreadable})


def write_index(
    directory: Path, spec: EncoderSpec, clips: Sequence[Clip], shards: dict[str, int], sources: Iterable[Path]
) -> None:
    """Complete a split. `shards` maps each shard's name to its copy number; `sources` are its input files."""
    index = {
        "format_version": FORMAT_VERSION,
        "encoder": _encode_spec(spec),
        "sources": {str(path.resolve()): get_file_signature(path) for path in sources if path.is_file()},
        "shards": shards,
        "clips": [{**asdict(clip), "path": str(clip.path)} for clip in clips],
    }
    write_json(directory / INDEX_FILE, index)


def read_split(directory: Path, spec: EncoderSpec) -> CachedSplit:
    """Open a split for a model that needs the features of `spec`.

    Raises:
        InputError: The split is incomplete, another encoder or pruning mask computed it, or a source changed.
    """
    try:
        index = json.loads((directory / INDEX_FILE).read_bytes())
        check_format_version(index["format_version"], FORMAT_VERSION, directory)
        split = CachedSplit([Clip(**{**clip, "path": Path(clip["path"])}) for clip in index["clips"]], [], {})
        if mismatch := _describe_mismatch(index, split.clips, spec):
            raise InputError(
                f"{directory} does not hold this model's features: {mismatch}. Run `fa-eg2 cache` with the "
                "model's recipe, which reuses every shard that matches"
            )
        for source, signature in index.get("sources", {}).items():
            if Path(source).is_file() and get_file_signature(Path(source)) != tuple(signature):
                raise InputError(f"{source} has changed since it was cached; run `fa-eg2 cache` again")
        for name, copy in index["shards"].items():
            shard = json.loads((directory / f"{name}.json").read_bytes())
            file = directory / f"{name}.npy"
            rows = np.load(file, mmap_mode="r")
            offset, width = rows.offset, rows.shape[1]
            for entry in shard["examples"]:
                split.examples.append(
                    CachedExample(tuple(entry["clips"]), copy, entry["frames"], width, file, offset)
                )
                offset += entry["frames"] * width * rows.itemsize
            split.unreadable.update({int(key): cause for key, cause in shard["unreadable"].items()})
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, EOFError) as error:
        raise InputError(
            f"{directory} is not a complete feature cache ({error}); run `fa-eg2 cache`"
        ) from None
    return split


def _encode_spec(spec: EncoderSpec) -> dict[str, Any]:
    return {key: getattr(spec, key) for key in _SPEC_KEYS}


def _describe_mismatch(index: dict[str, Any], clips: Sequence[Clip], spec: EncoderSpec) -> str | None:
    """The first difference between the encoder that computed a split and `spec`, or None."""
    stored = index["encoder"]
    # Before version 3 only the fingerprint is stored. Version 1 predates pruning. A version 2 split without
    # sources is synthetic, and is read only beside recorded splits, whose mask is verified.
    must_verify_mask = index["format_version"] == 2 and bool(index.get("sources") and clips)
    if index["format_version"] < 3:
        checksum = spec.pruning_checksum if must_verify_mask else None
        stored = _encode_spec(spec) | {"fingerprint": stored, "pruning_checksum": checksum}
    for key, expected in _encode_spec(spec).items():
        if stored[key] != expected:
            return f"its encoder's {key} is {stored[key]}, but the model needs {expected}"
    if must_verify_mask and _compute_first_shard_name(index, clips, spec) not in index["shards"]:
        return "its pruning mask is different, or cannot be determined from its version 2 index"
    return None


def _compute_first_shard_name(index: dict[str, Any], clips: Sequence[Clip], spec: EncoderSpec) -> str:
    """A version 2 index omits the pruning mask, but the mask is part of the hash that names each shard."""
    keys = [
        get_clip_key(clip, index["sources"].get(str(clip.path.resolve()), False))
        for clip in clips[:_VERSION_2_SHARD_CLIPS]
    ]
    return compute_shard_name(spec, None, 0, 0, keys)
