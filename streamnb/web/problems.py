"""Turns whatever went wrong into one shape of reply."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from streamnb import errors


class Problem(BaseModel, use_attribute_docstrings=True):
    """The reply to a request that failed."""

    code: str
    detail: str
    """The cause and the cure."""
    field: str | None = None
    """The field or parameter at fault."""
    id: str | None = None
    entry: str | None = None
    """What stays queued, after a 504."""


class RefusedError(Exception):
    def __init__(self, status: int, code: str, detail: str, field: str | None = None, **queued: str) -> None:
        self.status = status
        self.problem = Problem(
            code=code, detail=detail.encode(errors="replace").decode(), field=field, **queued
        )

    def reply(self) -> Response:
        headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}.get(self.status)
        return Response(
            self.problem.model_dump_json(exclude_none=True), self.status, headers, "application/json"
        )


MEANINGS = {
    400: "The body cannot be read",
    401: "A token is needed",
    403: "The token cannot teach, or the `Host` or `Origin` is foreign",
    404: "There is no such model or id",
    413: "The body or a field is too large",
    422: "A field is not valid",
    503: "Redis cannot be reached, the model cannot be used, or the server is stopping",
    504: "No worker answered in time. The entry stays queued",
}

_KINDS = (
    (errors.NoAnswerError, 504, "no_answer"),
    (errors.UnknownModelError, 404, "unknown_model"),
    (errors.UnreadableFileError, 422, "unreadable_file"),
    (errors.StoreError, 503, "store_unavailable"),
    (errors.StreamnbError, 503, "unusable_model"),
)
_STATUSES = {"too_large": 413, "unknown_id": 404, "forgotten": 404}
_FIELDS = {"unknown_label": "label", "no_tokens": "text", "unknown_id": "id"}


def cut_short() -> RefusedError:
    return RefusedError(503, "stopping", "The server is stopping. Send this again once it is back.")


def handle_problems(app: FastAPI) -> None:
    async def reply(request: Request, error: Exception) -> Response:
        response = refusal_for(error).reply()
        response.headers.update(getattr(error, "headers", None) or {})
        if response.status_code == 405 and (methods := _methods_for(request)):
            response.headers["Allow"] = ", ".join(methods).upper()
        return response

    for kind in (RefusedError, errors.StreamnbError, RequestValidationError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, reply)


def _methods_for(request: Request) -> list[str]:
    """Starlette names only those of the first route on a path."""
    path = getattr(request.scope.get("route"), "path_format", "").removeprefix("/models/{model}")
    return list(request.app.openapi()["paths"].get(path, ()))


def refusal_for(error: Exception) -> RefusedError:
    if isinstance(error, RefusedError):
        return error
    if isinstance(error, ClientDisconnect):
        return RefusedError(400, "bad_request", "The body was cut off. Send it again.")
    if isinstance(error, errors.InvalidInputError):
        named = error.detail.split("`")[1::2]
        field = _FIELDS.get(error.code) or next(iter(named), None)
        return RefusedError(_STATUSES.get(error.code, 422), error.code, error.detail, field)
    if isinstance(error, RequestValidationError | ValidationError):
        return _refuse_invalid(error)
    if isinstance(error, HTTPException):
        if isinstance(error.__cause__, RefusedError):  # FastAPI wraps what is raised while it reads a body.
            return error.__cause__
        return RefusedError(
            error.status_code, "bad_request", f"{error.detail}. The API is described at /docs."
        )
    return next(
        RefusedError(status, code, str(error)) for kind, status, code in _KINDS if isinstance(error, kind)
    )


def _refuse_invalid(error: RequestValidationError | ValidationError) -> RefusedError:
    problem = error.errors()[0]
    if isinstance(cause := problem.get("ctx", {}).get("error"), errors.InvalidInputError):
        return refusal_for(cause)
    if problem["type"] == "json_invalid":
        return RefusedError(422, "bad_field", "The body is not JSON in UTF-8. Send it as that.", "body")
    place = problem["loc"][1:] if isinstance(error, RequestValidationError) else problem["loc"]
    # What follows the field's name is the branch of a union, or a key of `values`.
    place = place[: next((at + 1 for at, part in enumerate(place) if isinstance(part, str)), None)]
    field = ".".join(str(part).encode(errors="replace").decode() for part in place) or "body"
    code = "missing_field" if problem["type"] == "missing" else "bad_field"
    return RefusedError(422, code, f"`{field}` is not valid. {problem['msg']}.", field)
