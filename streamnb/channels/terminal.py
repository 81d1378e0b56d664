"""A conversation with the bot, one line at a time. Each line's consequences come before the next is read."""

import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from streamnb.channels.models import Models
from streamnb.client.operations import TIMEOUT
from streamnb.client.sync import Client
from streamnb.errors import InvalidInputError, NoAnswerError
from streamnb.schemas import Alert, Reply, Result
from streamnb.store.commands import entry_order, to_text_dict
from streamnb.store.keys import Keys
from streamnb.store.lookup import find_message, find_result
from streamnb.store.outbox import COPIES
from streamnb.store.streams import latest, scan

Record = dict[str, Any]

COMMANDS = "/label LABEL corrects the last message, /unlabel takes that back, /new starts afresh, /quit ends."
_AUTHOR = "chat"
_COPY_SECONDS = 5.0


class Chat:
    def __init__(self, models: Models, clients: Mapping[str, Client]) -> None:
        self._models, self._clients, self._connection = models, clients, models.connection
        self._labelled = ""
        self._begin()

    def hear(self, line: str) -> Iterator[Record]:
        verb, _, rest = line.partition(" ")
        if verb in ("/label", "/unlabel"):
            yield from self._teach(rest if verb == "/label" else None)
        elif verb == "/new":
            self._begin()
            yield {"kind": "new", "conversation": self._conversation}
        elif verb.startswith("/") and verb[1:].isalpha():
            raise InvalidInputError("bad_field", f"There is no such command. {COMMANDS}")
        else:
            yield from self._say(line)

    def _begin(self) -> None:
        self._conversation, self._last = f"chat:{secrets.token_hex(6)}", ""

    def _say(self, text: str) -> Iterator[Record]:
        first, *others = self._models.names
        marks = {model: self._marks(Keys(model)) for model in self._models.names}
        ticket = self._clients[first].send(text, conversation=self._conversation, author=_AUTHOR)
        result = self._clients[first].result(ticket)
        self._last = ticket.id
        yield from self._outcome(first, result, ticket.entry, marks[first])
        for model in others:
            if copy := self._answer_to_copy(model):
                yield from self._outcome(model, copy, copy.entry or "", marks[model])

    def _marks(self, keys: Keys) -> dict[str, str]:
        ends = {stream: self._connection.perform(latest(stream)) for stream in (keys.replies, keys.alerts)}
        return {stream: last[0].position if last else "0-0" for stream, last in ends.items()}

    def _outcome(self, model: str, result: Result, entry: str, marks: Mapping[str, str]) -> Iterator[Record]:
        recipe, client, keys = self._models.recipe(model), self._clients[model], Keys(model)

        def is_taken() -> bool:
            talk = client.conversation(self._conversation)
            return talk is not None and entry_order(talk.entry) >= entry_order(entry)

        if recipe.has_bot:
            _await(is_taken)
        talk = client.conversation(self._conversation)
        state = {"mood": round(talk.mood, 4)} if talk and recipe.mood else {}
        state |= {"with_person": True} if talk and talk.with_person else {}
        yield {"kind": "result", "model": model, **result.model_dump(exclude_none=True), **state}
        for stream, schema in ((keys.replies, Reply), (keys.alerts, Alert)):
            for _, flat in scan(self._connection, stream, marks[stream]):
                if (fields := to_text_dict(flat)).get("conversation") == self._conversation:
                    yield {
                        "kind": "reply",
                        "model": model,
                        **schema.from_fields(fields).model_dump(exclude_none=True),
                    }

    def _answer_to_copy(self, model: str) -> Result | None:
        keys, outboxes = Keys(model), [Keys(name).outbox(COPIES) for name in self._models.names]
        # There may be no copy, and others' copies may keep an outbox from ever being empty.
        _wait(lambda: not any(self._connection.run(("EXISTS", key))[0] for key in outboxes), _COPY_SECONDS)
        found = None

        def is_settled() -> bool:
            nonlocal found
            found = find_message(self._connection, keys, self._last)
            return found is None or found.served is not None

        _await(is_settled)
        if found and found.served:
            return Result.from_fields(find_result(self._connection, keys, found.served))
        return None

    def _teach(self, label: str | None) -> Iterator[Record]:
        if not (about := self._labelled if label is None and self._labelled else self._last):
            raise InvalidInputError("missing_field", "There is no message to label. Write one first.")
        for model in self._models.taught(label):
            client = self._clients[model]
            receipt = client.receipt(client.feedback(about, label, by=_AUTHOR, retract=label is None))
            self._labelled = "" if label is None else about
            yield {"kind": "receipt", "model": model, **receipt.model_dump()}


def _wait(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (is_met := condition()) and time.monotonic() < deadline:
        time.sleep(0.005)
    return is_met


def _await(condition: Callable[[], bool]) -> None:
    if not _wait(condition, TIMEOUT):
        raise NoAnswerError(f"The bot did not act in {TIMEOUT:g} s. See the backlog with `streamnb status`.")
