"""The model directory: a reader, its word table, a language model, and their `model.json`."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fa_eg2._io.files import (
    StrPath,
    compute_checksum,
    get_bundled_model_directory,
    write_atomically,
    write_json,
)
from fa_eg2._io.versions import check_format_version
from fa_eg2.encoders.base import EncoderSpec
from fa_eg2.encoders.registry import ENCODERS, resolve_spec
from fa_eg2.errors import ModelError
from fa_eg2.model.schema import UnknownNameError, decode_description, encode_description
from fa_eg2.model.word_table import WordTable
from fa_eg2.text.letters import ALPHABET

FORMAT_VERSION = 5  # every key or file that an earlier version lacks is optional
DESCRIPTION_FILE = "model.json"
CHARACTER_MODEL_FILE, WORD_MODEL_FILE = "letters.onnx", "words.onnx"
FRAMES_FILE = "frames.onnx"  # an imported reader, which replaces the character and word CTC models
LANGUAGE_MODEL_FILE, DOMAIN_FILE = "lm.arpa.xz", "domain.arpa"
SPOKEN_LANGUAGE_MODEL_FILE = "spoken.arpa.xz"
SUBWORDS_FILE = "text_pieces.npz"  # the text encoder's subwords and their embeddings
RESCORING_HEAD_FILE = "text_reader.onnx"
LANGUAGE_HEAD_FILE = "language_head.onnx"
PUNCTUATION_FILE, SPEAKER_HEAD_FILE = "punctuation.onnx", "speaker_head.onnx"
PRUNING_MASK_FILE = "skipped_units.npz"  # the audio encoder's pruned hidden units
ACCURATE_LETTERS_FILE = f"accurate/{CHARACTER_MODEL_FILE}"  # the reader of the second acoustic model
ACCURATE_KEY = "accurate"  # the key of accurate mode's entry in `decoding_configs`
# A head is independent of the reader. An audio head depends on the audio encoder that it was trained on.
_TEXT_HEAD_FILES = (SUBWORDS_FILE, RESCORING_HEAD_FILE, PUNCTUATION_FILE)
HEAD_FILES = (*_TEXT_HEAD_FILES, LANGUAGE_HEAD_FILE, SPEAKER_HEAD_FILE)
# Every file that a trained model can have.
FILES = (
    DESCRIPTION_FILE,
    CHARACTER_MODEL_FILE,
    WORD_MODEL_FILE,
    LANGUAGE_MODEL_FILE,
    SPOKEN_LANGUAGE_MODEL_FILE,
    PRUNING_MASK_FILE,
    ACCURATE_LETTERS_FILE,
    *HEAD_FILES,
)
_UNUSED_FILE = "nearest.onnx"  # version 1 lists it, but nothing reads it


@dataclass(frozen=True)
class ModelDirectory:
    path: Path
    encoder: str  # the `EncoderSpec.name` of the audio encoder that it was trained on
    reader: dict[str, Any]  # the config's section of that name
    left_context_frames: int  # the character CTC model's receptive field
    right_context_frames: int
    word_context_frames: int  # the word CTC model's left context, in non-blank frames
    word_table: str  # a directory, relative to this one
    checksums: dict[str, int]  # CRC-32, by relative path
    alphabet: str = ALPHABET  # the character head's classes, in order; blank follows them
    short_pauses: bool = False  # whether the reader supports pauses that are shortened to 0.5 s
    start_lag: float = 0.0  # seconds from a word's start to its first letter's frame
    end_lag: float = 0.0  # and from its end to its last letter's
    decoder: str = "fused"
    decoder_fast: str | None = None  # for `--fast`, if it differs
    decoder_without_lm: str = "letters"
    decoding_configs: dict[str, dict[str, Any]] = field(default_factory=dict)  # by decoder
    domain_lm_weight: float | None = None  # the weight of a fine-tuned model's second language model
    accurate: dict[str, Any] = field(default_factory=dict)  # the fields that differ for the second model
    delay_frames: int = 0  # of the second model: the frames by which its CTC peaks precede the first model's

    @cached_property
    def table(self) -> WordTable:
        return WordTable.load(self.path / self.word_table)

    @property
    def has_character_head(self) -> bool:
        """False for an imported FA-EG2 reader."""
        return CHARACTER_MODEL_FILE in self.checksums

    def require_character_head(self, operation: str) -> None:
        """Raise `ModelError` for an imported reader. `operation` is the subject of the message."""
        if not self.has_character_head:
            raise ModelError(
                f"{operation} requires a character CTC head, but {self.path} is an imported reader, "
                f"with no {CHARACTER_MODEL_FILE}"
            )

    def get_accurate_branch(self) -> "ModelDirectory":
        """Return the second acoustic model, which has only a character head. Raises `ModelError`."""
        if not self.accurate:
            raise ModelError(
                f"accurate mode requires a second reader, but {self.path} has no {ACCURATE_LETTERS_FILE}; "
                "use the shipped model, fine-tune from it, or add an `accurate` section to the recipe"
            )
        checksums = {CHARACTER_MODEL_FILE: self.checksums[ACCURATE_LETTERS_FILE]}
        path = (self.path / ACCURATE_LETTERS_FILE).parent
        return replace(self, path=path, checksums=checksums, accurate={}, **self.accurate)

    def drop_accurate_branch(self) -> "ModelDirectory":
        """Return a copy without accurate mode, for cache keys that must not depend on the second model."""
        checksums = {name: value for name, value in self.checksums.items() if name != ACCURATE_LETTERS_FILE}
        configs = {key: config for key, config in self.decoding_configs.items() if key != ACCURATE_KEY}
        return replace(self, checksums=checksums, decoding_configs=configs, accurate={})

    def list_compatible_heads(self, encoder: str) -> list[str]:
        """The names of its head files that a model for the audio encoder named `encoder` can use."""
        names = HEAD_FILES if encoder == self.encoder else _TEXT_HEAD_FILES
        return [name for name in names if name in self.checksums]

    def resolve_encoder_spec(self, local_directory: StrPath | None = None) -> EncoderSpec:
        """The spec of the features that its reader needs. `local_directory` is as for `resolve_spec`."""
        return resolve_spec(
            self.encoder, local_directory=local_directory, pruning_mask=self.pruning_mask_path
        )

    @property
    def pruning_mask_path(self) -> Path | None:
        """The path of the encoder's pruning mask, or None if the encoder is unpruned."""
        return self.path / PRUNING_MASK_FILE if PRUNING_MASK_FILE in self.checksums else None

    @classmethod
    def open(cls, path: StrPath | None = None) -> "ModelDirectory":
        """Open and verify a model directory, by default the bundled one."""
        directory = get_bundled_model_directory() if path is None else Path(path).expanduser()
        try:
            fields = json.loads((directory / DESCRIPTION_FILE).read_bytes())
            check_format_version(fields.pop("format_version"), FORMAT_VERSION, directory, ModelError)
            model = cls(directory, **decode_description(fields))
            model.checksums.pop(_UNUSED_FILE, None)
            branches = [model, model.get_accurate_branch()] if model.accurate else [model]
            damaged = [
                name for name, value in model.checksums.items() if compute_checksum(directory / name) != value
            ]
        except OSError as error:
            raise ModelError(
                f"{directory} is not a complete model directory: cannot read {error.filename}"
            ) from None
        except UnknownNameError as error:
            raise ModelError(f"{directory / DESCRIPTION_FILE} is invalid: {error}") from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise ModelError(f"{directory / DESCRIPTION_FILE} is damaged") from None
        if model.alphabet != ALPHABET:
            raise ModelError(f"{directory} uses another alphabet than this version of fa-eg2")
        if damaged:
            raise ModelError(
                f"{directory / damaged[0]} is damaged or has changed since the model was exported"
            )
        for encoder in (branch.encoder for branch in branches):
            if encoder not in ENCODERS:
                supported = " or ".join(ENCODERS)
                raise ModelError(f"{directory} was trained on the encoder {encoder}, not on {supported}")
        return model

    def save(self) -> None:
        fields = {name: value for name, value in asdict(self).items() if name != "path"}
        write_json(
            self.path / DESCRIPTION_FILE, {"format_version": FORMAT_VERSION, **encode_description(fields)}
        )


def store_files(directory: Path, contents: Mapping[str, bytes | Path]) -> dict[str, int]:
    """Write or copy a model's files, and return their checksums."""
    for name, content in contents.items():
        with write_atomically(directory / name) as temporary_path:
            temporary_path.write_bytes(content.read_bytes() if isinstance(content, Path) else content)
    return {name: compute_checksum(directory / name) for name in contents}
