"""The routes that report accurate mode's state and start its download."""

from typing import Any

from fastapi import APIRouter
from starlette.concurrency import run_in_threadpool

from fa_eg2.server.service import ServiceDependency

router = APIRouter()


@router.get("/accurate")
async def get_status(service: ServiceDependency) -> dict[str, Any]:
    return await run_in_threadpool(service.accurate_loader.get_status)


@router.post("/accurate/download", status_code=202)
async def start_download(service: ServiceDependency) -> dict[str, Any]:
    service.accurate_loader.start_loading()
    return await get_status(service)
