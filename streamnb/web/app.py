"""Puts the routes, the page and the guard together."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from streamnb.config import Settings
from streamnb.web import classifying, examples, live, messages, rasa, reviewing, service, uploading, watching
from streamnb.web.desks import Desks
from streamnb.web.guard import Guard
from streamnb.web.inbound import with_inbound
from streamnb.web.problems import MEANINGS, Problem, handle_problems

_FOLDER = Path(__file__).parent
_ABOUT = (
    "Each route is for the model that the server was started with. Put `/models/NAME` before it for another."
)
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": meaning} for status, meaning in MEANINGS.items()
}


def create_app(
    settings: Settings, *, is_local: bool = True, stopping: threading.Event | None = None
) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.desks = Desks(settings, stopping or threading.Event())
        yield
        await app.state.desks.close()

    app = FastAPI(
        title="streamnb",
        version=version("streamnb"),
        description=_ABOUT,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        responses=_PROBLEMS,
        # It only tells the docs of the token. The guard checks it.
        dependencies=[Depends(HTTPBearer(auto_error=False))] if settings.token or settings.read_token else [],
    )
    handle_problems(app)
    of_a_model = APIRouter()
    for part in (classifying, rasa, messages, examples, uploading, reviewing, watching, live):
        of_a_model.include_router(part.router)
    app.include_router(of_a_model)
    app.include_router(of_a_model, prefix="/models/{model}", include_in_schema=False)
    app.include_router(service.router)
    app.add_route("/", lambda _: FileResponse(_FOLDER / "page/index.html"), include_in_schema=False)
    app.add_route("/docs", lambda _: FileResponse(_FOLDER / "docs/index.html"), include_in_schema=False)
    app.mount("/page", StaticFiles(directory=_FOLDER / "page"))
    app.mount("/docs/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    app.mount("/docs", StaticFiles(directory=_FOLDER / "docs"))
    return with_inbound(Guard(classifying.Shortcut(app), settings, is_local), app, settings)
