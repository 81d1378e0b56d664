"""Commands that connect a chat to the bot: `chat`, `telegram` and `slack`."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated

from typer import Exit, Option

from streamnb.cli.options import Json, Model, RedisUrl
from streamnb.cli.output import Record, emit, note, say, verdict
from streamnb.errors import ConfigError, InvalidInputError

Also = Annotated[
    list[str] | None,
    Option(metavar="MODEL", help="A model that rules copy messages to, and that replies too."),
]
Members = Annotated[
    list[str] | None,
    Option("--staff", metavar="ID,ID", help="The user ids of those who are agents and may teach."),
]
StaffChat = Annotated[str | None, Option(metavar="ID", help="The chat or channel that gets the alerts.")]
Reactions = Annotated[
    list[str] | None,
    Option("--reaction", metavar="EMOJI=LABEL", help="A reaction with which staff give a label."),
]


def chat(also: Also = None, redis_url: RedisUrl = None, model: Model = None, as_json: Json = False) -> None:
    """Talk to the bot, and see each label, the mood, its replies and its alerts.

    It runs its own worker. `/label LABEL` corrects the last message, `/unlabel` takes that back, and
    `/new` starts another conversation. What you teach is stored.

    \b
    Examples:
      streamnb chat
      printf 'It took a while\\n/label negative\\nIt took a while\\n' | streamnb chat --json
    """
    from streamnb.channels.models import Models
    from streamnb.channels.terminal import COMMANDS, Chat
    from streamnb.store.connection import Connection
    from streamnb.testing import service

    url, names = _settle(redis_url, model, also)
    has_failed = False
    with ExitStack() as stack:
        models = Models(stack.enter_context(closing(Connection(url))), names)
        clients = {name: stack.enter_context(service(url, name)).client for name in models.names}
        talk = Chat(models, clients)
        if is_typed := sys.stdin.isatty():
            note(f"Write to `{models.first}`. {COMMANDS}")
        for line in _lines(is_typed):
            try:
                for record in talk.hear(line):
                    emit([record], as_json, _describe)
            except InvalidInputError as error:
                note(f"Error: {error}")
                has_failed = not is_typed
    raise Exit(int(has_failed))


def _bridge_command(name: str, sdk: str, help: str) -> Callable[..., None]:
    """Return the command for a platform, whose class and module have its name."""

    def command(
        members: Members = None,
        staff_chat: StaffChat = None,
        reactions: Reactions = None,
        also: Also = None,
        redis_url: RedisUrl = None,
        model: Model = None,
        as_json: Json = False,
    ) -> None:
        from streamnb.worker.process import prepare_process

        stop = prepare_process()

        from streamnb.channels.bridge import run_bridge
        from streamnb.channels.platform import Staff
        from streamnb.config import Settings

        if not find_spec(sdk):
            raise ConfigError(
                f"The SDK for {name.title()} is missing. Run `pip install '.[{name}]'` in streamnb's folder."
            )
        staff = Staff(_listed(members), staff_chat, dict(map(_reaction, reactions or ())))
        platform = getattr(import_module(f"streamnb.channels.{name}"), name.title())(
            Settings.load(model=model)
        )
        url, names = _settle(redis_url, model, also)

        def announce(bot: str) -> None:
            say({"platform": name, "bot": bot, "models": names}, as_json, f"{bot} answers for `{names[0]}`.")

        run_bridge(platform, url, names, staff, stop, announce)

    command.__name__, command.__doc__ = name, help
    return command


telegram = _bridge_command(
    "telegram",
    "telegram",
    """Connect a Telegram bot, whose token is in $STREAMNB_TELEGRAM_TOKEN. It needs a worker.

    \b
    Example:
      streamnb telegram --staff 1001,1002 --staff-chat=-1009876 --reaction 👎=negative
    """,
)
slack = _bridge_command(
    "slack",
    "slack_sdk",
    """Connect a Slack app, by $STREAMNB_SLACK_BOT_TOKEN and $STREAMNB_SLACK_APP_TOKEN. It needs a worker.

    \b
    Example:
      streamnb slack --staff U01,U02 --staff-chat C09 --reaction rage=negative
    """,
)


def _settle(redis_url: str | None, model: str | None, also: list[str] | None) -> tuple[str, list[str]]:
    from streamnb.cli.target import settle_on
    from streamnb.config import Settings

    others = [Settings.load(model=name).model for name in _listed(also)]
    settings = settle_on(redis_url, model)
    return settings.url, [settings.model, *others]


def _listed(given: list[str] | None) -> list[str]:
    return ",".join(given or ()).replace(",", " ").split()


def _reaction(given: str) -> tuple[str, str]:
    emoji, _, label = given.partition("=")
    if not (emoji and label):
        raise ConfigError(f"The reaction {given!r} lacks an emoji or a label. Write it as EMOJI=LABEL.")
    # Slack's names are often written between colons, and Telegram's emoji have no variation selector.
    return emoji.strip(": ").replace("\ufe0f", ""), label


def _lines(is_typed: bool) -> Iterator[str]:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    with suppress(KeyboardInterrupt):
        while True:
            if is_typed:
                print("> ", end="", file=sys.stderr, flush=True)
            if not (line := sys.stdin.readline()) or line.strip() == "/quit":
                return
            if line.strip():
                yield line.strip()


def _describe(record: Record) -> str:
    match record["kind"]:
        case "result":
            mood = f", mood {record['mood']:+z.2f}" if "mood" in record else ""
            return (
                f"{record['model']}: {verdict(record)}{mood}{', with a person' * ('with_person' in record)}"
            )
        case "receipt":
            return f"{record['model']}: {record['outcome']} {record['label']}".rstrip()
        case "reply":
            return f"  bot: {record['text']}"
        case "new":
            return "A new conversation."
    return f"  {record['kind'].replace('rule', 'alert')}: {record['detail']}"
