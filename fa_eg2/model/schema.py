"""The names that model directories store, and the Python name of each.

Released files contain the stored names, so these never change. A Python name is renamed by editing its value
here. A name that is not listed is an error, both on reading and on writing.
"""

from collections.abc import Mapping
from typing import Any


class UnknownNameError(ValueError):
    """A name is not in the schema."""


class NameMap:
    """A bijection between stored names and Python names. `kind` describes them in error messages."""

    def __init__(self, kind: str, unchanged: str, renamed: Mapping[str, str]) -> None:
        self._kind = kind
        self.python_names = {name: name for name in unchanged.split()} | dict(renamed)  # by stored name
        self._stored_names = {python: stored for stored, python in self.python_names.items()}

    def get_stored_name(self, python_name: str) -> str:
        return self._look_up(self._stored_names, python_name)

    def decode_keys(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        return {self._look_up(self.python_names, name): value for name, value in stored.items()}

    def encode_keys(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {self.get_stored_name(name): value for name, value in fields.items()}

    def _look_up(self, names: Mapping[str, str], name: str) -> str:
        if name not in names:
            raise UnknownNameError(f"unknown {self._kind} {name!r}")
        return names[name]


# The keys of `model.json`, and the fields of `ModelDirectory`.
DESCRIPTION_KEYS = NameMap(
    "key",
    "encoder reader word_table checksums alphabet short_pauses start_lag end_lag"
    " decoder decoder_fast decoder_without_lm accurate delay_frames",
    {
        "letters_past": "left_context_frames",
        "letters_ahead": "right_context_frames",
        "words_past": "word_context_frames",
        "weights": "decoding_configs",
        "domain_share": "domain_lm_weight",
    },
)
# The keys of each entry of `weights`, and the fields of `DecodingConfig`.
DECODING_KEYS = NameMap(
    "decoder setting",
    "alpha beta blank word_blank unknown unknown_letter beam beam_margin auxiliary_weight confidence",
    {
        "fusion": "word_head_weight",
        "sure_blank": "blank_skip_threshold",
        "least_letter": "min_token_probability",
        "sum_rivals": "sum_recombined_paths",
        "text": "rescoring_weight",
        "text_margin": "rescoring_margin",
    },
)
# The keys of each `confidence`, and the features in `decoding/rescoring/confidence.py`.
CONFIDENCE_FEATURES = NameMap(
    "confidence feature",
    "intercept posterior posterior_odds neighbours acoustic phrase_acoustic word_head language_model letters"
    " primary_confidence auxiliary_confidence agreement",
    {"frame_doubt": "frame_uncertainty", "read": "was_rescored", "fit": "rescoring_score"},
)
# The components of the dotted initializer names in `letters.onnx` and `words.onnx`, and the attributes of the
# torch modules in `training/acoustic/model.py`.
PARAMETER_COMPONENTS = NameMap(
    "parameter name component",
    "layers blocks norms norm convolution gated depthwise attention qkv out feed_forward feedback head blank"
    " log_scale weight bias",
    {"inlet": "input_projection"},
)

# The input names of the stored ONNX graphs.
FEATURES_INPUT = "tokens"  # letters.onnx, frames.onnx and language_head.onnx
NONBLANK_FRAMES_INPUT, WORD_ENDS_INPUT = "marks", "ends"  # words.onnx
POSITIONS_INPUT = "places"  # frames.onnx
HIDDEN_STATES_INPUT = "frames"  # speaker_head.onnx


def decode_description(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the content of `model.json`, without `format_version`, to `ModelDirectory` fields."""
    fields = DESCRIPTION_KEYS.decode_keys(stored)
    configs = {key: DECODING_KEYS.decode_keys(config) for key, config in stored.get("weights", {}).items()}
    for config in configs.values():
        config["confidence"] = CONFIDENCE_FEATURES.decode_keys(config.get("confidence", {}))
    accurate = DESCRIPTION_KEYS.decode_keys(stored.get("accurate", {}))
    return fields | {"decoding_configs": configs, "accurate": accurate}


def encode_description(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `decode_description`."""
    configs = {key: DECODING_KEYS.encode_keys(config) for key, config in fields["decoding_configs"].items()}
    for config in configs.values():
        config["confidence"] = CONFIDENCE_FEATURES.encode_keys(config.get("confidence", {}))
    stored = DESCRIPTION_KEYS.encode_keys(fields) | {"weights": configs}
    accurate = DESCRIPTION_KEYS.encode_keys(stored.pop("accurate", {}))
    return stored | ({"accurate": accurate} if accurate else {})


def get_initializer_name(parameter_name: str) -> str:
    """The stored name of a torch parameter, such as `blocks.0.convolution.out.weight`."""
    parts = parameter_name.split(".")
    return ".".join(part if part.isdigit() else PARAMETER_COMPONENTS.get_stored_name(part) for part in parts)
