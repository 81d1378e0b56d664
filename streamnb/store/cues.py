"""The bot's side of the store: the cues that workers leave as they answer, and the commit that takes them."""

from collections.abc import Iterable, Sequence, Set
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.store.commands import Command, Plan, flatten, now_ms, script, to_dict
from streamnb.store.connection import Connection
from streamnb.store.damage import Decoder, damaged
from streamnb.store.keys import GROUP, Keys
from streamnb.store.outbox import COPIES, WEBHOOKS, Job, scheduled
from streamnb.store.served import records_near

CUE = np.dtype(
    [
        ("talk", "<u8"),  # The key of its conversation.
        ("rules", "<u8"),  # A bit for each rule whose conditions it meets, the mood aside.
        ("first_sent", "<u8"),  # For a copy or a replay, the time of the original. Otherwise 0.
        ("confidence", "<u2"),
        ("role", "u1"),
        ("sign", "i1"),  # Which way its label moves a mood.
        *((name, "?") for name in ("silent", "late", "has_id")),
    ]
)
_POSITION = 40
_FETCHED_AT_ONCE = 1_000
_FRESH_MS = 10_000
"""A turn that an outage or a pause has held up for longer could reply to old messages."""


class Cues(NamedTuple):
    """A batch of answered messages, with no text, id or name."""

    entries: msgspec.Raw
    labels: msgspec.Raw
    """These stay JSON, as a string for each message of a turn would crowd the model out of the cache."""
    rules: list[str]
    """The names of the rules at that time, by bit."""
    cues: NDArray[Any]

    def read(self, column: msgspec.Raw) -> list[str]:
        """Return its entries or its labels."""
        if len(texts := _texts(bytes(column))) != len(self.cues):
            raise damaged(f"{_A_CUE} cannot be read")
        return texts


class Turn(NamedTuple):
    now: int
    model_head: str
    head: str
    position: str
    records: list[Cues]
    edits: dict[str, bool]
    """Whether each edit only repeats an earlier version."""


Form = tuple[str | None, ...]
"""An entry's names and values in turn, with None for each value that is yet to be filled in."""


class Entries:
    """Entries for one stream. Redis is far quicker if what they have in common comes once."""

    def __init__(self) -> None:
        self.forms: dict[Form, int] = {}
        self.fillings: list[int | str] = []

    def add(self, form: Form, *values: str) -> None:
        self.fillings.append(self.forms.setdefault(form, len(self.forms) + 1))
        self.fillings += values

    def outlines(self) -> list[dict[str, str]]:
        """Return each form's fields, with its blanks empty."""
        return [to_dict([part or "" for part in form]) for form in self.forms]


class Deeds(NamedTuple):
    replies: Entries
    alerts: Entries
    copies: list[Job]
    webhooks: list[Job]

    def encode(self, now: int) -> bytes:
        entries = ([[*part.forms], part.fillings] for part in (self.replies, self.alerts))
        return msgspec.json.encode([*entries, scheduled(self.copies, now), scheduled(self.webhooks, now)])


class Commit(NamedTuple):
    before: str
    after: str
    """The bot's heads on either side of it."""
    position: str
    talks: dict[bytes, bytes]
    deeds: bytes
    now: int
    """The time by which it judged what is late."""

    def command(self, keys: Keys, *, is_last: bool) -> Command:
        """It replies 1, or 0 if it has lost. The last of a worker's commits gives up the lease."""
        touched = [keys.model, keys.bot_lease, keys.talks, keys.cues, keys.edits]
        touched += [keys.replies, keys.alerts, *map(keys.outbox, (COPIES, WEBHOOKS))]
        place, times = (self.before, self.after, self.position), (self.now + _FRESH_MS, now_ms())
        return script("act", touched, *place, int(is_last), *times, self.deeds, *flatten(self.talks))


_A_CUE = "a cue of the bot's"
_heading = Decoder(tuple[msgspec.Raw, msgspec.Raw, list[str]], _A_CUE).decode
_texts = Decoder(list[str], _A_CUE).decode


def read_turn(keys: Keys, token: str, held: Commit | None) -> Plan[Turn | None]:
    """Read the cues that follow any commit that is not stored yet."""
    touched = [keys.model, keys.messages, keys.cues, keys.edits, keys.bot_lease]
    [reply] = yield [script("read_cues", touched, GROUP, now_ms(), token, held.position if held else "")]
    if not reply:
        return None
    now, model_head, head, records, edits = reply
    edited = {f"{int(edit[:20])}-{int(edit[20:_POSITION])}": len(edit) > _POSITION for edit in edits}
    position = records[-1][:_POSITION].decode()
    return Turn(int(now), model_head.decode(), head.decode(), position, list(map(_read, records)), edited)


def first_cue(keys: Keys) -> Plan[str]:
    """Return the first entry that the bot has yet to take of those answered, or ""."""
    [records] = yield [("ZRANGE", keys.cues, 0, 0)]
    return next((_entries_in(record)[0] for record in records), "")


def erase_cues(connection: Connection, keys: Keys, entries: Set[str]) -> None:
    """Blank the cues of these messages, so that they move no mood and rest no rule."""
    for record in records_near(connection, keys.cues, entries, _entries_in):
        kept = _read(record).cues.copy()
        kept[list(map(entries.__contains__, _entries_in(record)))] = 0
        connection.run(script("replace_member", [keys.cues], record, record[: -kept.nbytes] + kept.tobytes()))


def fetch_messages(
    keys: Keys, entries: Iterable[str], names: Sequence[str]
) -> Plan[dict[str, dict[str, str]]]:
    """Return these fields of the messages that still exist."""
    wanted, found = list(entries), dict[str, dict[str, str]]()
    for start in range(0, len(wanted), _FETCHED_AT_ONCE):
        asked = msgspec.json.encode([names, wanted[start : start + _FETCHED_AT_ONCE]])
        [reply] = yield [script("fetch", [keys.messages], asked)]
        # Fields that no worker has checked, such as `via`, may not be UTF-8.
        messages = msgspec.json.decode(reply.decode(errors="replace")) or {}
        found |= {entry: fields or {} for entry, fields in messages.items()}
    return found


def _entries_in(record: bytes) -> list[str]:
    cues = _read(record)
    return cues.read(cues.entries)


def _read(record: bytes) -> Cues:
    heading, _, cues = record[_POSITION:].partition(b"\n")
    entries, labels, rules = _heading(heading)
    if not 0 < heading.count(b"-", 0, len(entries) + 1) == len(cues) / CUE.itemsize:
        raise damaged(f"{_A_CUE} cannot be read")
    return Cues(entries, labels, rules, np.frombuffer(cues, CUE))
