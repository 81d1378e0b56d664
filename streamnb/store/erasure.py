"""Finds and deletes what a model's keys hold about some ids."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple, TypeVar

import msgspec

from streamnb.fields import FEEDBACK_PREFIX
from streamnb.model.likeness import bands
from streamnb.store.commands import Command, entry_order, script, to_dict
from streamnb.store.connection import Connection
from streamnb.store.cues import erase_cues
from streamnb.store.damage import decoded
from streamnb.store.examples import scan_examples
from streamnb.store.forgotten import note_forgotten
from streamnb.store.keys import GROUP, STREAMS, Keys
from streamnb.store.models import keys_of, new_token
from streamnb.store.outbox import Outbox
from streamnb.store.rejections import forgotten
from streamnb.store.served import erase_served
from streamnb.store.status import read_status
from streamnb.store.streams import is_position, latest, scan
from streamnb.store.talks import calm_talks, talk_key

T = TypeVar("T")

_AT_ONCE = 200
_INPUTS = ("messages", "feedback")
_SOURCES = {"results": "messages", "receipts": "feedback", "unconfirmed": "feedback"}
_WITHOUT_IDS = ("metrics", "health")


class Subject(NamedTuple):
    """What to forget: anything that has one of these."""

    ids: Collection[str] = ()
    conversations: Collection[str] = ()
    authors: Collection[str] = ()


class _Found(NamedTuple):
    entry: str
    id: str
    fields: Mapping[bytes, bytes]


class Erasure:
    def __init__(self, connection: Connection, model: str) -> None:
        self.erased = Counter[str]()
        """The entries deleted by stream, and as `unanswered`, those that got the error."""
        self._connection = connection
        self._model, self._keys = model, Keys(model)
        self._signatures: set[str] = set()
        self._erased_to = dict.fromkeys(_INPUTS, "0-0")

    def find_ids(self, subject: Subject) -> set[str]:
        ids = set(subject.ids)
        if not (subject.conversations or subject.authors):
            return ids
        wanted = {
            (f"{prefix}{name}".encode(), value.encode())
            for name, values in (("conversation", subject.conversations), ("author", subject.authors))
            for value in values
            for prefix in ("", "in:")
        }
        for name in STREAMS:
            if name not in _WITHOUT_IDS:
                ids.update(one.id for one in self._entries(name) if not wanted.isdisjoint(one.fields.items()))
        for name, example in scan_examples(self._connection, self._keys):
            verdicts = (example, *example.earlier)
            if any(
                one.conversation in subject.conversations or one.author in subject.authors for one in verdicts
            ):
                ids.add(name)
        return ids

    def copies_among(self, ids: Collection[str], source: str) -> set[str]:
        """Return those of another model's ids that it copied here. The others may mean something else."""
        return {
            one.id
            for one in self._entries("messages")
            if one.id in ids and source.encode() in one.fields.get(b"via", b"").split()
        }

    def note(self, ids: Iterable[str]) -> set[str]:
        """Store the ids until `finish`, and return them with any that an interrupted run left."""
        for some in in_steps(ids):
            self._connection.run(note_forgotten(self._keys, some))
        return set(map(bytes.decode, self._connection.run(("SMEMBERS", self._keys.forgetting))[0]))

    def erase_input(self, name: str, ids: Collection[str]) -> bool:
        """Erase what has come since the last call, and return whether there was any."""
        keys, group, before = self._keys, GROUP if name == "messages" else "", self.erased[name]
        # The newest entries may have been trimmed or erased already.
        after = self._erased_to[name]
        until = self._erased_to[name] = max(after, self._taken_to(name), self._end_of(name), key=entry_order)
        for some in in_steps(one for one in self._entries(name, after, until) if one.id in ids):
            erased = msgspec.json.encode([(one.entry, forgotten(name, one.entry, one.id)) for one in some])
            touched = [keys.model, keys.stream(name), keys.errors]
            [answered] = self._connection.run(script("erase", touched, group, new_token(), erased))
            self.erased.update({name: len(some), "unanswered": answered})
            if name == "messages":
                entries = {one.entry for one in some}
                erase_cues(self._connection, keys, entries)
                erase_served(self._connection, keys, entries)
                # A mood is made of its messages, and the alert on it goes with them.
                named = {one.fields.get(b"conversation", b"").decode(errors="replace") for one in some}
                self._connection.run(calm_talks(keys, named, new_token()))
                for one in some:
                    text, values = (
                        one.fields.get(part, b"").decode(errors="replace") for part in (b"text", b"values")
                    )
                    self._signatures.update(bands(text), bands(text, values))
        return self.erased[name] > before

    def erase_outputs(self, ids: Collection[str]) -> None:
        outboxes = self._keys.outbox("")
        for key in self._connection.perform(keys_of(self._model)):
            if key.startswith(outboxes):
                Outbox(self._connection, self._keys, key.removeprefix(outboxes)).erase(ids)
            elif key.startswith(self._keys.shadows):  # A rebuild that is under way then fails safely.
                self._connection.run(("UNLINK", key))
        # Receipts move from `unconfirmed` to `receipts`, so that goes first.
        for name in ("unconfirmed", *STREAMS):
            if name not in _INPUTS + _WITHOUT_IDS:
                found = self._entries(name)
                entries = [
                    one.entry for one in found if _is_about(one, ids) and not self._must_stay(name, one)
                ]
                self._delete(("XDEL", self._keys.stream(name)), entries)
                self.erased["receipts" if name == "unconfirmed" else name] += len(entries)

    def erase_talks(self, conversations: Iterable[str]) -> None:
        """A new head makes the bot start again, if it has read any of them and not yet acted."""
        keys = self._keys
        for some in in_steps(map(talk_key, conversations)):
            self._connection.run(
                ("HDEL", keys.talks, *some),
                ("HDEL", keys.older_talks, *some),
                ("HSET", keys.model, "bot_head", new_token()),
            )

    def finish(self, ids: Collection[str]) -> None:
        keys = self._keys
        for index in (keys.ids, keys.older_ids):
            self._delete(("HDEL", index), ids)
        for queue in ("audit", "unsure", "drawn"):
            self._delete(("ZREM", keys.review(queue)), ids)
        self._delete(("ZREM", keys.review("seen")), self._signatures)
        # A worker that has not read all of the log loads the model afresh.
        self._connection.run(("UNLINK", keys.log))
        self._delete(("SREM", keys.forgetting), ids)

    def _taken_to(self, name: str) -> str:
        status = self._connection.perform(read_status(self._keys))
        return status.delivered if name == "messages" else status.cursor

    def _end_of(self, name: str) -> str:
        found = self._connection.perform(latest(self._keys.stream(name)))
        return found[0].position if found else "0-0"

    def _must_stay(self, name: str, found: _Found) -> bool:
        """An input that came too late to be erased keeps its answer."""
        source = _SOURCES.get(name) or found.fields.get(b"stream", b"").decode(errors="replace")
        entry = found.fields.get(b"entry", b"").decode(errors="replace") or found.id
        is_newer = (
            source in _INPUTS
            and is_position(entry)
            and entry_order(entry) > entry_order(self._erased_to[source])
        )
        return is_newer or found.fields.get(b"code") == b"forgotten"

    def _entries(self, name: str, after: str = "0-0", until: str | None = None) -> Iterator[_Found]:
        """Yield a stream's entries as far as it reaches now, each with the id that it is about."""
        stream, prefix = self._keys.stream(name), FEEDBACK_PREFIX if name == "feedback" else ""
        until = until or self._end_of(name)
        for raw_entry, flat in scan(self._connection, stream, after, until) if until != after else ():
            entry, fields = raw_entry.decode(), to_dict(flat)
            own_id = fields.get(b"id", b"").decode(errors="backslashreplace")
            yield _Found(entry, own_id or prefix + entry, fields)

    def _delete(self, command: Command, members: Iterable[str | bytes]) -> None:
        for some in in_steps(members):
            self._connection.run((*command, *some))


def _is_about(found: _Found, ids: Collection[str]) -> bool:
    """An alert on a mood names several ids."""
    behind = decoded(found.fields.get(b"ids", b"[]"), list[str]) or ()
    return any(name in ids for name in (found.id, *behind))


def in_steps(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while some := list(islice(remaining, _AT_ONCE)):
        yield some
