"""Spells out the bot's decisions as replies, alerts and jobs."""

import math
from collections.abc import Mapping, Sequence

import msgspec

from streamnb.bot.decisions import ESCALATION
from streamnb.bot.fold import Event
from streamnb.config import FALLBACK, BotRule
from streamnb.fields import MESSAGE_FIELDS
from streamnb.model.bayes import CERTAIN
from streamnb.store.commands import to_dict
from streamnb.store.cues import Deeds
from streamnb.store.outbox import Job

Fields = Mapping[str, str]
ADDRESS_FIELDS = ("id", "conversation", "meta")
Address = tuple[str | None, str | None, str | None]
"""What a reply or an alert repeats of its message."""

_ESCALATION = ["kind", "escalation", "detail", "The conversation has turned negative."]
_RECOVERY = ["kind", "recovered", "detail", "The conversation has recovered."]
_NO_ANSWER = "The bot has no answer. A person is needed."


def address_of(message: Fields) -> Address:
    return message.get("id"), message.get("conversation"), message.get("meta")


def deeds_for(
    events: Sequence[Event],
    addresses: Mapping[str, Address],
    sent_on: Mapping[str, Fields],
    model: str,
    version: int,
    now: int,
) -> Deeds:
    """`sent_on` has the messages to copy or post. One that `forget` has erased sets off nothing."""
    deeds, stamp = Deeds([], [], [], []), ["version", str(version)]
    replied = {event.entry for event in events if event.replies}
    for event in events:
        entry, rule = event.entry, event.rule
        if entry not in addresses:
            continue
        own_id, conversation, meta = addresses[entry]
        about = ["id", own_id or entry, "conversation", conversation or ""]
        if rule and event.replies:
            echo = [] if meta is None else ["meta", meta]
            deeds.replies.append([*about, "text", rule.reply or "", "rule", rule.name, *echo])
        if rule is None or rule.alert or rule.name == FALLBACK:
            listed = event.behind
            if event.to_name or not listed:
                ids = [addresses[behind][0] or behind for behind in event.to_name if behind in addresses]
                listed = msgspec.json.encode(ids or [own_id or entry]).decode()
            deeds.alerts.append([*_heading(event), *_context(event), "ids", listed, *about, *stamp])
        if rule and entry in sent_on and rule.sends_on:
            silent = {"silent": "1"} if event.is_silent or entry in replied else {}
            _add_jobs(deeds, event, rule, {"id": entry, **sent_on[entry], **silent}, model, now)
    return deeds


def _heading(event: Event) -> Sequence[str]:
    if event.rule is None:
        return _ESCALATION if event.mood <= ESCALATION else _RECOVERY
    kind = "handover" if event.rule.name == FALLBACK else "rule"
    return "kind", kind, "detail", event.rule.alert or _NO_ANSWER, "rule", event.rule.name


def _context(event: Event) -> list[str]:
    context = [] if math.isnan(event.mood) else ["mood", f"{event.mood:z.4f}"]
    if event.is_late:
        context += "late", "1"
    if event.is_edit:
        context += "edit", "1"
    return context


def _add_jobs(deeds: Deeds, event: Event, rule: BotRule, message: Fields, model: str, now: int) -> None:
    key, via = f"{model}:{event.entry}:{rule.name}", [*message.get("via", "").split(), model]
    fields = {name: message[name] for name in MESSAGE_FIELDS if name in message}
    fields |= {"label": event.label, "confidence": f"{event.confidence / CERTAIN:.4f}", "rule": rule.name}
    fields |= {**to_dict(_context(event)), "idempotency_key": key, "via": " ".join(via)}

    def job(**target: str) -> Job:
        return Job(key, event.entry, message["id"], fields, {**target, "queued": str(now)})

    if rule.copy_to_stream:
        deeds.copies.append(job(stream=rule.copy_to_stream))
    # Two models that copy to each other would never stop.
    if rule.copy_to_model and rule.copy_to_model not in via:
        deeds.copies.append(job(model=rule.copy_to_model))
    if rule.webhook:
        deeds.webhooks.append(job(url=rule.webhook, secret=rule.secret))
