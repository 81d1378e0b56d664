"""Decides who may do what, before a request's body is read."""

import asyncio
import re
from contextlib import suppress
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import parse_qs

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from streamnb.config import Settings
from streamnb.web.problems import RefusedError, cut_short

MAX_BODY = 2 * 1024 * 1024
"""Room for one message, even if JSON spells each of its bytes with six."""
MAX_LIST = 16 * 1024 * 1024
MAX_UPLOAD = 1024 * 1024 * 1024

_OPEN = re.compile(r"/|/(page|docs)(/.*)?|/openapi\.json|/healthz|/readyz")
_ONLY_ASKS = re.compile(r"(/models/[^/]+)?/(classify|model/parse)")
_POLICY = (
    "default-src 'none'; script-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; style-src 'self'"
)
_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]
_PAGE_HEADERS = [
    *_HEADERS,
    (b"content-security-policy", f"{_POLICY}; require-trusted-types-for 'script'".encode()),
]
# Swagger UI needs inline styles and innerHTML.
_DOCS_HEADERS = [*_HEADERS, (b"content-security-policy", f"{_POLICY} 'unsafe-inline'".encode())]


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host.strip("[]")).is_loopback
    return host == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings, is_local: bool) -> None:
        self._app = app
        self._token, self._read_token = (
            token and token.get_secret_value().encode() for token in (settings.token, settings.read_token)
        )
        self._hosts = {_name_of(host.strip().lower()) for host in settings.allowed_hosts.split(",")} - {""}
        # Elsewhere its names are not known. A rebound name gains nothing there, as it has no token.
        self._checks_host = is_local or bool(self._hosts)
        self._good_host: bytes | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        path, headers = scope["path"], dict(scope["headers"])
        added = _DOCS_HEADERS if path == "/docs" else _PAGE_HEADERS
        has_replied = False

        async def send_guarded(message: Message) -> None:
            nonlocal has_replied
            if message["type"] == "http.response.start":
                has_replied = True
                message["headers"] = [*message["headers"], *added]
            await send(message)

        limit = _limit_for(path)
        try:
            self._check_site(headers)
            scope["can_teach"] = self._check_token(scope, headers)
            if int(headers.get(b"content-length", 0)) > limit:
                raise _too_large(limit)
            if headers.get(b"content-type", b"").lower().startswith(b"multipart/"):
                cure = "Send the JSON or the file itself, as with `curl --data-binary @FILE`."
                raise RefusedError(400, "bad_request", f"The body is a multipart form. {cure}")
        except RefusedError as refused:
            await refused.reply()(scope, receive, send_guarded)
            return
        if headers.get(b"content-type") != b"application/json":
            # `curl -d` calls everything a form. It is the check on `Origin` that stops a real form.
            scope["headers"] = [*(headers | {b"content-type": b"application/json"}).items()]
        if b"transfer-encoding" in headers:
            receive = limited(receive, limit)
        try:
            await self._app(scope, receive, send_guarded)
        except asyncio.CancelledError:  # Only a server that is stopping cancels a request.
            if not has_replied:
                await cut_short().reply()(scope, receive, send_guarded)

    def _check_site(self, headers: dict[bytes, bytes]) -> None:
        host = headers.get(b"host", b"").lower()
        if self._checks_host and host != self._good_host:
            name = _name_of(host.decode("latin-1"))
            if not (is_loopback(name) or name in self._hosts):
                raise RefusedError(
                    403,
                    "foreign_host",
                    "The server does not go by this name. Add it to STREAMNB_ALLOWED_HOSTS.",
                )
            self._good_host = host
        if (origin := headers.get(b"origin")) is not None:
            site = origin.lower().partition(b"://")[2]
            # Behind a proxy, `Host` may be the proxy's name for this server.
            if not site or (site != host and site.decode("latin-1") not in self._hosts):
                raise RefusedError(
                    403, "foreign_origin", "A page of another site sent this. Call from a server."
                )

    def _check_token(self, scope: Scope, headers: dict[bytes, bytes]) -> bool:
        """Return whether the request may teach."""
        if not (self._token or self._read_token):
            return True
        path, reads = scope["path"], scope["method"] in ("GET", "HEAD")
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer":
            # That is where Rasa's clients put it.
            query = parse_qs(scope["query_string"].decode("latin-1")) if path.endswith("/model/parse") else {}
            given = query.get("token", [""])[0].encode()
        if self._token and compare_digest(given, self._token):
            return True
        if self._read_token and compare_digest(given, self._read_token):
            if reads or _ONLY_ASKS.fullmatch(path):
                return False
            raise RefusedError(403, "read_only", "This token can only read. Use the one in STREAMNB_TOKEN.")
        if reads and _OPEN.fullmatch(path):
            return False
        raise RefusedError(
            401, "no_token", "The token is missing or wrong. Send `Authorization: Bearer TOKEN`."
        )


def _name_of(host: str) -> str:
    return re.sub(r":\d*$", "", host)


def _limit_for(path: str) -> int:
    if path.endswith("/classify"):
        return MAX_LIST
    return MAX_UPLOAD if path.endswith("/examples/upload") else MAX_BODY


def _too_large(limit: int) -> RefusedError:
    return RefusedError(413, "too_large", f"The body is over {limit >> 20:,} MiB. Send it in parts.")


def limited(receive: Receive, limit: int) -> Receive:
    """For a body that does not say how long it is."""
    received = 0

    async def receive_counted() -> Message:
        nonlocal received
        message = await receive()
        if (received := received + len(message.get("body", b""))) > limit:
            raise _too_large(limit)
        return message

    return receive_counted
