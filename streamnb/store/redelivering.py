"""Puts a delivery that failed back in its outbox."""

import msgspec

from streamnb.config import Recipe
from streamnb.store.commands import entry_order, now_ms, script
from streamnb.store.connection import Connection
from streamnb.store.damage import decoded
from streamnb.store.failed_inputs import Failure
from streamnb.store.keys import Keys
from streamnb.store.outbox import COPIES, WEBHOOKS, Job
from streamnb.store.served import find_served
from streamnb.store.streams import is_position


def redeliver(connection: Connection, keys: Keys, recipe: Recipe, failure: Failure, dry_run: bool) -> str:
    """Return the reason for skipping it, if there is one."""
    outbox, name, fields, now = failure.get("outbox"), failure.get("id"), failure.input, now_ms()
    entry = failure.get("entry") if is_position(failure.get("entry")) else failure.position
    target = decoded(failure.get("target"), dict[str, str])
    if target is None or not outbox or failure.get("replayable") != "1":
        return "not_replayable"
    if now - entry_order(entry)[0] > recipe.reply_max_age * 1_000:
        if "place" in target:
            return "late"
        fields["late"] = "1"
    if outbox in (COPIES, WEBHOOKS) and not (target := _target_now(recipe, fields, target)):
        return "no_rule"
    # The other model would take it for the latest edit.
    versions = find_served(connection, keys, [name]).get(name, []) if "model" in target else []
    if any(entry_order(version.entry) > entry_order(entry) for version in versions):
        return "superseded"
    job = Job(failure.get("key"), failure.get("entry"), name, fields, {**target, "queued": str(now)})
    touched = [keys.errors, keys.replayed, keys.forgetting, keys.outbox(outbox)]
    [reason] = connection.run(
        script("redeliver", touched, failure.position, name, "" if dry_run else msgspec.json.encode(job))
    )
    return str(reason.decode())


def _target_now(recipe: Recipe, fields: dict[str, str], old: dict[str, str]) -> dict[str, str]:
    """The cure may have been to correct the rule, so it goes where that now says."""
    for rule in (rule for rule in recipe.bot_rules if rule.name == fields.get("rule")):
        if "stream" in old and rule.copy_to_stream:
            return {"stream": rule.copy_to_stream}
        if "model" in old and rule.copy_to_model and rule.copy_to_model not in fields.get("via", "").split():
            return {"model": rule.copy_to_model}
        if not old and rule.webhook:
            return {"url": rule.webhook, "secret": rule.secret}
    return {}
