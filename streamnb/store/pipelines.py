"""What a pipeline of commands touches, and whether it can safely be sent again."""

from collections.abc import Sequence
from typing import Any

from streamnb.store.address import Node
from streamnb.store.commands import Command
from streamnb.store.exchanges import Exchange, Steps
from streamnb.store.failures import code_of, was_turned_away

_KEY_START = "streamnb:{"
# Any other command with a key is taken for a write, which is the safe mistake.
_READS = frozenset(
    {"EVAL_RO", "EXISTS", "GET", "MEMORY", "MGET", "PTTL", "SCAN", "STRLEN", "TTL", "TYPE"}
    | {"HEXISTS", "HGET", "HGETALL", "HKEYS", "HLEN", "HMGET", "HRANDFIELD", "HSCAN", "HVALS"}
    | {"SCARD", "SISMEMBER", "SMEMBERS", "SMISMEMBER", "SSCAN"}
    | {"XINFO", "XLEN", "XPENDING", "XRANGE", "XREAD", "XREVRANGE"}
    | {"ZCARD", "ZCOUNT", "ZMSCORE", "ZRANGE", "ZRANGEBYLEX", "ZRANGEBYSCORE", "ZREVRANGE", "ZSCAN", "ZSCORE"}
)
_NOT_IN_A_TRANSACTION = frozenset({"MULTI", "EXEC", "WATCH", "WAIT", "WAITAOF", "XREAD", "XREADGROUP"})
"""They would nest, or no longer block."""


def first_key(commands: Sequence[Command]) -> str | None:
    """Return the first argument that is one of our keys. Redis's commands put keys before values."""
    for command in commands:
        for part in command:
            if isinstance(part, str) and part.startswith(_KEY_START):
                return part
            if isinstance(part, bytes) and part.startswith(_KEY_START.encode()):
                return part.decode(errors="replace")
    return None


def may_write(command: Command) -> bool:
    return command[0] == "EXEC" or (command[0] not in _READS and first_key([command]) is not None)


def wrote_nothing(commands: Sequence[Command], replies: list[Any]) -> bool:
    return all(
        was_turned_away(reply) or reply == b"QUEUED" or not may_write(command)
        for command, reply in zip(commands, replies, strict=True)
    )


def fence(commands: Sequence[Command]) -> list[Command]:
    """Return what to put before scripts, so that a cluster refuses them while their slot is migrating.

    It would start one whose keys are all still there, and stop it half-way for using a key that it had
    just emptied. A key that never exists counts as one that has left.
    """
    key = first_key([command for command in commands if command[0] == "EVAL"])
    return [("EXISTS", key.partition("}")[0] + "}:never")] if key else []


def all_or_nothing(node: Node, commands: Sequence[Command]) -> Steps[list[Any]]:
    """Exchange commands as a transaction, and return the replies that they would have had without one.

    Otherwise Redis could refuse one XADD and take the next, and sending the first again would reorder them.
    """
    end = len(commands)
    while end and first_key([commands[end - 1]]) is None:
        end -= 1  # Such as WAIT, which has to follow the transaction.
    body = commands[:end]
    if end < 2 or not any(map(may_write, body)) or any(name in _NOT_IN_A_TRANSACTION for name, *_ in body):
        return (yield Exchange(node, commands))
    opened, *replies = yield Exchange(node, [("MULTI",), *body, ("EXEC",), *commands[end:]])
    queued, outcome, rest = replies[:end], replies[end], replies[end + 1 :]
    if isinstance(opened, Exception):
        return queued + rest  # They ran one by one.
    if all(map(_lacks_memory, queued)) and not any(name == "XADD" for name, *_ in body):
        # A full Redis queues nothing, not even what frees memory. A migration would have been reported first.
        return (yield Exchange(node, commands))
    if isinstance(outcome, Exception):
        return [reply if isinstance(reply, Exception) else outcome for reply in queued] + rest
    return [*outcome, *rest]


def _lacks_memory(reply: object) -> bool:
    return isinstance(reply, Exception) and code_of(reply) == "OOM"
