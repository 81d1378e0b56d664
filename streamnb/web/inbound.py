"""Takes other systems' webhooks. Each has a secret of its own, and so stands outside the guard."""

from collections.abc import Mapping

import msgspec
from fastapi import FastAPI
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from streamnb.channels.inbound import Source, read_sources
from streamnb.config import Settings
from streamnb.errors import StreamnbError
from streamnb.store.admission import admit_message
from streamnb.web.desks import Desks
from streamnb.web.guard import limited
from streamnb.web.problems import RefusedError, refusal_for

_MAX_EVENT = 1024 * 1024


def with_inbound(guarded: ASGIApp, app: FastAPI, settings: Settings) -> ASGIApp:
    if settings.inbound is None:
        return guarded
    sources: Mapping[str, Source] = read_sources(settings.inbound)
    names = {f"/inbound/{name}": name for name in sources}

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or (name := names.get(scope["path"])) is None:
            await guarded(scope, receive, send)
            return
        try:
            request = Request(scope, limited(receive, _MAX_EVENT))
            response = await _take(request, name, sources[name], app.state.desks)
        except (RefusedError, StreamnbError, ClientDisconnect) as error:
            response = refusal_for(error).reply()
        await response(scope, receive, send)

    return route


async def _take(request: Request, name: str, source: Source, desks: Desks) -> Response:
    body = await request.body()
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    token = bearer if scheme.lower() == "bearer" else request.query_params.get("token", "")
    if not source.is_authentic(request.headers, token, body):
        raise RefusedError(
            401,
            "no_token",
            "The signature or token is missing, wrong or old. Check the secret and the clock.",
        )
    try:
        found = source.message_in(msgspec.json.decode(body), name)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise RefusedError(
            422, "bad_field", "The body is not JSON in UTF-8. Send it as that.", "body"
        ) from None
    if found is None:
        return JSONResponse({"outcome": "ignored"})
    desk = await desks.get(source.model or desks.settings.model)
    is_new = await desk.perform(admit_message(desk.keys, *found))
    return JSONResponse({"outcome": "queued" if is_new else "repeated", "id": found[0].id})
