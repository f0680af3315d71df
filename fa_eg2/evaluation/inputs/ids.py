"""Matching clip ids whose paths were written by other programs or on other machines."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence

from fa_eg2.data.tables import SUFFIX
from fa_eg2.errors import InputError
from fa_eg2.formats.writers import escape_control_characters

_INVISIBLE = " \ufeff\u200e\u200f\u202a\u202b\u202c\u2066\u2067\u2068\u2069"  # what editors put around an id
_MAX_LISTED_IDS = 20
_LAST_SUFFIX = re.compile(f"{SUFFIX}{{1,2}}(?=#[^/]*$|$)")
_TIME = re.compile(r"(?<=[#-])\d+\.\d+(?=-[\d.]*$|$)")

_Remainder = tuple[str, str]  # (path components not yet compared, full id)


def clean_id(raw_id: str) -> str:
    return raw_id.strip(_INVISIBLE).replace("\\", "/")


def format_ids(ids: Sequence[str]) -> str:
    """Format the first few `ids` for a terminal."""
    suffix = f" and {len(ids) - _MAX_LISTED_IDS} more" * (len(ids) > _MAX_LISTED_IDS)
    return ", ".join(escape_control_characters(name[:200]) for name in ids[:_MAX_LISTED_IDS]) + suffix


def match_ids(ids: Sequence[str], given_ids: Sequence[str], source: str) -> dict[str, str]:
    """Map each of `given_ids` to its match in `ids`: by equality, file name, or normalised form."""
    known = set(ids)
    targets = {name: name for name in given_ids if name in known}
    for normalise in (str, _normalise_id):
        unmatched = [name for name in dict.fromkeys(given_ids) if name not in targets]
        if unmatched and len(matched_ids := set(targets.values())) < len(known):
            targets |= _IdMatcher(ids, unmatched, normalise, matched_ids, source).targets
    return targets


class _IdMatcher:
    """Compares the last path components, and earlier ones only where several ids share a suffix."""

    def __init__(
        self,
        ids: Sequence[str],
        given_ids: list[str],
        normalise: Callable[[str], str],
        matched_ids: set[str],
        source: str,
    ) -> None:
        self.targets: dict[str, str] = {}
        self._matched_ids, self._source = matched_ids, source
        reference_groups = _group_by_last_component([(normalise(name), name) for name in dict.fromkeys(ids)])
        self._directories = {
            _get_last_component(remainder) for group in reference_groups.values() for remainder, _ in group
        } - {"", "."}
        self._compare(reference_groups, [(normalise(name), name) for name in given_ids], is_file_name=True)

    def _compare(
        self,
        reference_groups: dict[str, list[_Remainder]],
        given_ids: list[_Remainder],
        *,
        is_file_name: bool = False,
    ) -> None:
        for part, group in _group_by_last_component(given_ids).items():
            candidates = reference_groups.get(part, [])
            if len(candidates) == 1 == len(group):
                self._assign(candidates[0], group, is_file_name)
            elif candidates:
                self._compare(
                    _group_by_last_component([item for item in candidates if item[0]]),
                    [item for item in group if item[0]],
                )
                group = [item for item in group if item[1] not in self.targets]
                shortest = [candidate for candidate in candidates if not candidate[0]] or candidates
                if len(shortest) == 1:
                    self._assign(shortest[0], group, is_file_name)
                elif ambiguous := [name for remainder, name in group if not remainder or not shortest[0][0]]:
                    raise InputError(
                        f"{self._source}: {format_ids(ambiguous[:1])} could be any of "
                        f"{format_ids([name for _, name in shortest])}; write its path as the test set does"
                    )

    def _assign(self, candidate: _Remainder, group: list[_Remainder], is_file_name: bool) -> None:
        if candidate[1] not in self._matched_ids:
            for remainder, name in group:
                if not (
                    is_file_name
                    and candidate[0]
                    and self._is_sibling(_get_last_component(remainder), _get_last_component(candidate[0]))
                ):
                    self.targets[name] = candidate[1]
                    self._matched_ids.add(candidate[1])

    def _is_sibling(self, directory: str, reference_directory: str) -> bool:
        """`speaker2/1.wav` does not match `speaker1/1.wav` if the test set has both directories."""
        return (
            directory != reference_directory
            and directory in self._directories
            and reference_directory in self._directories
        )


def _get_last_component(remainder: str) -> str:
    return remainder.rpartition("/")[2]


def _group_by_last_component(remainders: list[_Remainder]) -> dict[str, list[_Remainder]]:
    groups = defaultdict(list)
    for remainder, name in remainders:
        directory, _, last = remainder.rpartition("/")
        groups[last].append((directory, name))
    return groups


def _normalise_id(name: str) -> str:
    """Remove the suffix and letter case, and round an excerpt's times to milliseconds."""
    name = _LAST_SUFFIX.sub("", unicodedata.normalize("NFC", name)).casefold()
    return _TIME.sub(lambda time: f"{round(float(time[0]), 3):.10g}", name) if "#" in name else name
