"""Takes commands to the right server, and waits out a failover or a migration.

Nothing is written twice: a pipeline is sent again only if it provably wrote nothing.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from streamnb.errors import StoreError
from streamnb.store.address import Address, Node
from streamnb.store.commands import Command, Plan
from streamnb.store.exchanges import Exchange, Steps, ask, first_refusal
from streamnb.store.failures import NodeError
from streamnb.store.pipelines import all_or_nothing, fence, first_key, may_write, wrote_nothing
from streamnb.store.scanning import OnEveryPrimary
from streamnb.store.topology import Cluster, Topology, identify

T = TypeVar("T")

_FAILOVER_PATIENCE = 60.0
"""By default, Sentinel takes 30 seconds just to call a primary down."""
_ONE_SERVER_PATIENCE = 3.0
"""Short, because a lone server that refuses is more often the wrong one than failing over."""
_PAUSES = (0.0, 0.005, 0.02, 0.05, 0.1, 0.2)


class Router:
    def __init__(self, address: Address, patience: float | None) -> None:
        self._address = address
        self._patience = address.failover_timeout if patience is None else patience
        self._topology: Topology | None = None

    def topology(self) -> Steps[Topology]:
        if self._topology is None:
            self._topology = yield from self._persist(lambda _: identify(self._address))
        return self._topology

    def locate(self, key: str | None) -> Steps[Node]:
        topology = yield from self.topology()
        return (yield from self._persist(lambda _: topology.locate(key)))

    def run(self, commands: Sequence[Command], near: str | None = None) -> Steps[list[Any]]:
        topology = yield from self.topology()
        if isinstance(commands, OnEveryPrimary):
            plan = commands.plan
            return (yield from self._persist(lambda _: _on_every_primary(topology, plan)))
        key = first_key(commands)
        if key is None:
            topology.refresh()
        return (yield from self._persist(lambda again: _send(topology, commands, near or key, again)))

    def perform(self, plan: Plan[T]) -> Steps[T]:
        try:
            commands = next(plan)
            while True:
                try:
                    replies = yield from self.run(commands)
                except StoreError as failure:
                    commands = plan.throw(failure)
                else:
                    commands = plan.send(replies)
        except StopIteration as done:
            outcome: T = done.value
            return outcome

    def give_up(self, failure: NodeError) -> Exception:
        """Return the error to raise, and look for the right server next time."""
        self._take_note(failure)
        return failure.explain(self._address)

    def _persist(self, attempt: Callable[[bool], Steps[T]]) -> Steps[T]:
        start, failed = time.monotonic(), 0
        while True:
            try:
                return (yield from attempt(failed > 0))
            except NodeError as failure:
                patience = self._patience_with(failure)
                # A redirection is followed however little patience there is.
                is_due = (failure.code == "MOVED" and not failed) or time.monotonic() - start < patience
                if failure.may_have_written or not is_due:
                    raise self.give_up(failure) from None
                self._take_note(failure)
            yield _PAUSES[min(failed, len(_PAUSES) - 1)]
            failed += 1

    def _patience_with(self, failure: NodeError) -> float:
        can_fail_over = self._topology is not None and self._topology.can_fail_over
        # With nowhere else to ask, a server that is down is reported at once, unless the URL says to wait.
        waits_for_outage = can_fail_over or self._address.failover_timeout
        if not (failure.is_passing or (failure.is_outage and waits_for_outage)):
            return 0
        if self._patience is not None:
            return self._patience
        return _FAILOVER_PATIENCE if can_fail_over else _ONE_SERVER_PATIENCE

    def _take_note(self, failure: NodeError) -> None:
        if self._topology and (failure.is_passing or failure.is_outage):
            self._topology.doubt(failure)


def _send(topology: Topology, commands: Sequence[Command], key: str | None, again: bool) -> Steps[list[Any]]:
    node = yield from topology.locate(key)
    lead = fence(commands) if isinstance(topology, Cluster) else []
    commands = [*lead, *commands]
    try:
        if topology.can_fail_over or again:
            replies = yield from all_or_nothing(node, commands)
        else:
            replies = yield Exchange(node, commands)
    except NodeError as cut:
        cut.may_have_written = cut.sent and any(map(may_write, commands))
        raise
    if refusal := first_refusal(node, commands, replies):
        refusal.may_have_written = not wrote_nothing(commands, replies)
        raise refusal
    return replies[len(lead) :]


def _on_every_primary(topology: Topology, start: Callable[[], Plan[T]]) -> Steps[list[T]]:
    topology.refresh()
    outcomes: list[T] = []
    for node in (yield from topology.primaries()):
        plan = start()
        try:
            commands = next(plan)
            while True:
                commands = plan.send((yield from ask(node, *commands)))
        except StopIteration as done:
            outcomes.append(done.value)
    return outcomes
