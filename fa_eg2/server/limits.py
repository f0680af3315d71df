"""The server's resource limits. This module imports no inference runtime."""

from dataclasses import dataclass

GIGABYTE = 10**9


@dataclass(frozen=True)
class ServerLimits:
    upload_bytes: int = 32 * GIGABYTE  # of one request; three hours of a phone's 1080p video are about 23 GB
    audio_seconds: float = 12 * 3600  # of one recording or live stream
    uploads: int = 64  # requests that are arriving, waiting or running
    live_streams: int = 16
    batch_files: int = 200
    text_bytes: int = 2**20  # of a request's fields together, and of one live message
    export_bytes: int = 2**24  # of a transcript sent to /export
    search_bytes: int = 2**27  # of the indexes sent to /search: about 100 hours of speech
    copy_text_bytes: int = 2**26  # of a transcript's copy; three hours are about 3 MB
    copy_audio_bytes: int = 5 * GIGABYTE  # of its audio; a 12-hour microphone recording is 4.2 GB
    script_bytes: int = 10**8  # of a file sent to /align as its text
    head_seconds: float = 20  # timeout for the headers of a connection's next request
    idle_seconds: float = 120  # timeout between chunks of an upload or live stream
