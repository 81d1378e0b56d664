"""Commands for whoever runs the service: `status`, `models` and `forget`."""

import sys
from contextlib import closing
from typing import Annotated

from typer import Argument, Option

from streamnb.cli.options import Json, Model, RedisUrl
from streamnb.cli.output import counted, emit, note, say
from streamnb.errors import ConfigError

_OUT_OF_REACH = (
    "backups, exports and training files",
    "the append-only file, until Redis rewrites it (BGREWRITEAOF)",
    "the bytes of deleted entries, in Redis's memory and snapshots, until their neighbours are trimmed",
    "text that nothing retained links to them: rows or feedback that gave a text but no `author`",
    "your own streams and programs, and other models, apart from the copies that its rules made",
)


def status(redis_url: RedisUrl = None, model: Model = None, as_json: Json = False) -> None:
    """Show the backlog, the live workers and the model's size.

    \b
    Examples:
      streamnb status
      streamnb status --model support --json
    """
    from streamnb.cli.target import open_model
    from streamnb.store.health import read_health

    with open_model(redis_url, model) as (client, connection):
        health, damage = connection.perform(read_health(client.model))
    backlog = counted(health.backlog or 0, "message")
    size = ", ".join(counted(getattr(health, f"{part}s"), part) for part in ("example", "label", "count"))
    lines = {
        "model": f"{client.model}, version {health.version:,}: {size}",
        "workers": f"{health.workers:,} live, answering {health.throughput:,.1f} messages a second",
        "backlog": f"{backlog}, the oldest sent {health.oldest_age:,.1f} s ago" if health.backlog else "none",
        "feedback": f"waiting for {health.feedback_age:,.1f} s" if health.feedback_age else "none waiting",
    }
    if health.deliveries:
        lines["outbox"] = f"{health.deliveries:,} copies and webhooks waiting"
    if as_json:
        say({"model": client.model, **health.model_dump(exclude_none=True)}, as_json, "")
    else:
        print("\n".join(f"{name:<9} {line}" for name, line in lines.items()))
    if damage:
        raise ConfigError(damage)


def models(
    action: Annotated[str, Argument(metavar="[list|delete]")] = "list",
    name: Annotated[str | None, Argument(help="The model to delete.")] = None,
    yes: Annotated[bool, Option("--yes", help="Delete without asking.")] = False,
    redis_url: RedisUrl = None,
    as_json: Json = False,
) -> None:
    """List the models, or delete one with its examples and streams.

    A running worker does not bring a deleted model back. `sentiment` starts afresh.

    \b
    Examples:
      streamnb models
      streamnb models delete support
    """
    from streamnb.cli.tables import print_table
    from streamnb.cli.target import settle_on
    from streamnb.store.connection import Connection
    from streamnb.store.keys import Keys
    from streamnb.store.models import delete_model, keys_of, list_models, unknown_model

    if (action, bool(name)) not in (("list", False), ("delete", True)):
        raise ConfigError("Write `streamnb models` to list them, or `streamnb models delete NAME`.")
    with closing(Connection(settle_on(redis_url, name or "sentiment").url)) as connection:

        def describe(model: str) -> tuple[str, int, int, int, int]:
            """It reads no recipe, so that a model from any release can be listed and deleted."""
            keys = Keys(model)
            version, examples, labels, messages = connection.run(
                ("HGET", keys.model, "version"),
                ("HLEN", keys.ledger),
                ("HLEN", keys.labels),
                ("XLEN", keys.messages),
            )
            return model, int(version or 0), examples, labels, messages

        if name is None:
            rows = list(map(describe, connection.perform(list_models())))
            print_table(("model", "version", "examples", "labels", "messages"), rows, as_json, False)
            return
        if name != "sentiment" and not connection.perform(keys_of(name)):
            raise unknown_model(name, connection.perform(list_models()))
        _, _, examples, _, messages = describe(name)
        what = f"`{name}`, with {counted(examples, 'example')} and {counted(messages, 'message')}"
        if not yes:
            note(f"This deletes {what}, for good. Type its name to agree:")
            if not sys.stdin or sys.stdin.readline().strip() not in (name, "y", "yes"):
                raise ConfigError("Nothing was deleted. Type the model's name, or add --yes.")
        connection.perform(delete_model(name))
    say({"model": name, "deleted": True}, as_json, f"Deleted {what}.")


def forget(
    id: Annotated[list[str] | None, Option(help="A message or an example.")] = None,
    conversation: Annotated[list[str] | None, Option(help="Everything in this conversation.")] = None,
    author: Annotated[list[str] | None, Option(help="Everything that this author wrote.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the ids, and change nothing.")] = False,
    redis_url: RedisUrl = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Unlearn messages, and erase them from Redis.

    Each option can be given several times. One still in the backlog gets the error `forgotten`.

    \b
    Examples:
      streamnb forget --id ticket-7
      streamnb forget --author customer-42 --dry-run
    """
    from streamnb.cli.target import open_model
    from streamnb.fields import check_text
    from streamnb.store.erasure import Subject
    from streamnb.worker import erasing

    subject = Subject({*(id or ())}, {*(conversation or ())}, {*(author or ())})
    if not any(subject) or any("" in names for names in subject):
        raise ConfigError("Nothing is named. Give --id, --conversation or --author a value.")
    for name in (name for names in subject for name in names):
        check_text("text", name)
    with open_model(redis_url, model) as (client, connection):
        if dry_run:
            ids = erasing.find_all(connection, client.model, subject)
            emit(({"id": name} for name in sorted(ids)), as_json, lambda record: record["id"])
            note(f"Would forget {counted(len(ids), 'id')}.")
            return
        erased = erasing.forget(connection, client.model, subject)
    found = ", ".join(f"{name} {count:,}" for name, count in sorted(erased.items()) if name != "ids")
    sentence = f"Erased: {found}." if found else f"Nothing in `{client.model}` is linked to that."
    say({"ids": 0, **erased, "out_of_reach": _OUT_OF_REACH}, as_json, sentence)
    if not as_json:
        print("Out of streamnb's reach:", *(f"- {place}" for place in _OUT_OF_REACH), sep="\n")
