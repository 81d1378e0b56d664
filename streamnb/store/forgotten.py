"""Remembers digests of the ids that `forget` erased, so that a stale copy cannot bring one back."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b

from streamnb.errors import InvalidInputError
from streamnb.schemas import Feedback
from streamnb.store.commands import Command, now_ms, script, to_dict
from streamnb.store.connection import Connection
from streamnb.store.examples import get_examples
from streamnb.store.keys import Keys
from streamnb.store.lookup import find_message
from streamnb.store.records import Example

_DIGESTS_PER_READ = 1_000


def note_forgotten(keys: Keys, ids: Sequence[str]) -> Command:
    pairs = (part for name in ids for part in (name, _digest(name)))
    return script("note_forgotten", [keys.forgetting, keys.forgotten], now_ms(), *pairs)


def forgotten_among(connection: Connection, keys: Keys, examples: Mapping[str, Example]) -> list[str]:
    """Return the ids that were erased after these examples of them were given."""
    erased_at: dict[bytes, bytes] = {}
    for page in connection.scan_hash(keys.forgotten, _DIGESTS_PER_READ):
        erased_at |= to_dict(page)
    return [name for name, one in examples.items() if one.at <= int(erased_at.get(_digest(name), -1))]


def refuse_forgotten(connection: Connection, keys: Keys, feedback: Feedback) -> None:
    """Refuse feedback that brings the content of an erased id, unless the id has been sent with it since."""
    name = feedback.id
    if name is None or not (feedback.text or feedback.values):
        return
    if not connection.run(("HEXISTS", keys.forgotten, _digest(name)))[0]:
        return
    message, [(_, example)] = find_message(connection, keys, name), get_examples(connection, keys, [name])
    held = (message and message.fields.get("text", ""), example and example.text)
    if (feedback.text or "") not in held:
        raise InvalidInputError(
            "forgotten", "This `id` was erased by `streamnb forget`. Skip it, or send its message again."
        )


def _digest(name: str) -> bytes:
    return blake2b(name.encode(), digest_size=8).hexdigest().encode()
