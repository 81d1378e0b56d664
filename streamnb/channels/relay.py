"""Carries one model's replies and alerts to a platform."""

import logging
import threading
import time
from contextlib import suppress

from streamnb.channels.models import Models
from streamnb.channels.platform import RETRY_SECONDS, Place, Platform, UndeliveredError
from streamnb.errors import StreamnbError
from streamnb.schemas import Alert
from streamnb.store.commands import entry_order
from streamnb.store.keys import Keys
from streamnb.store.lookup import find_message
from streamnb.store.outbox import Job, Outbox
from streamnb.store.posts import note_post
from streamnb.store.streams import Entry
from streamnb.store.subscription import Subscription

log = logging.getLogger("streamnb.channels")

_FOR_STAFF = ("escalation", "handover", "rule")
_BLOCK_MS = 200
_LONGEST_QUOTE = 300


def outbox_for(models: Models, model: str, platform: str) -> Outbox:
    return Outbox(models.connection, Keys(model), platform)


def reply_job(key: str, id: str, text: str, place: Place, entry: str = "") -> Job:
    return Job(key, entry, id, {"text": text}, {"place": place.to_meta()})


class Pause:
    """A platform's `retry_after`. It holds back all that the bot sends, whichever model it is from."""

    until = 0.0


class Relay:
    def __init__(
        self, models: Models, model: str, platform: Platform, staff_chat: str | None, pause: Pause
    ) -> None:
        self._models, self._model, self._keys = models, model, Keys(model)
        self._platform, self._staff_chat, self._pause = platform, staff_chat, pause
        self._outbox = outbox_for(models, model, platform.name)
        streams = [self._keys.replies, *([self._keys.alerts] if staff_chat else [])]
        self._subscription = Subscription(models.connection, f"streamnb-{platform.name}", streams)
        self._subscription.join()

    def run(self, stop: threading.Event) -> None:
        is_busy = False
        while not stop.is_set():
            try:
                self._collect(1 if is_busy else _BLOCK_MS)
                is_busy = self._deliver_one()
            except StreamnbError as error:
                log.warning("Replies wait: %s", error)
                stop.wait(RETRY_SECONDS)

    def _collect(self, block_ms: int) -> None:
        entries = self._subscription.read(block_ms)
        self._outbox.add([job for entry in entries if (job := self._job_for(entry))])
        self._subscription.acknowledge(entries)

    def _job_for(self, entry: Entry) -> Job | None:
        fields, position = entry.fields, entry.position
        # Jobs that are due go in the order of their keys.
        key = "{:015}-{:06}".format(*entry_order(position))
        if entry.stream == self._keys.replies:
            place = Place.from_meta(fields.get("meta", ""))
            if place and place.platform == self._platform.name:
                return reply_job(key, fields["id"], fields["text"], place, position)
        elif fields.get("kind") in _FOR_STAFF:
            return Job(key, position, fields["id"], fields, {"queued": str(entry_order(position)[0])})
        return None

    def _deliver_one(self) -> bool:
        jobs = self._outbox.claim(1) if time.monotonic() >= self._pause.until else []
        for job in jobs:
            try:
                self._deliver(job)
            except UndeliveredError as error:
                if error.retry_after:
                    self._pause.until = time.monotonic() + error.retry_after
                log.warning("Not delivered, about %r: %s", job.id, error)
                self._outbox.failed(job, str(error), error.retry_after, error.is_final)
            except ValueError:
                # Any program may write a message's `meta`, and one bad job must not stop the rest.
                self._outbox.failed(
                    job, "Its fields are malformed. Leave `meta` to the adapter.", is_final=True
                )
            except StreamnbError:
                raise
            except Exception as error:  # An SDK can trip over a reply that it does not expect.
                self._outbox.failed(job, f"Posting failed with {type(error).__name__}. It may work later.")
            else:
                self._outbox.done([job])
        return bool(jobs)

    def _deliver(self, job: Job) -> None:
        if place := Place.from_meta(job.target.get("place", "")):
            if time.time() - place.at > self._models.recipe(self._model).reply_max_age:
                cause = "The message is older than `reply_max_age` by now. Have a person answer it."
                raise UndeliveredError(cause, is_final=True)
            self._post(job, place, job.fields["text"])
        elif self._staff_chat:
            alert = Alert.from_fields(job.fields)
            late = " (late)" if alert.late else ""
            mood = "" if alert.mood is None else f" Mood {alert.mood:+.2f}."
            headline = f"{(alert.rule if alert.kind == 'rule' else alert.kind)}{late}: {alert.detail}{mood}"
            self._post(job, Place(self._platform.name, self._staff_chat), headline, self._quote(alert))
        else:
            raise UndeliveredError("There is no staff chat for the alert. Give --staff-chat.", is_final=True)

    def _post(self, job: Job, place: Place, text: str, quote: str = "") -> None:
        posted = self._platform.send(place, text, quote)
        connection, keys = self._models.connection, Keys(self._models.first)
        with suppress(StreamnbError):  # It is posted, and failing now would post it again.
            if found := find_message(connection, keys, job.id):
                connection.perform(note_post(keys, place.id_of(posted), found.entry))

    def _quote(self, alert: Alert) -> str:
        """Texts are looked up only now, so that the outbox holds none for `forget` to miss."""
        lines = [f"In {alert.conversation}"] if alert.conversation else []
        for name in alert.ids or ():
            if found := find_message(self._models.connection, self._keys, name):
                text = " ".join(found.fields.get("text", "").split())
                lines.append(f"{name}  {text[:_LONGEST_QUOTE]}{'…' * (len(text) > _LONGEST_QUOTE)}")
        # The word joiner cannot be seen, and keeps a platform from finding a name there.
        return "\n".join(lines).replace("@", "@\u2060")
