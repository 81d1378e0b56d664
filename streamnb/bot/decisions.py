"""The compiled part of the fold: what each message does to its conversation, and which rules fire.

Time comes from entry ids, so the outcome does not depend on which worker was faster, or on when it ran.
Only lateness does.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.fields import ROLES
from streamnb.model.bayes import CERTAIN
from streamnb.model.digits import read_number, write_number
from streamnb.model.jit import kernel, step
from streamnb.store.talks import MOST_BEHIND, TALK_NUMBERS

Records = NDArray[Any]

ESCALATION, RECOVERY = -0.3, -0.1
UNFELT = 2
"""The sign of a message that moves no mood."""
ORIGINAL, EDIT, REPEAT = range(3)
MOOD = -1
"""Stands for the rule of an event that is a change of mood."""

MESSAGE = np.dtype([("at", "u8"), ("sequence", "u8"), ("talk", "i8"), ("version", "i1")])
"""What the fold knows beside the cue. `talk` is a place among the talks, or -1."""
RULE = np.dtype(
    [
        ("key", "u8"),
        ("bit", "u8"),
        ("number", "i8"),
        *((name, "f8") for name in ("mood_below", "mood_above", "cooldown_ms")),
        *((name, "?") for name in ("needs_mood", "replies", "does_more", "hands_over")),
    ]
)
EVENT = np.dtype(
    [
        *((name, "i8") for name in ("message", "rule", "behind_count")),
        ("mood", "f8"),  # NaN with no conversation.
        *((name, "?") for name in ("late", "replies", "only_replies", "silent", "has_ids_behind")),
        ("behind", "u8", (MOST_BEHIND, 2)),
    ]
)

_KEPT = 0.75
_LEAST_CONFIDENCE = 0.6 * CERTAIN
"""So that three negative messages in a row are always enough."""
_HALF_LIFE_MS = 6 * 3_600_000
_FEWEST_BEHIND = 3
_HANDOVER_MS = 3_600_000
"""If no agent has joined by then, the bot answers again, and may ask for a person again."""
_ONE = np.uint64(1)
_USER, _AGENT = ROLES.index("user"), ROLES.index("agent")
LONGEST_LISTED = len(f'["{2**64}-{2**64}"]')
_OPEN, _CLOSE, _QUOTE, _COMMA, _DASH, _NEWLINE = b'[]",-\n'


@kernel
def decide(
    entries: NDArray[np.uint8],
    messages: Records,
    cues: Records,
    talks: Records,
    numbers: NDArray[np.uint64],
    rules: Records,
    has_mood: bool,
    idle_ms: float,
    late_before: float,
    events: Records,
) -> int:
    """Take messages in order, given their entry ids as JSON. Return the number of events.

    `talks` and `numbers` are two views of Talks. The last, which is blank, stands for no conversation.
    """
    count = read = 0
    for index in range(len(messages)):
        message, cue = messages[index], cues[index]
        message["at"], read = read_number(entries, read)
        message["sequence"], read = read_number(entries, read)
        talk, row = talks[message["talk"]], numbers[message["talk"]]
        is_late = cue["late"] or message["at"] < late_before or 0 < cue["first_sent"] < late_before
        if cue["talk"]:
            if float(message["at"]) - talk["at"] > idle_ms:
                for place in range(len(row)):
                    row[place] = 0
            _arrive(talk, message, cue)
            is_felt = (
                cue["role"] == _USER and has_mood and cue["sign"] != UNFELT and message["version"] == ORIGINAL
            )
            if is_felt and _feel(talk, message, cue):
                _begin(events[count], index, MOOD, talk["mood"], is_late)
                _turn_around(talk, events[count])
                count += 1
        if cue["rules"] and message["version"] != REPEAT:
            count = _fire(rules, talk, row, message, cue, index, is_late, events, count)
    return count


@kernel
def write_behind(events: Records, out: NDArray[np.uint8]) -> int:
    """Write a line for each event, with any entries behind it as JSON. Return the length written."""
    at = 0
    for index in range(len(events)):
        event = events[index]
        for place in range(event["behind_count"]):
            out[at], out[at + 1] = _COMMA if place else _OPEN, _QUOTE
            at = write_number(event["behind"][place, 0], out, at + 2)
            out[at] = _DASH
            at = write_number(event["behind"][place, 1], out, at + 1)
            out[at], out[at + 1] = _QUOTE, _CLOSE
            at += 1 + (place + 1 == event["behind_count"])
        out[at] = _NEWLINE
        at += 1
    return at


@step
def _arrive(talk: Any, message: Any, cue: Any) -> None:
    if talk["mood"] and message["at"] > talk["at"]:
        talk["mood"] *= np.exp2(-float(message["at"] - talk["at"]) / _HALF_LIFE_MS)
    talk["at"], talk["sequence"] = message["at"], message["sequence"]
    talk["has_agent"] |= cue["role"] == _AGENT
    talk["has_ids"] |= cue["has_id"]


@step
def _feel(talk: Any, message: Any, cue: Any) -> bool:
    """Move the mood, and return whether that starts or ends an episode."""
    sign, is_negative = cue["sign"], cue["sign"] < 0
    if is_negative:
        # An episode that faded with no word of recovery must not hide the next.
        if talk["escalated"] and message["at"] - talk["complained_at"] > _HALF_LIFE_MS:
            talk["escalated"], talk["behind_count"] = False, 0
        talk["complained_at"] = message["at"]
    # Earlier goodwill does not hide present anger.
    kept = 0.0 if is_negative and talk["mood"] > 0 else talk["mood"] * _KEPT
    talk["mood"] = mood = kept + sign * (1 - _KEPT) / CERTAIN * max(cue["confidence"], _LEAST_CONFIDENCE)
    if is_negative == talk["escalated"]:
        if is_negative or mood > RECOVERY:
            talk["behind_count"] = 0
        return False
    _put_behind(talk, message)
    if is_negative:
        return bool(mood <= ESCALATION and talk["behind_count"] >= _FEWEST_BEHIND)
    # An order number or an address calms the figure, but is no sign of recovery.
    return bool(mood > RECOVERY and sign > 0)


@step
def _put_behind(talk: Any, message: Any) -> None:
    last = min(talk["behind_count"], MOST_BEHIND - 1)
    for place in range(last if talk["behind_count"] >= MOST_BEHIND else 0):
        _copy_behind(talk, place + 1, talk, place)
    talk["behind"][last, 0], talk["behind"][last, 1] = message["at"], message["sequence"]
    talk["behind_count"] = last + 1


@step
def _turn_around(talk: Any, event: Any) -> None:
    for place in range(MOST_BEHIND):
        _copy_behind(talk, place, event, place)
    event["behind_count"], talk["behind_count"] = talk["behind_count"], 0
    event["has_ids_behind"], talk["escalated"] = talk["has_ids"], not talk["escalated"]


@step
def _copy_behind(source: Any, place: int, target: Any, new_place: int) -> None:
    for part in range(2):
        target["behind"][new_place, part] = source["behind"][place, part]


@step
def _fire(
    rules: Records,
    talk: Any,
    row: Any,
    message: Any,
    cue: Any,
    index: int,
    is_late: bool,
    events: Records,
    count: int,
) -> int:
    """The fallback is the last of the rules."""
    has_talk, is_answered = cue["talk"] != 0, False
    with_person = talk["has_agent"] or talk["at"] < talk["handed_over_until"]
    is_silent = with_person or cue["silent"] or message["version"] == EDIT
    for place in range(len(rules)):
        rule = rules[place]
        if not cue["rules"] & rule["bit"] or (rule["hands_over"] and (is_answered or is_silent)):
            continue
        if rule["needs_mood"] and not (has_talk and rule["mood_above"] < talk["mood"] < rule["mood_below"]):
            continue
        replies = rule["replies"] and not (is_answered or is_silent or is_late)
        # A rule that rests still counts as the answer, or a worse one would speak in its place.
        is_answered |= rule["replies"]
        # The reply rests apart from the other actions, which can happen without it.
        replies = replies and (not has_talk or _end_rest(row, talk["at"], rule, rule["key"] ^ _ONE, rules))
        does_more = rule["does_more"] and (
            not has_talk or _end_rest(row, talk["at"], rule, rule["key"], rules)
        )
        if not (replies or does_more):
            continue
        event = events[count]
        _begin(event, index, rule["number"], talk["mood"] if has_talk else np.nan, is_late)
        event["replies"], event["only_replies"], event["silent"] = replies, not does_more, is_silent
        count += 1
        if has_talk and rule["hands_over"] and does_more:
            talk["handed_over_until"] = float(talk["at"]) + _HANDOVER_MS
    return count


@step
def _end_rest(row: NDArray[np.uint64], now: np.uint64, rule: Any, key: np.uint64, rules: Records) -> bool:
    """Note in a conversation's row that a part of a rule fires now, unless it is still cooling down."""
    if not rule["cooldown_ms"]:
        return True
    place = _place_of(row, key, rules)
    if row[place] == key and float(now) - row[place + 1] < rule["cooldown_ms"]:
        return False
    row[place], row[place + 1] = key, now
    return True


@step
def _place_of(row: NDArray[np.uint64], key: np.uint64, rules: Records) -> int:
    """Return the rule's own place, or else a free one, or else that of a rule that is gone."""
    for place in range(TALK_NUMBERS, len(row), 2):
        if row[place] == key or not row[place]:
            return place
    for place in range(TALK_NUMBERS, len(row), 2):
        is_in_use = False
        for other in range(len(rules)):
            is_in_use |= (rules[other]["key"] ^ row[place]) <= _ONE
        if not is_in_use:
            return place
    return TALK_NUMBERS


@step
def _begin(event: Any, message: int, rule: int, mood: float, is_late: bool) -> None:
    event["message"], event["rule"], event["mood"], event["late"] = message, rule, mood, is_late
    event["replies"] = event["only_replies"] = event["silent"] = event["has_ids_behind"] = False
    event["behind_count"] = 0
