"""Hands out messages from the review queues, and takes labels for them."""

from typing import Self

from streamnb.client.sync import Client
from streamnb.fields import parse_values
from streamnb.model.labels import LabelRules
from streamnb.schemas import Queue, ReviewItem, Ticket
from streamnb.store.commands import entry_order
from streamnb.store.examples import get_examples
from streamnb.store.keys import Keys
from streamnb.store.models import require_model
from streamnb.store.review import ReviewQueues
from streamnb.store.served import find_served
from streamnb.store.snapshot import read_snapshot


class Reviewer:
    """One person's review. `by` is their name, and `url` and `model` are as for `Client`."""

    def __init__(self, by: str, url: str | None = None, model: str | None = None) -> None:
        self.by = by
        self.client = Client(url, model)
        self._keys = Keys(self.client.model)
        self._connection = self.client.connection
        self._connection.perform(require_model(self.client.model))
        self._queues = ReviewQueues(self._connection, self._keys)

    def labels(self) -> list[str]:
        """Return the labels to choose from, in alphabetical order."""
        snapshot = self._connection.perform(read_snapshot(self.client.model))
        return [label.name for label in snapshot.known_labels().values()]

    def take(self, queue: Queue) -> ReviewItem | None:
        """Return the next message, which nobody else will get, or None if the queue is empty."""
        while drawn := self._queues.draw(queue):
            message_id, priority = drawn
            if item := self._item(queue, message_id, priority):
                return item
        return None

    def peek(self, queue: Queue, count: int) -> tuple[int, list[ReviewItem]]:
        """Return the length of a queue and its first messages, without taking them."""
        length, first = self._queues.peek(queue, count)
        return length, list(filter(None, (self._item(queue, *one) for one in first)))

    def _item(self, queue: Queue, message_id: str, priority: float) -> ReviewItem | None:
        versions = find_served(self._connection, self._keys, [message_id]).get(message_id)
        [(_, example)] = get_examples(self._connection, self._keys, [message_id])
        # The audit must ask even about what was corrected, or it would miss just the mistakes.
        if versions and (example is None or (queue == "audit" and example.audit is None)):
            _, fields, served, _ = versions[-1]
            guess = served if queue == "unsure" and served else None
            return ReviewItem(
                id=message_id,
                text=fields.get("text", ""),
                values=parse_values(fields["values"]) if "values" in fields else None,
                queue=queue,
                guess=guess,
                priority=priority,
            )
        return None

    def label(self, item: ReviewItem, label: str) -> Ticket:
        """Queue the label as feedback. For an audit message, it counts in the `audit` metrics."""
        snapshot = self._connection.perform(read_snapshot(self.client.model))
        # Refused now, the message can still get another label. Refused by a worker, it would be lost.
        LabelRules(snapshot.recipe).resolve(label, snapshot.known_labels())
        return self.client.feedback(
            item.id, label, by=self.by, sample="audit" if item.queue == "audit" else None
        )

    def undo(self, ticket: Ticket) -> Ticket:
        """Take back the label with this ticket. Any label that it replaced comes back."""
        return self.client.feedback(ticket.id, by=self.by, undo=entry_order(ticket.entry)[0])

    def put_back(self, item: ReviewItem) -> None:
        """Leave a message for someone else. One that is neither labelled nor put back is skipped for good."""
        self._queues.put_back(item.queue, item.id, item.priority)

    def close(self) -> None:
        self.client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
