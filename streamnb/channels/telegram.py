"""Telegram, by long polling."""

import asyncio
import logging
import re
import threading
import warnings
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from datetime import timedelta
from typing import Any, TypeVar

from telegram import Bot, LinkPreviewOptions, Message, MessageEntity, ReplyParameters, Update
from telegram.constants import ChatType, MessageLimit
from telegram.error import BadRequest, ChatMigrated, Forbidden, InvalidToken, RetryAfter, TelegramError
from telegram.warnings import PTBUserWarning

from streamnb.channels.platform import RETRY_SECONDS, Event, Place, Post, Reaction, UndeliveredError
from streamnb.channels.tokens import describe, require_token, silence
from streamnb.config import Settings
from streamnb.errors import ConfigError, StreamnbError

T = TypeVar("T")

log = logging.getLogger("streamnb.channels")

_POLL_SECONDS = 30
_UPDATES = [Update.MESSAGE, Update.EDITED_MESSAGE, Update.MESSAGE_REACTION]
_REJECTED = "Telegram rejects the token. Set STREAMNB_TELEGRAM_TOKEN to the one from @BotFather."
# An app sends this when a chat is opened. Nobody wrote it.
_START = re.compile(r"/start(@\w+)?( [\w-]{1,64})?")


class Telegram:
    name = "telegram"
    user_id = r"[0-9]+", "1001"
    chat_id = r"-?[0-9]+", "-1009876"

    def __init__(self, settings: Settings) -> None:
        self._token = require_token(
            settings.telegram_token, "STREAMNB_TELEGRAM_TOKEN", "the token from @BotFather"
        )
        silence("telegram", "httpx", "httpcore")
        warnings.filterwarnings("ignore", category=PTBUserWarning)
        self._bot = Bot(self._token, base_url=f"{settings.telegram_api_url.rstrip('/')}/bot")
        # The SDK is asynchronous, and the threads that call it are not.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def open(self) -> str:
        try:
            self._start(self._bot.initialize()).result()
        except InvalidToken:
            raise ConfigError(_REJECTED) from None
        except TelegramError as error:
            raise ConfigError(self._explain(error, "Check the network, and start again.")) from None
        return self._bot.name

    def listen(self, take: Callable[[Event], None], stop: threading.Event) -> None:
        offset = None
        while not stop.is_set():
            try:
                updates = self._poll(offset, stop)
                # All is confirmed by now, and after a quiet week the numbers may start lower.
                offset = offset if updates else None
                for update in updates:
                    if event := _event_in(update):
                        take(event)
                    offset = update["update_id"] + 1
            except InvalidToken:
                raise ConfigError(_REJECTED) from None
            except TelegramError as error:
                log.warning(self._explain(error, "If it lasts, check for another poller or a webhook."))
                stop.wait(_retry_after(error) or RETRY_SECONDS)
            except StreamnbError as error:
                log.warning("Updates wait at Telegram: %s", error)
                stop.wait(RETRY_SECONDS)

    def send(self, place: Place, text: str, quote: str = "") -> str:
        quote = _clipped(quote, MessageLimit.MAX_TEXT_LENGTH * 3 // 4)
        tail = f"\n{quote}" if quote else ""
        text = _clipped(text, MessageLimit.MAX_TEXT_LENGTH - _length(tail))
        sending = self._bot.send_message(
            place.chat,
            text + tail,
            # Telegram finds links and commands even in plain text, but not in a block of code.
            entities=[MessageEntity(MessageEntity.PRE, _length(text) + 1, _length(quote))] if quote else None,
            message_thread_id=int(place.thread) if place.thread else None,
            reply_parameters=ReplyParameters(int(place.message)) if place.message else None,
            link_preview_options=LinkPreviewOptions(is_disabled=True),
        )
        try:
            return str(self._start(sending).result().message_id)
        except TelegramError as error:
            is_final = isinstance(error, BadRequest | Forbidden | ChatMigrated)
            cure = "Check that the bot may write in that chat." if is_final else "It may work later."
            raise UndeliveredError(self._explain(error, cure), _retry_after(error), is_final) from None

    def close(self) -> None:
        self._start(self._bot.shutdown()).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _poll(self, offset: int | None, stop: threading.Event) -> list[dict[str, Any]]:
        # `get_updates` fails as a whole on one update that it cannot read, which would then block the rest.
        asked = {"offset": offset, "timeout": _POLL_SECONDS, "allowed_updates": _UPDATES}
        polling = self._start(self._bot.do_api_request("getUpdates", asked, read_timeout=_POLL_SECONDS + 10))
        while not wait([polling], 0.1).done:
            if stop.is_set():
                polling.cancel()
                return []
        return list(polling.result())

    def _start(self, call: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(call, self._loop)

    def _explain(self, error: TelegramError, cure: str) -> str:
        return f"A call to Telegram failed: {describe(error, self._token)}. {cure}"


def _event_in(raw: dict[str, Any]) -> Event | None:
    try:
        update = Update.de_json(raw)
    except (KeyError, TypeError, ValueError, AttributeError):
        log.warning(
            "Left out update %s, which cannot be read. Upgrade python-telegram-bot.", raw["update_id"]
        )
        return None
    if (reaction := update.message_reaction) and reaction.user:
        old, new = (
            {getattr(one, "emoji", "") for one in some}
            for some in (reaction.old_reaction, reaction.new_reaction)
        )
        place = Place(Telegram.name, str(reaction.chat.id), message=str(reaction.message_id))
        return Reaction(place, update.update_id, str(reaction.user.id), new - old, old - new)
    message = update.message or update.edited_message
    return _post_in(message, update.update_id, update.message is None) if message else None


def _post_in(message: Message, order: int, is_edit: bool) -> Post | None:
    text, author, chat = message.text or message.caption or "", message.from_user, str(message.chat.id)
    if author is None or author.is_bot or message.is_automatic_forward or _START.fullmatch(text):
        return None
    # In a forum, every message is a reply to the one that made its topic.
    parent = None if (to := message.reply_to_message) is None or to.forum_topic_created else to
    thread = str(message.message_thread_id) if message.is_topic_message else ""
    is_private, other = message.chat.type == ChatType.PRIVATE, parent and parent.from_user
    return Post(
        Place(Telegram.name, chat, thread, str(message.message_id), message.date.timestamp()),
        order,
        str(author.id),
        chat if is_private else f"{chat}:{author.id}",
        text,
        is_edit,
        str(parent.message_id) if parent else None,
        joins=f"{chat}:{other.id}" if other and not is_private else None,
    )


def _retry_after(error: TelegramError) -> float | None:
    if not isinstance(error, RetryAfter):
        return None
    delay = error.retry_after
    return delay.total_seconds() if isinstance(delay, timedelta) else delay


def _length(text: str) -> int:
    """Telegram counts in UTF-16."""
    return len(text.encode("utf-16-le")) // 2


def _clipped(text: str, length: int) -> str:
    return text.encode("utf-16-le")[: 2 * length].decode("utf-16-le", errors="ignore")
