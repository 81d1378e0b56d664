"""Carries one model's replies and alerts to a platform."""

import logging
import threading
import time
from contextlib import suppress

from streamnb.channels.models import Models
from streamnb.channels.pauses import Pauses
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
from streamnb.store.talks import read_talk

log = logging.getLogger("streamnb.channels")

_FOR_STAFF = ("escalation", "handover", "rule")
_BLOCK_MS = 200
_LONGEST_QUOTE = 300
_CATCHING_UP = 2.0
"""Seconds after a start in which earlier replies wait, in case an agent has answered meanwhile."""


def outbox_for(models: Models, model: str, platform: str) -> Outbox:
    return Outbox(models.connection, Keys(model), platform)


def reply_job(key: str, id: str, text: str, place: Place, entry: str = "", **fields: str) -> Job:
    return Job(key, entry, id, {"text": text, **fields}, {"place": place.to_meta()})


class Relay:
    def __init__(
        self, models: Models, model: str, platform: Platform, staff_chat: str | None, pauses: Pauses
    ) -> None:
        self._models, self._model, self._keys = models, model, Keys(model)
        self._platform, self._staff_chat, self._pauses = platform, staff_chat, pauses
        self._started = time.time()
        self._outbox = outbox_for(models, model, platform.name)
        streams = [self._keys.replies, *([self._keys.alerts] if staff_chat else [])]
        self._subscription = Subscription(models.connection, f"streamnb-{platform.name}", streams)
        self._subscription.join()

    def run(self, stop: threading.Event) -> None:
        is_busy = False
        while not stop.is_set():
            try:
                self._collect(None if is_busy else _BLOCK_MS)
                is_busy = self._deliver_one()
            except StreamnbError as error:
                log.warning("Replies wait: %s", error)
                stop.wait(RETRY_SECONDS)

    def _collect(self, block_ms: int | None) -> None:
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
                conversation = fields.get("conversation", "")
                return reply_job(
                    key, fields["id"], fields["text"], place, position, conversation=conversation
                )
        elif fields.get("kind") in _FOR_STAFF:
            return Job(key, position, fields["id"], fields, {"queued": str(entry_order(position)[0])})
        return None

    def _deliver_one(self) -> bool:
        for job in (jobs := [] if self._pauses.seconds_left() else self._outbox.claim(1)):
            place = Place.from_meta(job.target.get("place", ""))
            chat = place.chat if place else self._staff_chat or ""
            wait = self._pauses.seconds_left(chat)
            if place and place.at < self._started - _CATCHING_UP:
                wait = max(wait, self._started + _CATCHING_UP - time.time())
            if wait:
                self._outbox.put_off(job, wait)
            else:
                self._try(job, place, chat)
        return bool(jobs)

    def _try(self, job: Job, place: Place | None, chat: str) -> None:
        try:
            self._deliver(job, place)
        except UndeliveredError as error:
            log.warning("Not delivered, about %r: %s", job.id, error)
            if error.retry_after and not error.is_final:
                self._pauses.refused(chat, error.retry_after)
                self._outbox.put_off(job, error.retry_after)
            else:
                self._outbox.failed(job, str(error), is_final=error.is_final)
        except ValueError:
            # Any program may write a message's `meta`, and one bad job must not stop the rest.
            self._outbox.failed(job, "Its fields are malformed. Leave `meta` to the adapter.", is_final=True)
        except StreamnbError:
            raise
        except Exception as error:  # An SDK can trip over a reply that it does not expect.
            self._outbox.failed(job, f"Posting failed with {type(error).__name__}. It may work later.")
        else:
            self._outbox.done([job])

    def _deliver(self, job: Job, place: Place | None) -> None:
        if place:
            talk = read_talk(Keys(self._models.first), job.fields.get("conversation", ""))
            if self._models.connection.perform(talk)["has_agent"]:
                log.info("Left out the reply to %r, since an agent has joined.", job.id)
                return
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
        self._pauses.accepted()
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
