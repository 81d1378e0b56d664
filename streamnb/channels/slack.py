"""Slack, by Socket Mode."""

import html
import logging
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from decimal import Decimal
from http.client import HTTPException
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse

from streamnb.channels.platform import RETRY_SECONDS, Event, Place, Post, Reaction, UndeliveredError
from streamnb.channels.tokens import describe, require_token, silence
from streamnb.config import Settings
from streamnb.errors import ConfigError, StreamnbError

log = logging.getLogger("streamnb.channels")

_BOT_TOKEN, _APP_TOKEN = "STREAMNB_SLACK_BOT_TOKEN", "STREAMNB_SLACK_APP_TOKEN"
_FAILURES = (SlackClientError, OSError, HTTPException)
_PASSING = (
    "ratelimited",
    "rate_limited",
    "internal_error",
    "fatal_error",
    "service_unavailable",
    "request_timeout",
)
_WRITTEN = (None, "thread_broadcast", "file_share", "me_message")
"""The subtypes that hold a person's words, unlike a notice that someone has joined."""
_WATCH_SECONDS = 15


class Slack:
    name = "slack"
    user_id = r"[UW][A-Z0-9]+", "U012AB3CD, from the menu of a profile"
    chat_id = r"[CDG][A-Z0-9]+", "C012AB3CD, from the details of a channel"

    def __init__(self, settings: Settings) -> None:
        self._bot_token = require_token(settings.slack_bot_token, _BOT_TOKEN, "the app's bot token, xoxb-…")
        self._app_token = require_token(settings.slack_app_token, _APP_TOKEN, "an app-level token, xapp-…")
        silence("slack_sdk")
        # The outbox does the retrying.
        self._web = WebClient(self._bot_token, settings.slack_api_url, timeout=10, retry_handlers=[])
        self._own_user = ""

    def open(self) -> str:
        try:
            identity = self._web.auth_test()
        except _FAILURES as error:
            raise ConfigError(self._explain(error, f"Check {_BOT_TOKEN} and the network.")) from None
        self._own_user = identity["user_id"]
        return f"@{identity['user']}"

    def listen(self, take: Callable[[Event], None], stop: threading.Event) -> None:
        def receive(client: BaseSocketModeClient, request: SocketModeRequest) -> None:
            event = self._event_in(request.payload) if request.type == "events_api" else None
            if not event or _hand_over(event, take, stop):
                client.send_socket_mode_response(SocketModeResponse(request.envelope_id))

        # One thread keeps the events in order.
        with closing(SocketModeClient(self._app_token, web_client=self._web, concurrency=1)) as socket:
            socket.socket_mode_request_listeners.append(receive)
            try:
                socket.connect()
            except _FAILURES as error:
                raise ConfigError(self._explain(error, f"Check {_APP_TOKEN} and the network.")) from None
            while not stop.wait(_WATCH_SECONDS):
                if not socket.is_connected():
                    log.warning("Slack is not connected. If it lasts, check %s and the network.", _APP_TOKEN)

    def send(self, place: Place, text: str, quote: str = "") -> str:
        try:
            posted = self._web.chat_postMessage(
                channel=place.chat,
                thread_ts=place.thread or None,
                # Every mention, and every link with a caption, is in angle brackets.
                text=html.escape(f"{text}\n{quote}".rstrip(), quote=False),
                mrkdwn=False,
                parse="none",
                unfurl_links=False,
                unfurl_media=False,
            )
        except _FAILURES as error:
            delay, is_final = "", False
            if isinstance(error, SlackApiError):
                headers = {name.lower(): value for name, value in error.response.headers.items()}
                delay = str(headers.get("retry-after", ""))
                is_final = error.response.status_code == 200 and _code_of(error) not in _PASSING
            cure = (
                "Check that the app is in that channel, with chat:write."
                if is_final
                else "It may work later."
            )
            retry_after = int(delay) if delay.isdecimal() else None
            raise UndeliveredError(self._explain(error, cure), retry_after, is_final) from None
        return str(posted.get("ts", ""))

    def close(self) -> None:
        """`listen` closes its own socket."""

    def _event_in(self, payload: Mapping[str, Any]) -> Event | None:
        try:
            event = payload["event"]
            if event["type"] in ("reaction_added", "reaction_removed"):
                return _reaction_in(event)
            post = _post_in(event) if event["type"] == "message" else None
        except (KeyError, TypeError, ValueError, ArithmeticError, AttributeError):
            log.warning("Left out event %r, which cannot be read.", payload.get("event_id"))
            return None
        return post if post and post.author not in (self._own_user, "USLACKBOT") else None

    def _explain(self, error: Exception, cure: str) -> str:
        cause = Exception(_code_of(error)) if isinstance(error, SlackApiError) else error
        return f"A call to Slack failed: {describe(cause, self._bot_token, self._app_token)}. {cure}"


def _hand_over(event: Event, take: Callable[[Event], None], stop: threading.Event) -> bool:
    """Try until it is stored, as Slack gives up after some minutes. Later events queue behind it."""
    while not stop.is_set():
        try:
            take(event)
            return True
        except StreamnbError as error:
            log.warning("Events wait in memory: %s", error)
            stop.wait(RETRY_SECONDS)
    return False


def _post_in(event: Mapping[str, Any]) -> Post | None:
    is_edit = event.get("subtype") == "message_changed"
    message, chat = event["message"] if is_edit else event, event["channel"]
    if message.get("bot_id") or message.get("subtype") not in _WRITTEN:
        return None
    text, stamp, thread = message.get("text") or "", message["ts"], message.get("thread_ts", "")
    if is_edit and text == event.get("previous_message", {}).get("text"):
        return None
    is_direct = event.get("channel_type") == "im"
    return Post(
        Place(Slack.name, chat, thread if is_direct else thread or stamp, stamp, float(stamp)),
        _order_of(event),
        message["user"],
        chat if is_direct else f"{chat}:{thread or stamp}",
        _as_typed(text, message.get("blocks") or ()),
        is_edit,
        thread if thread not in ("", stamp) else None,
    )


def _as_typed(text: str, blocks: Iterable[Mapping[str, Any]]) -> str:
    """Slack gives an emoji as a name between colons, and its characters only in the message's blocks."""
    for name, characters in dict(_emoji_in(blocks)).items():
        text = re.sub(rf":{re.escape(name)}:(:skin-tone-\d:)?", characters, text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _emoji_in(elements: Iterable[Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    for element in elements:
        yield from _emoji_in(element.get("elements") or ())
        if element.get("type") == "emoji" and (codes := element.get("unicode")):
            yield element["name"].partition("::")[0], "".join(chr(int(code, 16)) for code in codes.split("-"))


def _reaction_in(event: Mapping[str, Any]) -> Reaction | None:
    item, emoji = event["item"], [event["reaction"].partition("::")[0]]  # What follows is a skin tone.
    if item["type"] != "message":
        return None
    added, removed = (emoji, []) if event["type"] == "reaction_added" else ([], emoji)
    place = Place(Slack.name, item["channel"], message=item["ts"])
    return Reaction(place, _order_of(event), event["user"], added, removed)


def _order_of(event: Mapping[str, Any]) -> int:
    return int(Decimal(event.get("event_ts") or event["ts"]) * 1_000_000)


def _code_of(error: SlackApiError) -> str:
    body = error.response.data
    return str((isinstance(body, dict) and body.get("error")) or f"HTTP {error.response.status_code}")
