"""Runs an adapter: its events go in, and replies and alerts go out."""

import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing

from streamnb.channels.models import Models
from streamnb.channels.pauses import Pauses
from streamnb.channels.platform import Platform, Staff
from streamnb.channels.reception import Reception
from streamnb.channels.relay import Relay
from streamnb.errors import ConfigError, InvalidInputError
from streamnb.store.connection import Connection


def run_bridge(
    platform: Platform,
    url: str,
    names: Sequence[str],
    staff: Staff,
    stop: threading.Event,
    announce: Callable[[str], None],
) -> None:
    """Work until `stop` is set. `announce` is given the bot's name, once its token is accepted."""
    with closing(platform), closing(Connection(url, patience=1)) as connection:
        _check_ids(platform, staff)
        models, pauses = Models(connection, names), Pauses()
        for emoji, label in staff.reactions.items():
            try:
                models.owner_of(label)
            except InvalidInputError as error:
                raise ConfigError(f"The reaction {emoji} cannot mean {label!r}. {error}") from None
        bot = platform.open()
        # The groups come before the first message, or its reply could be missed.
        relays = [Relay(models, name, platform, staff.chat, pauses) for name in models.names]
        announce(bot)
        with ThreadPoolExecutor(1 + len(relays), f"streamnb-{platform.name}") as threads:
            running = [threads.submit(relay.run, stop) for relay in relays]
            running.append(threads.submit(platform.listen, Reception(models, staff).take, stop))
            wait(running, return_when=FIRST_EXCEPTION)
            stop.set()
        for one in running:
            one.result()


def _check_ids(platform: Platform, staff: Staff) -> None:
    """Posting to a name can work, but events name people and chats by id alone."""
    given = [("--staff", member, platform.user_id) for member in staff.members]
    given += [("--staff-chat", staff.chat, platform.chat_id)] if staff.chat else []
    for option, name, (pattern, example) in given:
        if not re.fullmatch(pattern, name):
            raise ConfigError(f"{option} takes ids, and {name!r} is not one. Give one such as {example}.")
