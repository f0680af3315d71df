"""The version check that every stored format shares."""

from fa_eg2.errors import FaEg2Error, InputError


def check_format_version(
    version: int, max_version: int, source: object, error_type: type[FaEg2Error] = InputError
) -> None:
    """Refuse data that a newer release stored.

    Args:
        version: The format version that the data declares.
        max_version: The newest format version that this release reads.
        source: The path or description of the data, for the error message.
        error_type: The exception to raise.

    Raises:
        TypeError: `version` is not a number. Callers report that as they do other malformed fields.
    """
    if version > max_version:
        raise error_type(
            f"{source} was written by a newer fa-eg2, in format version {version}; "
            f"this release reads up to version {max_version}, so upgrade it"
        )
