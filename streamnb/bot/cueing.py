"""Works out, as a batch is answered, all that the bot needs of each message and that needs no memory."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from msgspec import Raw, json

from streamnb.bot.decisions import UNFELT
from streamnb.config import BotRule, Recipe
from streamnb.fields import FIRST_SENT, ROLES, Column, label_key, read_time
from streamnb.model.bayes import CERTAIN
from streamnb.model.keywords import Keywords
from streamnb.model.scores import Scores
from streamnb.store.cues import CUE, Cues
from streamnb.store.talks import talk_key

_ROLE_NUMBERS = {None: 0} | {role: number for number, role in enumerate(ROLES)}
_SIGNS = {"negative": -1, "positive": 1, "": UNFELT}
_OFF = (None, "", "0", "false")


class Cueing:
    def __init__(self, recipe: Recipe, *, is_the_models: bool = False) -> None:
        """If the recipe is that of the model that scores, its kernel may have found the keywords already."""
        self.recipe = recipe
        rules = self._rules = recipe.bot_rules
        self._names = [rule.name for rule in rules]
        is_found = is_the_models and not recipe.has_front_end
        self._keywords = None if is_found else Keywords([rule.keywords for rule in rules])
        self._without_keywords = np.uint64(_bits(not rule.keywords for rule in rules))
        self._by_role = np.array([_bits(role in rule.roles for rule in rules) for role in ROLES], np.uint64)
        self._by_label: tuple[Any, Any] = None, None
        self._anyone = _bits(not rule.authors for rule in rules).to_bytes(8, "little")
        self._by_author = {
            author: _bits(not rule.authors or author in rule.authors for rule in rules).to_bytes(8, "little")
            for author in {author for rule in rules for author in rule.authors}
        }
        confidences = np.arange(CERTAIN + 1) / CERTAIN
        self._by_confidence = np.zeros(CERTAIN + 1, np.uint64)
        for number, rule in enumerate(rules):
            is_within = (rule.min_confidence <= confidences) & (confidences <= rule.max_confidence)
            self._by_confidence[is_within] |= np.uint64(1 << number)

    def cues(
        self, entries: Sequence[str], labels: Sequence[str], columns: Mapping[str, Column], scores: Scores
    ) -> Cues | None:
        """Return a cue for each message, unless none has a conversation or can fire a rule."""
        cues = np.zeros(len(entries), CUE)
        fitting_label, sign = (column[scores.tasks["answer"]] for column in self._by_slot(scores.names))
        cues["confidence"], cues["sign"] = scores.tasks["confidence"], sign
        if conversations := columns.get("conversation"):
            cues["talk"] = _numbers(map(talk_key, conversations))
        if roles := columns.get("role"):
            cues["role"] = bytearray(map(_ROLE_NUMBERS.__getitem__, roles))
        for name in columns.keys() & {"silent", "late"}:
            cues[name] = [flag not in _OFF for flag in columns[name]]
        if times := columns.get(FIRST_SENT):
            cues["first_sent"] = list(map(read_time, times))
        if ids := columns.get("id"):
            cues["has_id"] = bytearray(map(bool, ids))
        if self._rules:
            texts: Any = columns["text"]
            found = self._keywords.find(texts) if self._keywords else scores.tasks["keyword_lists"]
            authors: Any = columns.get("author") if self._by_author else None
            cues["rules"] = (
                (found | self._without_keywords)
                & self._by_role[cues["role"]]
                & self._by_confidence[cues["confidence"]]
                & fitting_label
                & _numbers(map(self._by_author.get, authors or [None], repeat(self._anyone)))
            )
        if not (cues["talk"].any() or cues["rules"].any()):
            return None
        return Cues(Raw(json.encode(entries)), Raw(json.encode(labels)), self._names, cues)

    def _by_slot(self, names: Any) -> Any:
        """Return the rules that each label fits, and its sign."""
        if names is not self._by_label[0]:
            fitting = [_bits(self._fits_label(rule, label) for rule in self._rules) for label in names]
            signs = [_SIGNS.get(label_key(label), 0) for label in names]
            self._by_label = names, (np.array(fitting, np.uint64), np.array(signs, np.int8))
        return self._by_label[1]

    def _fits_label(self, rule: BotRule, label: str) -> bool:
        wanted = {label_key(self.recipe.aliases.get(label_key(name), name)) for name in rule.label}
        return (not wanted or label_key(label) in wanted) and rule.abstained in (None, not label)


def _bits(flags: Iterable[bool]) -> int:
    return sum(flag << number for number, flag in enumerate(flags))


def _numbers(each: Iterable[bytes]) -> Any:
    """Joining bytes is several times as fast as converting integers."""
    return np.frombuffer(b"".join(each), "<u8")
