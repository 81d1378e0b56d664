"""Decides what the bot does about some answered messages, in the order of the stream."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
from msgspec import Struct, json

from streamnb.bot import decisions
from streamnb.bot.decisions import Records
from streamnb.config import FALLBACK, BotRule, Recipe
from streamnb.fields import label_key
from streamnb.store.cues import CUE, Cues
from streamnb.store.talks import Talks, talk_key

_SIGNS = {"negative": -1, "positive": 1, "": decisions.UNFELT}


class Event(Struct, gc=False):
    """A rule that fires, or with no rule, a change of mood."""

    entry: str
    label: str
    confidence: int
    rule: BotRule | None
    mood: float
    """NaN if there is none."""
    is_late: bool
    replies: bool
    is_silent: bool
    """Whether the message is one that no bot should reply to, however soon."""
    is_edit: bool
    behind: str
    """For a change of mood, the entries behind it, as JSON."""
    to_name: Sequence[str] = ()
    """The same entries, if any of them may have an id of its own."""


class Fold:
    def __init__(self, recipe: Recipe, records: Sequence[Cues], edits: Mapping[str, bool]) -> None:
        """`edits` says of each edit whether it only repeats its original."""
        self._recipe = recipe
        self._entries = list(chain.from_iterable(record.entries for record in records))
        self._labels = list(chain.from_iterable(record.labels for record in records))
        names = [rule.name for rule in recipe.bot_rules]
        self._cues = np.frombuffer(b"".join(_for_rules(record, names) for record in records), CUE)
        self._messages = messages = np.zeros(len(self._cues), decisions.MESSAGE)
        keys, places = np.unique(np.append(self._cues["talk"], np.uint64(0)), return_inverse=True)
        self.talk_keys: list[bytes] = keys[1:].astype("<u8").view("V8").tolist()
        messages["talk"], messages["sign"] = places[:-1] - 1, decisions.UNFELT
        if recipe.mood:
            signs = {label: _SIGNS.get(label_key(label), 0) for label in set(self._labels)}
            messages["sign"] = np.fromiter(map(signs.get, self._labels), np.int8, len(messages))
        if edits:
            versions = {None: decisions.ORIGINAL, False: decisions.EDIT, True: decisions.REPEAT}
            messages["version"] = [versions[edits.get(entry)] for entry in self._entries]

    def run(self, talks: Talks, now: int | None) -> list[Event]:
        """`talks` are those of `talk_keys`, and change in place. With no `now`, nothing is late."""
        recipe = self._recipe
        events = np.empty(len(self._cues) + int(np.bitwise_count(self._cues["rules"]).sum()), decisions.EVENT)
        count = decisions.decide(
            np.frombuffer(" ".join(self._entries).encode(), np.uint8),
            self._messages,
            self._cues,
            talks.records,
            talks.numbers,
            _rule_table(recipe.bot_rules),
            recipe.conversation_idle * 1000.0,
            0.0 if now is None else now - recipe.reply_max_age * 1000.0,
            events,
        )
        return self._spell(events[:count])

    def _spell(self, events: Records) -> list[Event]:
        places, rules = events["message"], [*self._recipe.bot_rules, None]
        written = np.empty(
            len(events) + decisions.LONGEST_LISTED * int(events["behind_count"].sum()), np.uint8
        )
        columns = (
            map(self._entries.__getitem__, places.tolist()),
            map(self._labels.__getitem__, places.tolist()),
            self._cues["confidence"][places].tolist(),
            map(rules.__getitem__, events["rule"].tolist()),
            np.where(self._recipe.mood, events["mood"], math.nan).tolist(),
            *(events[name].tolist() for name in ("late", "replies", "silent")),
            (self._messages["version"][places] == decisions.EDIT).tolist(),
            written[: decisions.write_behind(events, written)].tobytes().decode().split("\n"),
        )
        spelled = list(map(Event, *columns))
        for place in np.flatnonzero(events["has_ids_behind"]).tolist():
            spelled[place].to_name = json.decode(spelled[place].behind)
        return spelled


def _for_rules(record: Cues, names: list[str]) -> bytes:
    """Return the cues with a bit for each rule as they are now."""
    if record.rules == names:
        return record.cues.tobytes()
    cues, fitted = record.cues.copy(), record.cues["rules"]
    fitting = {name: fitted >> old & 1 for old, name in enumerate(record.rules)}
    for gone in fitting.keys() - {*names, FALLBACK} if FALLBACK in fitting else ():
        fitting[FALLBACK] &= ~fitting[gone]  # It may have been the answer.
    cues["rules"] = sum(fitting.get(name, 0) << new for new, name in enumerate(names))
    return cues.tobytes()


def _rule_table(rules: Sequence[BotRule]) -> Records:
    rows = [
        (
            *(int.from_bytes(talk_key(rule.name)), 1 << number, number),
            math.inf if rule.mood_below is None else rule.mood_below,
            -math.inf if rule.mood_above is None else rule.mood_above,
            rule.cooldown * 1000,
            (rule.mood_below, rule.mood_above) != (None, None),
            rule.reply is not None,
            bool(rule.alert or rule.sends_on or rule.name == FALLBACK),
            rule.name == FALLBACK,
        )
        for number, rule in enumerate(rules)
    ]
    return np.array(sorted(rows, key=lambda row: row[-1]), decisions.RULE)
