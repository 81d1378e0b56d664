"""Checks that the server which holds a model is set up to keep it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from streamnb.errors import StoreError, StoreUnavailableError
from streamnb.store.commands import Command, to_text_dict
from streamnb.store.connection import Connection
from streamnb.store.findings import Finding, Level
from streamnb.store.keys import Keys

_OLDEST_MAJOR = 7
_NEARLY_FULL, _FULL = 0.8, 0.98
_SETTINGS = ("appendonly", "appendfsync", "maxmemory", "maxmemory-policy")

Facts = Mapping[str, str]


def read_facts(connection: Connection, keys: Keys) -> Facts:
    """Return what INFO and CONFIG say, under INFO's names. Managed servers deny either or both."""
    facts: dict[str, str] = {}
    for name in _SETTINGS:
        settings = to_text_dict(ask(connection, keys, ("CONFIG", "GET", name)) or [])
        facts |= {name.replace("-", "_"): value for name, value in settings.items()}
    if "appendonly" in facts:
        facts["aof_enabled"] = str(int(facts["appendonly"] == "yes"))
    report = (ask(connection, keys, ("INFO",)) or b"").decode(errors="replace")
    return facts | dict(re.findall(r"(?m)^(\w+):(\S*)", report))


def ask(connection: Connection, keys: Keys, command: Command) -> Any:
    """Return the reply of the model's server, or None if it refuses the command."""
    try:
        return connection.run(command, near=keys.model)[0]
    except StoreUnavailableError:
        raise
    except StoreError:
        return None


def check_server(facts: Facts) -> Iterator[Finding]:
    checks = (
        ("version", _version, "that it is Redis 7.0 or later, or Valkey"),
        ("persistence", _persistence, "that the append-only file is on"),
        ("eviction", _eviction, "that maxmemory-policy is noeviction"),
        ("memory", _memory, "that it has memory to spare"),
    )
    for name, check, wanted in checks:
        cure = f"See in your provider's console {wanted}."
        finding = Finding(name, "unchecked", "Could not check, as the server does not say.", cure)
        with suppress(KeyError, ValueError):
            finding = Finding(name, *check(facts))
        yield finding


def risks_of_loss(facts: Facts) -> list[Finding]:
    """Return the findings by which a restart or a full memory would lose much of a model."""
    return [
        finding
        for finding in check_server(facts)
        if finding.level == "problem" or (finding.check == "persistence" and facts.get("aof_enabled") == "0")
    ]


def _version(facts: Facts) -> tuple[Level, str, str]:
    name = "Valkey" if "valkey_version" in facts else "Redis"
    version = facts[f"{name.lower()}_version"]
    if int(version.partition(".")[0]) < _OLDEST_MAJOR:
        return "problem", f"{name} {version} lacks commands that streamnb needs.", "Upgrade to 7.0 or later."
    if facts.get("role") == "slave":
        return "problem", f"This {name} {version} is a replica.", "Point the URL at the primary."
    return "ok", f"{name} {version}.", ""


def _persistence(facts: Facts) -> tuple[Level, str, str]:
    if "err" in (facts.get("aof_last_write_status"), facts.get("rdb_last_bgsave_status")):
        return "problem", "The server's last write to its disk failed.", "Read its log, and free the disk."
    if facts["aof_enabled"] != "1":
        cause = "The append-only file is off, so a restart loses all since the last snapshot, if any."
        return "warning", cause, "Set appendonly to yes."
    if (sync := facts.get("appendfsync", "always")) != "always":
        cause = f"With appendfsync {sync}, a crash can lose the last acknowledged writes."
        return "warning", cause, "Set appendfsync to always, if that matters more than speed."
    return "ok", "The append-only file is on.", ""


def _eviction(facts: Facts) -> tuple[Level, str, str]:
    policy, cure = facts["maxmemory_policy"], "Set maxmemory-policy to noeviction."
    if policy == "noeviction":
        return "ok", "Nothing is evicted.", ""
    if not policy.startswith("allkeys"):
        return "warning", f"With {policy}, a full server evicts the work of an import or a rebuild.", cure
    if facts.get("maxmemory") == "0":
        return "warning", f"With {policy}, parts of the model could be evicted once maxmemory is set.", cure
    return "problem", f"With {policy}, a full server evicts parts of the model.", cure


def _memory(facts: Facts) -> tuple[Level, str, str]:
    used = int(facts["used_memory"]) - int(facts.get("mem_not_counted_for_evict", 0))
    if not (limit := int(facts["maxmemory"]) or int(facts.get("total_system_memory", 0))):
        return "ok", f"{used / 1e6:,.1f} MB are in use, with no limit.", ""
    cause = f"{used / 1e6:,.1f} of {limit / 1e6:,.1f} MB are in use."
    if used < _NEARLY_FULL * limit:
        return "ok", cause, ""
    level: Level = "problem" if used >= _FULL * limit else "warning"
    return level, f"{cause} A full server refuses writes.", "Give it more memory, or shorten the retention."
