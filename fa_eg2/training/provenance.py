"""Hashes of a run's recipe and data. Unlike cache keys, they do not depend on paths or modification times."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from fa_eg2._runtime.progress import track_progress
from fa_eg2.data.corpora.sources import resolve_text_files
from fa_eg2.data.corpora.splits import Splits
from fa_eg2.training.config import RecipeConfig
from fa_eg2.training.data.augment.sounds import SoundBank


def compute_recipe_hash(config: RecipeConfig) -> str:
    """Return the SHA-256 of the recipe's values, which ignores its comments and layout."""
    return hashlib.sha256(json.dumps(config.source_values, default=str).encode()).hexdigest()


def compute_data_hashes(config: RecipeConfig, splits: Splits, sounds: SoundBank) -> dict[str, str]:
    """Return a SHA-256 for each speech split, text, word list and kind of sound, by its recipe key."""
    files = {
        f"speech.{name}": [*filter(Path.is_file, [split.manifest, *(clip.path for clip in split.clips)])]
        for name, split in splits.by_name.items()
    }
    for key, texts in (("text", config.text), ("punctuation.text", config.punctuation.text)):
        for index, text in enumerate(texts):
            files[f"{key}.{index}"] = resolve_text_files(text.path, config.source_directory, text.shards)
    files |= {f"word_lists.{index}": [source.path] for index, source in enumerate(config.word_lists)}
    files |= {f"sounds.{kind}": list(paths) for kind, paths in sounds.files.items() if paths}
    return {key: compute_files_hash(paths) for key, paths in files.items()}


def compute_files_hash(paths: Iterable[Path]) -> str:
    """Return the SHA-256 of the distinct files' SHA-256 digests, in order."""
    digest = hashlib.sha256()
    for path in track_progress(dict.fromkeys(paths), "Hashing the data"):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
