"""An upload request: its spooled form, and the scheduling of its steps."""

import asyncio
from collections.abc import AsyncIterator, Callable, Generator
from contextlib import ExitStack
from functools import partial
from typing import Annotated, TypeVar

from fastapi import Depends
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.requests import ClientDisconnect, Request

from fa_eg2.audio.source import AudioSource
from fa_eg2.pipeline.session import TranscriptionSession
from fa_eg2.results import Segment, Transcript
from fa_eg2.search.recording_index import IndexBuilder
from fa_eg2.server import bodies
from fa_eg2.server.errors import ApiError, create_shutdown_error, to_api_error
from fa_eg2.server.fields import SelectionFields, UploadFields
from fa_eg2.server.recordings import SteppedSession, measure_duration
from fa_eg2.server.scheduler import STEP_SECONDS, PriorityScheduler
from fa_eg2.server.service import ServiceDependency, TranscriptionService

_T = TypeVar("_T")
_MAX_NAME_LENGTH = 255
_LOAD_POLL_SECONDS = 0.1

SessionFactory = Callable[[AudioSource], TranscriptionSession]


class Upload:
    """One request's form. Everything in `resources` is closed after the response has been sent."""

    def __init__(
        self, request: Request, service: TranscriptionService, form: FormData, resources: ExitStack
    ) -> None:
        self._request, self._service, self.form, self.resources = request, service, form, resources
        self._open_sessions: set[SteppedSession] = set()
        self._scheduled_seconds = 0.0  # the scheduler rank, so that short requests overtake long ones
        self._run_scheduler = service.scheduler  # for the steps of its runs
        resources.callback(self._close_sessions)

    def get_files(self, exclude: str = "") -> list[UploadFile]:
        """Return all files except the field `exclude`. A text field is never treated as a path or URL."""
        parts = [
            value
            for name, value in self.form.multi_items()
            if name.removesuffix("[]") in ("file", "files") or isinstance(value, UploadFile)
            if not exclude or name != exclude
        ]
        files = [part for part in parts if isinstance(part, UploadFile)]
        if not files or len(files) < len(parts):
            raise ApiError(400, "missing_file", bodies.MISSING_FILE_MESSAGE, "file")
        return files

    def get_file(self, exclude: str = "") -> UploadFile:
        """Return the single uploaded recording. Raises `ApiError` if there are more."""
        file, *others = self.get_files(exclude)
        if others:
            raise ApiError(400, "invalid_value", "send one file, or several to /transcribe/batch", "file")
        return file

    async def create_session_factory(
        self, fields: UploadFields, index_builder: IndexBuilder | None = None
    ) -> SessionFactory:
        """Return a function that starts a transcription session with the request's options."""
        options = await run_in_threadpool(self._service.build_options, fields)
        if options.accurate:
            await self._wait_for_accurate_model()
            self._run_scheduler = self._service.accurate_scheduler
        return partial(
            self._service.recognizer.create_session,
            options=options,
            dialogue=fields.channel == "each",
            index_builder=index_builder,
        )

    async def open_session(
        self, file: UploadFile, fields: SelectionFields, create_session: SessionFactory
    ) -> SteppedSession:
        """Start a session. An unreadable or overlong file is rejected before the response starts."""
        source = open_audio_source(file, fields)
        total_seconds = await self.run_generator(measure_duration(source))
        stepped = SteppedSession(await run_in_threadpool(create_session, source), total_seconds)
        self._open_sessions.add(stepped)
        return stepped

    async def run_steps(self, stepped: SteppedSession) -> AsyncIterator[list[Segment]]:
        """Yield each step's new segments, then raise `ApiError` if the session ended early."""
        session = stepped.session
        try:
            while not session.done:
                await self._service.live_batcher.throttle_upload()
                if (
                    self._service.grace_expired.is_set()
                    or session.duration > self._service.limits.audio_seconds
                ):
                    session.stop()
                yield await self._schedule_step(
                    lambda: stepped.run_step(self._is_contended()), self._run_scheduler
                )
        finally:  # release each file's state as a batch proceeds
            self._open_sessions.discard(stepped)
            session.close()
        self._service.check_duration(session.duration)
        if session.stopped:
            raise create_shutdown_error()
        if session.error:
            raise to_api_error(session.error)

    async def finish_session(self, stepped: SteppedSession) -> Transcript:
        """Return the transcript. If the session ends early, the `ApiError` holds the partial one."""
        try:
            async for _ in self.run_steps(stepped):
                pass
        except ApiError as error:
            if stepped.session.duration:
                error.details["transcript"] = await run_in_threadpool(
                    lambda: stepped.build_transcript().to_dict()
                )
            raise
        return stepped.build_transcript()

    async def run_generator(self, generator: Generator[float, None, None]) -> float:
        """Run `generator`, which yields the seconds processed after each step, and return its last value."""
        self.resources.callback(generator.close)
        seconds = 0.0
        while (processed_seconds := await self._schedule_step(lambda: next(generator, None))) is not None:
            self._service.check_duration(seconds := processed_seconds)
            if self._service.grace_expired.is_set():
                raise create_shutdown_error()
        return seconds

    async def _wait_for_accurate_model(self) -> None:
        """The request holds no slot and no thread meanwhile, and the load continues if its client leaves."""
        loader = self._service.accurate_loader
        loader.start_loading()
        while loader.is_loading:
            if self._service.stopping.is_set():
                raise create_shutdown_error()
            if await self._request.is_disconnected():
                raise ClientDisconnect
            await asyncio.sleep(_LOAD_POLL_SECONDS)
        loader.check_loaded()

    async def _schedule_step(
        self, function: Callable[[], _T], scheduler: PriorityScheduler | None = None
    ) -> _T:
        async with (scheduler or self._service.scheduler).acquire_slot(self._scheduled_seconds):
            if await self._request.is_disconnected():
                raise ClientDisconnect
            self._scheduled_seconds += STEP_SECONDS
            return await run_in_threadpool(function)

    def _is_contended(self) -> bool:
        return len(self._open_sessions) > 1 or self._service.load.total() > 1

    def _close_sessions(self) -> None:
        while self._open_sessions:
            self._open_sessions.pop().session.close()


def get_display_name(file: UploadFile) -> str:
    """Return the client's file name. It is only displayed, never opened."""
    return (file.filename or "the upload")[:_MAX_NAME_LENGTH]


def open_audio_source(file: UploadFile, fields: SelectionFields) -> AudioSource:
    return AudioSource(file.file, selection=fields.to_selection(), name=get_display_name(file))


async def _receive_upload(request: Request, service: ServiceDependency) -> AsyncIterator[Upload]:
    """Yield the upload. FastAPI resumes this after the response is sent or the client disconnects."""
    with service.admit_request("uploads"):
        async with bodies.parse_form(request, service.limits) as form:
            with ExitStack() as resources:
                yield Upload(request, service, form, resources)


UploadDependency = Annotated[Upload, Depends(_receive_upload)]
