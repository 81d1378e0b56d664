"""Sends a webhook, signed as the Standard Webhooks specification says."""

import asyncio
import base64
import hmac
import os
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from hashlib import sha256
from typing import NamedTuple

import httpx
import msgspec

from streamnb.store.outbox import Job

TIMEOUT = 10.0
"""Seconds for the whole exchange, however slowly the receiver lets its reply out."""

_certificates = cache(httpx.create_ssl_context)
_NUMBERS = ("confidence", "mood")
_WORTH_RETRYING = (408, 425, 429)


class Failure(NamedTuple):
    cause: str
    """It never holds the URL, which may be a secret."""
    retry_after: float | None = None
    is_final: bool = False


def post(job: Job) -> Failure | None:
    url, secret = (job.target[part] for part in ("url", "secret"))
    if unset := [name for name in (url, secret) if name.startswith("$") and not os.environ.get(name[1:])]:
        return Failure(f"The webhook needs {unset[0]}. Set that wherever workers run.")
    body = msgspec.json.encode(
        {name: float(value) if name in _NUMBERS else value for name, value in job.fields.items()}
    )
    # A header cannot hold every rule's name.
    name, now = "msg_" + sha256(job.key.encode()).hexdigest()[:32], str(int(time.time()))
    try:
        key = os.environ[secret[1:]]
        raw_key = (
            base64.b64decode(key.removeprefix("whsec_") + "==") if key.startswith("whsec_") else key.encode()
        )
        signature = base64.b64encode(
            hmac.digest(raw_key, f"{name}.{now}.".encode() + body, "sha256")
        ).decode()
        headers = {"webhook-id": name, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
        headers |= {"idempotency-key": name, "content-type": "application/json", "user-agent": "streamnb"}
        target = httpx.URL(os.environ[url[1:]] if url.startswith("$") else url)
        request = httpx.Request("POST", target, content=body, headers=headers)
        if target.userinfo:
            request = next(httpx.BasicAuth(target.username, target.password).auth_flow(request))
        response = asyncio.run(asyncio.wait_for(_send(request), TIMEOUT))
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, OSError) as error:
        return Failure(
            f"The webhook could not be sent ({type(error).__name__}). Check its URL, secret and receiver."
        )
    if response.is_success:
        return None
    retry_after = _seconds_in(response.headers.get("retry-after", ""))
    is_final = not response.is_server_error and response.status_code not in _WORTH_RETRYING
    return Failure(
        f"The webhook's receiver replied {response.status_code}. Check its log.", retry_after, is_final
    )


def _seconds_in(retry_after: str) -> float | None:
    with suppress(ValueError):
        return int(retry_after)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return None


async def _send(request: httpx.Request) -> httpx.Response:
    """A bare transport follows no redirect, and unlike a client it does not log the URL."""
    async with httpx.AsyncHTTPTransport(verify=_certificates()) as transport:
        response = await transport.handle_async_request(request)
        await response.aclose()
        return response
