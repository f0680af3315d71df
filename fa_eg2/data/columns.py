"""Recognition of a table's columns by their names, and parsing of the times in them."""

import re
from functools import lru_cache

from fa_eg2.errors import InputError
from fa_eg2.text.letters import ZWNJ, normalize_letters

Row = dict[str, str]
TimeRange = tuple[float, float | None]

# Each column's names, the preferred one first. Letter case and what separates their words do not matter.
_ALIASES = {
    "path": "path audio_filepath audio_path audio_file audio file file_name file_path wav wav_filename "
    "wav_path فایل نام_فایل فایل_صوتی مسیر مسیر_فایل آدرس_فایل صوت صدا",
    "id": "id utt_id utterance_id sample_id clip_id audio_id utt key clip شناسه",
    "sentence": "sentence جمله",
    "reference": "reference ref ground_truth مرجع متن_مرجع",
    "text": "text transcript raw_transcription transcription متن رونوشت رونویسی",
    "prediction": "pred_text prediction predicted_text predicted pred hypothesis hyp پیش_بینی خروجی",
    "speaker": "speaker client_id speaker_id گوینده نام_گوینده",
    "language": "language locale زبان",
    **{name: name for name in ("segments", "words", "confidence", "error")},
}
COLUMNS = {column: names.split() for column, names in _ALIASES.items()}

# A time column's name has one of these words, and otherwise only fillers and a unit: `Start time (ms)`.
_TIME_ROLES = {
    **dict.fromkeys(
        "start begin onset from tmin xmin starttime begintime شروع آغاز ابتدا از".split(), "start"
    ),
    **dict.fromkeys("end stop finish to until tmax xmax endtime پایان انتها خاتمه تا".split(), "end"),
    **dict.fromkeys("duration dur مدت".split(), "duration"),
    **dict.fromkeys("length len طول".split(), "length"),
    "offset": "offset",
}
_UNITS = {
    **dict.fromkeys("ms msec millis milliseconds میلی".split(), "ms"),
    **dict.fromkeys("min minutes دقیقه".split(), "min"),
}
_TIME_WORDS = set("time times timestamp timestamps timecode span range interval زمان بازه".split())
_FILLERS = _TIME_WORDS | set(
    "t at in segment seg clip audio utt hh mm ss s sec secs seconds ثانیه به".split()
)
_SECONDS_PER_UNIT = {"": 1, "s": 1, "ms": 0.001, "min": 60}
_TIME = re.compile(r"(?:(?:(\d{1,9}):)?(\d{1,9}):)?(\d{1,9}(?:\.\d*)?(?:e[-+]?\d\d?)?|\.\d+) ?(ms|min|s|)\4?")
_TIME_LIKE = re.compile(r"(?!\d{10}|\d{4}[-/]\d+[-/])[\[(]?\d[-–>\d\s.,:/٫ms]*[\])]?")  # and not a date


@lru_cache(maxsize=256)
def find_columns(header: tuple[str, ...]) -> dict[str, tuple[int, str]]:
    """Return the index of each known column in `header`, with the unit of a time column.

    A column that may hold an excerpt's times but cannot be parsed, such as `start_frame`, gets the key
    `?start_frame`.
    """
    keys = ["".join(_split_column_name(name)) for name in header]
    columns = {
        column: (keys.index(key), "")
        for column, names in COLUMNS.items()
        for name in reversed(names)
        if (key := name.replace("_", "")) in keys
    }
    length_columns: dict[str, tuple[int, str]] = {}
    for index, name in enumerate(header):
        words = set(_split_column_name(name))
        roles = [_TIME_ROLES[word] for word in words & _TIME_ROLES.keys()]
        other_words = words - _TIME_ROLES.keys() - _UNITS.keys() - _FILLERS
        if len(roles) == 1 and not other_words:
            unit = "" if "ss" in words else min((_UNITS[word] for word in words & _UNITS.keys()), default="")
            columns.setdefault(roles[0], (index, unit))
        elif roles or (words & _TIME_WORDS and not other_words):
            # A length in other units, such as `text_length`, matters only beside a start.
            is_length = roles in (["duration"], ["length"])
            (length_columns if is_length else columns)[f"?{name}"] = (index, "")
    needs_length = columns.keys() & {"start", "offset"} and not columns.keys() & {"end", "duration", "length"}
    return columns | length_columns if needs_length else columns


def get_reference_text(row: Row) -> str | None:
    """Return the row's reference transcript, or None if it has no such column."""
    return row.get("sentence", row.get("reference", row.get("text")))


def parse_time_range(row: Row, location: str) -> TimeRange | None:
    """Return a row's start and end in seconds, or None if it covers a whole recording.

    A duration without a start only describes the recording, as in NeMo's manifests.
    """
    if not any(map(row.get, ("start", "offset", "end"))) and not ("start" in row and row.get("duration")):
        return None
    start, offset, end = (parse_seconds(row.get(name), location) for name in ("start", "offset", "end"))
    has_both = start is not None and end is not None
    length = None if has_both else parse_seconds(row.get("duration", row.get("length")), location)
    if start is None:
        start = offset
    elif offset and end is None and length is None:  # the opposite of an onset
        end = offset
    elif offset:
        raise InputError(f"{location}: both a start and an offset; keep one of those columns")
    if start is None:
        start = max(end - length, 0) if end and length else 0.0
    return start, start + length if end is None and length is not None else end


def check_unparsed_times(row: Row, location: str) -> None:
    """Raise `InputError` if an unrecognised column may define the row's time range."""
    for column, cell in row.items():
        if column[0] == "?" and _TIME_LIKE.fullmatch(cell) and not (row.get("start") and row.get("end")):
            raise InputError(
                f"{location}: cannot read the times in `{column[1:]}`; give `start` and `end` in seconds, "
                "or rename the column if the clips are whole recordings"
            )


def parse_seconds(cell: str | None, location: str) -> float | None:
    """Parse `83.5`, `83,5`, `۸۳/۵`, `1:23.5` or `83500ms`. An empty cell gives None."""
    if not cell:
        return None
    digits = re.sub(r",(?=(?:\d{3},?)+ms)", "", cell.lower())  # in milliseconds, a comma marks thousands
    if not (time := _TIME.fullmatch(re.sub("[,،٫/]", ".", digits))):
        raise InputError(f"{location}: {cell!r} is not a time in seconds")
    if time[2]:
        return int(time[1] or 0) * 3600 + int(time[2]) * 60 + float(time[3])
    return round(float(time[3]) * _SECONDS_PER_UNIT[time[4]], 9)


def _split_column_name(name: str) -> list[str]:
    name = re.sub("(?<=[a-z])(?=[A-Z])", " ", normalize_letters(name[:100]).replace(ZWNJ, " "))
    return re.findall(r"[^\W_]+", name.lower())
