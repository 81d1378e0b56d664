"""Spells out the bot's decisions as replies, alerts and jobs."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

import msgspec

from streamnb.bot.addresses import Address
from streamnb.bot.decisions import ESCALATION
from streamnb.bot.fold import Event
from streamnb.config import FALLBACK, BotRule
from streamnb.fields import FIRST_SENT, MESSAGE_FIELDS, first_sent
from streamnb.model.bayes import CERTAIN
from streamnb.store.commands import flatten
from streamnb.store.cues import Deeds, Entries, Form
from streamnb.store.outbox import Job

Fields = Mapping[str, str]

_ESCALATION = ("kind", "escalation", "detail", "The conversation has turned negative.")
_RECOVERY = ("kind", "recovered", "detail", "The conversation has recovered.")
_NO_ANSWER = "The bot has no answer. A person is needed."


def deeds_for(
    events: Sequence[Event],
    addresses: Mapping[str, Address],
    sent_on: Mapping[str, Fields],
    model: str,
    version: int,
    now: int,
) -> Deeds:
    """`sent_on` has the messages to copy or post. One that `forget` has erased sets off nothing."""
    deeds = Deeds(Entries(), Entries(), [], [])
    replied = {event.entry for event in events if event.replies}
    for event in events:
        entry, rule = event.entry, event.rule
        if entry not in addresses:
            continue
        own_id, conversation, meta = addresses[entry]
        name, conversation = own_id or entry, conversation or ""
        if rule and event.replies:
            form = ("id", None, "conversation", None, "text", rule.reply, "rule", rule.name)
            if meta is None:
                deeds.replies.add(form, name, conversation)
            else:
                deeds.replies.add((*form, "meta", None), name, conversation, meta)
        if rule is None or ((rule.alert or rule.name == FALLBACK) and not event.only_replies):
            listed = event.behind
            if event.to_name or not listed:
                ids = [addresses[behind][0] or behind for behind in event.to_name if behind in addresses]
                listed = msgspec.json.encode(ids or [name]).decode()
            mood = _mood(event)
            alert = _alert(_heading(event), bool(mood), event.is_late, event.is_edit, version)
            deeds.alerts.add(alert, *mood, listed, name, conversation)
        if rule and event.is_sent_on and entry in sent_on:
            silent = {"silent": "1"} if event.is_silent or entry in replied else {}
            _add_jobs(deeds, event, rule, {"id": entry, **sent_on[entry], **silent}, model, now)
    return deeds


def _heading(event: Event) -> Form:
    if event.rule is None:
        return _ESCALATION if event.mood <= ESCALATION else _RECOVERY
    kind = "handover" if event.rule.name == FALLBACK else "rule"
    return "kind", kind, "detail", event.rule.alert or _NO_ANSWER, "rule", event.rule.name


@lru_cache(256)
def _alert(heading: Form, has_mood: bool, is_late: bool, is_edit: bool, version: int) -> Form:
    about = "ids", None, "id", None, "conversation", None, "version", str(version)
    return *heading, *("mood", None) * has_mood, *flatten(_flags(is_late, is_edit)), *about


def _mood(event: Event) -> tuple[str, ...]:
    return () if math.isnan(event.mood) else (f"{event.mood:z.4f}",)


def _flags(is_late: bool, is_edit: bool) -> dict[str, str]:
    return {name: "1" for name, is_set in (("late", is_late), ("edit", is_edit)) if is_set}


def _add_jobs(deeds: Deeds, event: Event, rule: BotRule, message: Fields, model: str, now: int) -> None:
    key, via = f"{model}:{event.entry}:{rule.name}", [*message.get("via", "").split(), model]
    fields = {name: message[name] for name in MESSAGE_FIELDS if name in message}
    fields |= {"label": event.label, "confidence": f"{event.confidence / CERTAIN:.4f}", "rule": rule.name}
    fields |= dict(zip(["mood"], _mood(event), strict=False)) | _flags(event.is_late, event.is_edit)
    fields |= {"idempotency_key": key, "via": " ".join(via), FIRST_SENT: first_sent(event.entry, message)}

    def job(**target: str) -> Job:
        return Job(key, event.entry, message["id"], fields, {**target, "queued": str(now)})

    if rule.copy_to_stream:
        deeds.copies.append(job(stream=rule.copy_to_stream))
    # Two models that copy to each other would never stop.
    if rule.copy_to_model and rule.copy_to_model not in via:
        deeds.copies.append(job(model=rule.copy_to_model))
    if rule.webhook:
        deeds.webhooks.append(job(url=rule.webhook, secret=rule.secret))
