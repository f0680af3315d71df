"""File I/O: atomic writes, text decoding, journals and overwrite checks."""
