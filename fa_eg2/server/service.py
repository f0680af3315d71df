"""State shared by all requests: the recognizer, default options, limits and scheduler."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from fastapi import Depends
from starlette.requests import HTTPConnection

from fa_eg2.decoding.biasing.hotwords import Hotwords
from fa_eg2.pipeline.options import TranscriptionOptions
from fa_eg2.recognizer import Recognizer
from fa_eg2.search.recording_index import IndexBuilder
from fa_eg2.server.accurate_loader import AccurateLoader
from fa_eg2.server.copies import CopyStore
from fa_eg2.server.errors import ApiError, translate_input_errors
from fa_eg2.server.fields import TranscriptionFields
from fa_eg2.server.limits import ServerLimits
from fa_eg2.server.scheduler import LiveBatcher, PriorityScheduler


@dataclass
class TranscriptionService:
    """The server's state.

    Attributes:
        workers: The maximum number of concurrent upload steps, and of concurrent live steps.
        defaults: Default options. A request extends the hotwords, and may override any other option.
        load: The numbers of active `uploads` and `live_streams`.
        stopping: Set when shutdown starts. Live streams then end immediately.
        grace_expired: Set when the shutdown grace period ends. Uploads then end at their next step.
    """

    recognizer: Recognizer
    workers: int
    limits: ServerLimits = field(default_factory=ServerLimits)
    defaults: TranscriptionOptions = field(default_factory=TranscriptionOptions)
    copy_store: CopyStore | None = None

    def __post_init__(self) -> None:
        self.load: Counter[str] = Counter(uploads=0, live_streams=0)
        self.scheduler, self.live_batcher = PriorityScheduler(self.workers), LiveBatcher(self.workers)
        # An accurate step takes seconds and uses every core, so these steps have one slot of their own.
        # That also keeps two clients' audio out of one encoder window.
        self.accurate_scheduler, self.accurate_loader = PriorityScheduler(1), AccurateLoader(self.recognizer)
        if self.defaults.accurate is None:
            self.defaults = replace(self.defaults, accurate=self.recognizer.accurate)
        self.stopping, self.grace_expired = asyncio.Event(), asyncio.Event()
        self.recognizer.create_stream(self.defaults)  # validate the defaults at startup

    def build_options(self, fields: TranscriptionFields) -> TranscriptionOptions:
        """Build a request's options. A long hotword list is slow to compile, so call this in a thread.

        Raises:
            ApiError: The hotwords are invalid.
            InputError: Another option is invalid.
        """
        with translate_input_errors("invalid_value", "hotword_weight"):
            hotwords = self.defaults.hotwords.with_weight(fields.hotword_weight)
        if lines := [
            line for entry in fields.get_hotword_entries() for line in entry.splitlines() if line.strip()
        ]:
            with translate_input_errors("invalid_hotwords"):
                hotwords = Hotwords(lines, hotwords)
                self.recognizer.decoder.create_stream(hotwords)  # raises if this decoder cannot use them
        values: Any = fields.merge_options(self.defaults) | {"hotwords": hotwords}
        return TranscriptionOptions.from_kwargs(values)

    def create_index_builder(self) -> IndexBuilder:
        """Raises `ApiError` if the model cannot build a search index."""
        if not self.recognizer.acoustic_model.directory.has_character_head:
            raise ApiError(501, "not_in_model", "search requires a model with a character CTC head")
        return IndexBuilder()

    @contextmanager
    def admit_request(self, limit_name: Literal["uploads", "live_streams"]) -> Iterator[None]:
        """Count a request in `load` until the block exits. Raises a 429 `ApiError` at the limit."""
        if self.load[limit_name] >= (limit := getattr(self.limits, limit_name)):
            limit_text = f"{limit} {limit_name.replace('_', ' ')}"
            raise ApiError(429, "busy", f"the server is at its limit of {limit_text}; try again shortly")
        self.load[limit_name] += 1
        try:
            yield
        finally:
            self.load[limit_name] -= 1

    def check_duration(self, seconds: float) -> None:
        """Raise `ApiError` if `seconds` exceeds `limits.audio_seconds`."""
        if seconds > self.limits.audio_seconds:
            limit = f"{self.limits.audio_seconds / 3600:g} hours"
            raise ApiError(413, "too_long", f"the audio is over the limit of {limit}; split it", "file")


async def _get_service(connection: HTTPConnection) -> TranscriptionService:
    return connection.app.state.service


ServiceDependency = Annotated[TranscriptionService, Depends(_get_service)]
