"""Turns a platform's events into messages and feedback."""

import logging
import re
import time

from streamnb.channels.models import Models
from streamnb.channels.platform import Event, Place, Post, Reaction, Staff
from streamnb.channels.relay import outbox_for, reply_job
from streamnb.errors import InvalidInputError
from streamnb.schemas import Feedback, Message
from streamnb.store.admission import admit_command, admit_message, admit_verdict
from streamnb.store.keys import Keys
from streamnb.store.posts import subject_of

log = logging.getLogger("streamnb.channels")

# Slack keeps "/" for its own commands, which cannot be used in a thread.
_COMMAND = re.compile(r"[/!](?P<verb>label|unlabel)(?:@\w+)?(?:\s+(?P<rest>.*))?", re.DOTALL)


class Reception:
    def __init__(self, models: Models, staff: Staff) -> None:
        self._models, self._staff = models, staff
        self._perform = models.connection.perform

    def take(self, event: Event) -> None:
        """Return once the event is stored or is known to be of no use. Raise if it must come again."""
        is_staff = event.author in self._staff.members
        try:
            if isinstance(event, Reaction):
                if is_staff:
                    self._react(event)
            elif is_staff and (command := _COMMAND.fullmatch(event.text.strip())):
                if not event.is_edit:
                    self._obey(event, command["verb"], (command["rest"] or "").split())
            # An agent's voice note has no text, but joins the conversation all the same.
            elif (event.text.strip() or (is_staff and event.parent)) and event.place.chat != self._staff.chat:
                self._store(event, is_staff)
        except InvalidInputError as error:
            log.warning("Left out %s: %s", event.place.id_of(event.place.message), error)

    def _store(self, post: Post, is_staff: bool) -> None:
        place, model = post.place, self._models.first
        # Workers know only when it reached the stream, which after an outage is much later.
        is_old = time.time() - place.at > self._models.recipe(model).reply_max_age
        fields = {
            "id": place.id_of(place.message),
            "text": post.text,
            "conversation": f"{place.platform}:{(is_staff and post.joins) or post.conversation}",
            "author": _who(post),
            "role": "agent" if is_staff else "user",
            "meta": place.to_meta(),
            "silent": post.is_edit,
            "late": is_old,
        }
        if is_staff and post.joins and post.parent and (subject := self._subject_of(place, post.parent)):
            fields["conversation"] = subject.get("conversation", fields["conversation"])
        self._perform(admit_message(Keys(model), Message.parse(fields), post.order))

    def _react(self, reaction: Reaction) -> None:
        labels, about = self._staff.reactions, self._about(reaction.place, reaction.place.message)
        for emoji in (*reaction.added, *reaction.removed):
            if label := labels.get(emoji):
                given = label if emoji in reaction.added else None
                self._teach(self._models.owner_of(label), reaction, about, given, emoji)

    def _obey(self, post: Post, verb: str, words: list[str]) -> None:
        about = post.parent and self._about(post.place, post.parent)
        if words and re.fullmatch(r"[\w-]+:\S+", words[-1]) and (len(words) > 1 or verb == "unlabel"):
            about = words.pop()
        try:
            if not about or bool(words) != (verb == "label"):
                raise InvalidInputError(
                    "missing_field",
                    "Reply to a message with !label LABEL or !unlabel, or add the message's id.",
                )
            label = " ".join(words) or None
            for model in self._models.taught(label):
                self._teach(model, post, about, label)
            answer = "The label is queued." if label else "Your label is taken back."
        except InvalidInputError as error:
            answer = str(error)
        name, model = post.place.id_of(post.place.message), self._models.first
        if self._perform(admit_command(Keys(model), name)):
            outbox_for(self._models, model, post.place.platform).add(
                [reply_job(name, name, answer, post.place)]
            )

    def _subject_of(self, place: Place, message: str) -> dict[str, str] | None:
        return self._perform(subject_of(Keys(self._models.first), place.id_of(message)))

    def _about(self, place: Place, message: str) -> str:
        """Return the id of a message, or for a post of the bot's, of the message that set it off."""
        subject = self._subject_of(place, message)
        return subject["id"] if subject else place.id_of(message)

    def _teach(self, model: str, event: Event, about: str, label: str | None, emoji: str = "") -> None:
        verdict = {"label": label} if label else {"undo": 0}
        feedback = Feedback.parse({"id": about, "by": _who(event), **verdict})
        self._perform(admit_verdict(Keys(model), feedback, event.order, emoji))


def _who(event: Event) -> str:
    return f"{event.place.platform}:{event.author}"
