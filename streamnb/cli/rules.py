"""The `rules` command, for the bot's rules."""

import json
from collections import Counter
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from streamnb.cli.inputs import Refusals, gather
from streamnb.cli.options import Encoding, Json, Model, RedisUrl, TextColumn
from streamnb.cli.output import counted, emit, note, printable, say
from streamnb.errors import ConfigError, InvalidInputError
from streamnb.fields import clean_messages, to_rows
from streamnb.files import Kind, layout_for

if TYPE_CHECKING:
    from streamnb.config import BotRule, Recipe
    from streamnb.store.connection import Connection


def rules(
    action: Annotated[str, Argument(metavar="[show|check|set|clear]")] = "show",
    source: Annotated[str | None, Argument(metavar="[FILE]", help="The rules, in TOML.")] = None,
    texts: Annotated[list[str] | None, Argument(metavar="[TEXT]...", help="A conversation to check.")] = None,
    file: Annotated[str | None, Option("--file", metavar="FILE", help="Messages to check.")] = None,
    lines: Annotated[
        int, Option("--lines", "-n", min=1, max=100_000, help="How many recent messages to check.")
    ] = 100,
    text_column: TextColumn = None,
    encoding: Encoding = "utf-8",
    redis_url: RedisUrl = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Show, try out, store or remove the bot's rules.

    `check` replays recent or given messages, shows what would fire, and changes nothing.

    \b
    Examples:
      streamnb rules check rules.toml
      streamnb rules check rules.toml "Where is my parcel?" "This is useless"
      streamnb rules set rules.toml --model support
    """
    from streamnb.cli.target import open_model
    from streamnb.store.snapshot import read_snapshot

    if action not in ("show", "check", "set", "clear") or (source is None) == (action in ("check", "set")):
        raise ConfigError("Write `streamnb rules`, `rules check FILE`, `rules set FILE` or `rules clear`.")
    if action != "check" and (texts or file):
        raise ConfigError("Only `rules check` takes messages. Leave them out.")
    given, refusals = _read(source) if source else [], Refusals()
    with open_model(redis_url, model) as (client, connection):
        stored = connection.perform(read_snapshot(client.model)).recipe
        if action == "show":
            records = (rule.model_dump(exclude_defaults=True) for rule in stored.bot_rules)
            emit(
                records,
                as_json,
                lambda rule: ", ".join(
                    f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in rule.items()
                ),
            )
            note(f"`{client.model}` has {counted(len(stored.bot_rules), 'rule')}.")
            return
        recipe = stored.changed({"bot_rules": given})
        _check_targets(connection, client.model, recipe)
        if action == "check":
            typed = [{"text": text, "conversation": "check"} for text in texts or ()]
            layout = layout_for(text_column, None, encoding, None)
            messages = None
            if typed or file:
                with gather(typed, file, Kind.MESSAGES, layout, clean_messages, refusals) as batches:
                    rows = chain.from_iterable(map(to_rows, batches.each))
                    messages = {f"1-{number}": row for number, row in enumerate(rows)}
            _show_rehearsal(connection, client.model, recipe, messages, lines, as_json)
        else:
            from streamnb.worker.rebuild import change_recipe

            change_recipe(connection, client.model, {"bot_rules": given})
            say(
                {"model": client.model, "rules": len(given)},
                as_json,
                f"`{client.model}` has {counted(len(given), 'rule')}.",
            )
    refusals.fail_if_any()


def _read(path: str) -> "list[BotRule]":
    from streamnb.config import read_bot_rules

    try:
        return read_bot_rules(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Check the path and its permissions.") from None
    except UnicodeError:
        raise ConfigError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from None


def _check_targets(connection: "Connection", model: str, recipe: "Recipe") -> None:
    from streamnb.errors import UnknownModelError
    from streamnb.store.models import require_model

    for rule in recipe.bot_rules:
        if rule.copy_to_model == model:
            raise ConfigError(f"Rule {rule.name!r} copies to its own model. Name another.")
        try:
            connection.perform(require_model(rule.copy_to_model or model))
        except UnknownModelError as error:
            raise ConfigError(f"Rule {rule.name!r} cannot copy. {error}") from None


def _show_rehearsal(
    connection: "Connection",
    model: str,
    recipe: "Recipe",
    messages: dict[str, dict[str, str]] | None,
    recent: int,
    as_json: bool,
) -> None:
    from streamnb.bot.rehearsal import rehearse
    from streamnb.schemas import Message
    from streamnb.store.keys import Keys
    from streamnb.store.replica import Replica
    from streamnb.store.streams import latest

    if messages is None:
        messages = {}
        for _, entry, fields in connection.perform(latest(Keys(model).messages, recent)):
            with suppress(InvalidInputError):
                known = {name: value for name, value in fields.items() if name in Message.model_fields}
                messages[entry] = Message.parse(known).to_fields()
    replica, fired = Replica(connection, model), Counter[str]()
    replica.sync()
    for record in rehearse(model, recipe, replica.counts, messages):
        fired.update({action["rule"] for action in record["actions"]})
        if as_json:
            emit([record], as_json, str)
        elif record["actions"]:
            print(
                printable(
                    f"{record['label'] or 'no label'} {record['confidence']:.4f}  {record.get('text', '')}"
                )
            )
            emit(record["actions"], False, lambda action: "  {rule}: {action}: {detail}".format_map(action))
    tally = (
        ", ".join(f"{rule.name} {fired[rule.name]:,}" for rule in recipe.bot_rules) or "there are no rules"
    )
    note(f"The rules are valid. Fired on {counted(len(messages), 'message')}: {tally}.")
