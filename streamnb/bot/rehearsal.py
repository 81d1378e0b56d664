"""Shows what rules would do with some messages, and stores nothing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from streamnb.bot.cueing import Cueing
from streamnb.bot.deeds import deeds_for
from streamnb.bot.fold import Fold
from streamnb.config import Recipe
from streamnb.fields import MESSAGE_FIELDS
from streamnb.model.counts import Counts
from streamnb.store.talks import Talks


def rehearse(
    model: str, recipe: Recipe, counts: Counts, messages: Mapping[str, Mapping[str, str]]
) -> Iterator[dict[str, Any]]:
    """Yield each message, given by its entry id, with its answer and the actions. None counts as late."""
    entries: Sequence[str] = list(messages)
    columns = {name: [message.get(name) for message in messages.values()] for name in MESSAGE_FIELDS}
    texts = [text or "" for text in columns["text"]]
    scores = counts.score(texts, columns["values"], columns["author"])
    versions, edits = defaultdict[str, list[object]](list), {}
    for entry, message in messages.items():
        earlier, content = versions[message.get("id", entry)], (message.get("text"), message.get("values"))
        if earlier:
            edits[entry] = content in (earlier[0], earlier[-1])
        earlier.append(content)
    cues = Cueing(recipe).cues(entries, scores.labels(), columns | {"text": list(texts)}, scores)
    fold = Fold(recipe, [cues] if cues else [], edits)
    actions = {entry: list[dict[str, str]]() for entry in entries}
    for event in fold.run(Talks(fold.talk_keys, [b""] * len(fold.talk_keys), recipe), None):
        deeds = deeds_for([event], {event.entry: (None, None, None)}, messages, model, 0, 0)
        rule = event.rule.name if event.rule else "mood"
        done = [("reply", reply["text"]) for reply in deeds.replies.outlines()]
        done += [
            (alert["kind"].replace("rule", "alert"), alert["detail"]) for alert in deeds.alerts.outlines()
        ]
        done += [("copy", job.target.get("model") or job.target["stream"]) for job in deeds.copies]
        done += [("webhook", job.target["url"]) for job in deeds.webhooks]
        actions[event.entry] += [
            {"rule": rule, "action": action, "detail": detail} for action, detail in done
        ]
    for (entry, message), label, confidence in zip(
        messages.items(), scores.labels(), scores.confidences(), strict=True
    ):
        shown = {name: message[name] for name in ("id", "conversation", "text") if name in message}
        yield {**shown, "label": label, "confidence": float(confidence), "actions": actions[entry]}
