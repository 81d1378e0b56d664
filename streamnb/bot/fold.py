"""Decides what the bot does about some answered messages, in the order of the stream."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, compress, groupby

import numpy as np
from msgspec import Struct, json

from streamnb.bot import decisions
from streamnb.bot.decisions import Records
from streamnb.config import FALLBACK, BotRule, Recipe
from streamnb.store.cues import CUE, Cues
from streamnb.store.talks import Talks, talk_key


class Event(Struct, gc=False):
    """A rule that fires, or with no rule, a change of mood."""

    entry: str
    confidence: int
    rule: BotRule | None
    mood: float
    """NaN if there is none."""
    is_late: bool
    replies: bool
    only_replies: bool
    """Whether the rule's other actions are resting."""
    is_silent: bool
    """Whether the message is one that no bot should reply to, however soon."""
    is_edit: bool
    behind: str
    """For a change of mood, the entries behind it, as JSON."""
    to_name: Sequence[str] = ()
    """The same entries, if any of them may have an id of its own."""
    is_sent_on: bool = False
    label: str = ""
    """Filled in only if the rule sends the message on."""


class Fold:
    def __init__(self, recipe: Recipe, records: Sequence[Cues], edits: Mapping[str, bool]) -> None:
        """`edits` says of each edit whether it only repeats an earlier version."""
        self._recipe, self._records = recipe, records
        names = [rule.name for rule in recipe.bot_rules]
        self._cues = np.frombuffer(b"".join(_for_rules(record, names) for record in records), CUE)
        self._messages = messages = np.zeros(len(self._cues), decisions.MESSAGE)
        keys, places = np.unique(np.append(self._cues["talk"], np.uint64(0)), return_inverse=True)
        self.talk_keys: list[bytes] = keys[1:].astype("<u8").view("V8").tolist()
        messages["talk"] = places[:-1] - 1
        if edits:
            versions = {None: decisions.ORIGINAL, False: decisions.EDIT, True: decisions.REPEAT}
            messages["version"] = [
                versions[edits.get(entry)] for record in records for entry in record.read(record.entries)
            ]

    def run(self, talks: Talks, now: int | None) -> list[Event]:
        """`talks` are those of `talk_keys`, and change in place. With no `now`, nothing is late."""
        recipe = self._recipe
        events = np.empty(len(self._cues) + int(np.bitwise_count(self._cues["rules"]).sum()), decisions.EVENT)
        count = decisions.decide(
            np.frombuffer(b"".join(record.entries for record in self._records), np.uint8),
            self._messages,
            self._cues,
            talks.records,
            talks.numbers,
            _rule_table(recipe.bot_rules),
            recipe.mood,
            recipe.conversation_idle * 1000.0,
            0.0 if now is None else now - recipe.reply_max_age * 1000.0,
            events,
        )
        return self._spell(events[:count])

    def _spell(self, events: Records) -> list[Event]:
        places, rules = events["message"], [*self._recipe.bot_rules, None]
        messages, behind = self._messages[places], int(events["behind_count"].sum())
        written = np.empty(len(events) + decisions.LONGEST_LISTED * behind, np.uint8)
        columns = (
            map("{}-{}".format, messages["at"].tolist(), messages["sequence"].tolist()),
            self._cues["confidence"][places].tolist(),
            map(rules.__getitem__, events["rule"].tolist()),
            np.where(self._recipe.mood, events["mood"], math.nan).tolist(),
            *(events[name].tolist() for name in ("late", "replies", "only_replies", "silent")),
            (messages["version"] == decisions.EDIT).tolist(),
            written[: decisions.write_behind(events, written)].tobytes().decode().split("\n"),
        )
        spelled = list(map(Event, *columns))
        for place in np.flatnonzero(events["has_ids_behind"]).tolist():
            spelled[place].to_name = json.decode(spelled[place].behind)
        is_sent_on = np.array([bool(rule and rule.sends_on) for rule in rules])[events["rule"]]
        is_sent_on &= ~events["only_replies"]
        for event, label in zip(
            compress(spelled, is_sent_on.tolist()), self._labels(places[is_sent_on]), strict=True
        ):
            event.label, event.is_sent_on = label, True
        return spelled

    def _labels(self, places: Records) -> Iterator[str]:
        """Yield those of the messages at these places, which ascend."""
        ends = list(accumulate(len(record.cues) for record in self._records))
        for number, own in groupby(places.tolist(), partial(bisect_right, ends)):
            labels = self._records[number].read(self._records[number].labels)
            yield from (labels[place - ends[number]] for place in own)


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
