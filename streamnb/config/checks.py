"""How a recipe's settings are read, and how they must fit together.

Each validator sees, in `info.data`, the settings that `Recipe` lists before its own.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationInfo

from streamnb import fields
from streamnb.config.bot import BotRule
from streamnb.config.parsing import as_a_choice, from_json
from streamnb.config.rules import Rule, check_cost
from streamnb.errors import ConfigError

SENTIMENTS = ("negative", "neutral", "positive")
LONGEST_NGRAM = 5


def has_front_end(settings: Mapping[str, Any]) -> bool:
    alters_tokens = any(map(settings.get, ("stop_words", "lemmas", "stemmer")))
    return alters_tokens or settings.get("tokeniser") != "builtin" or not settings.get("punctuation")


def needs_plain_counts(settings: Mapping[str, Any]) -> bool:
    counts_examples = settings.get("kind") == "bernoulli" or settings.get("min_count") != 1
    return counts_examples or settings.get("smoothing") == "zero_to_one"


def read_ngrams(given: object) -> object:
    sizes = [int(size) for size in re.findall(r"\d+", str(given))]
    if not (len(sizes) in (1, 2) and 1 <= sizes[0] <= sizes[-1] <= LONGEST_NGRAM):
        raise ValueError(f"Write it like 1 or 1-3, with sizes from 1 to {LONGEST_NGRAM}")
    return sizes[0], sizes[-1]


def ranking_needs_selection(ranking: str | None, info: ValidationInfo) -> str | None:
    return ranking if info.data.get("selected") else None


def weighting_fits_kind(weighting: bool, info: ValidationInfo) -> bool:
    if weighting and needs_plain_counts(info.data):
        raise ValueError("`bernoulli`, `zero_to_one` and `min_count` need plain counts. Leave it out")
    return weighting


def prior_covers_labels(given: object, info: ValidationInfo) -> object:
    if as_a_choice(given) in ("learned", "uniform"):
        return as_a_choice(given)
    shares = from_json(given) if str(given).lstrip().startswith("{") else None
    if not (isinstance(shares, dict) and all(type(n) in (int, float) and n > 0 for n in shares.values())):
        raise ValueError('Use learned, uniform, or shares above 0 such as {"spam": 0.1, "ham": 0.9}')
    by_key = {fields.label_key(label): share for label, share in shares.items()}
    if not by_key or by_key.keys() != _allowed(info):
        raise ValueError("Name the model's labels in `labels`, and give a share to each of them")
    return by_key


def read_bias(bias: dict[str, float]) -> dict[str, float]:
    return {fields.label_key(label): amount for label, amount in bias.items()}


def lexicon_fits_recipe(lexicon: bool, info: ValidationInfo) -> bool:
    if lexicon and info.data.get("labels") != SENTIMENTS:
        raise ValueError(f"It needs the labels {','.join(SENTIMENTS)}, which the preset `sentiment` sets")
    if lexicon and has_front_end(info.data):
        raise ValueError("It reads only the built-in tokens, unchanged. Set lexicon=false as well")
    return lexicon


def read_labels(labels: object) -> object:
    return (labels.split(",") if labels not in ("", "any") else ()) if isinstance(labels, str) else labels


def labels_offer_choice(labels: tuple[str, ...]) -> tuple[str, ...]:
    if len(labels) == 1 or len(set(map(fields.label_key, labels))) < len(labels):
        raise ValueError("Name two or more labels, each once")
    return tuple(map(fields.clean_label, labels))


def read_aliases(aliases: dict[str, str]) -> dict[str, str]:
    return {fields.label_key(alias): fields.clean_label(label) for alias, label in aliases.items()}


def aliases_name_labels(aliases: dict[str, str], info: ValidationInfo) -> dict[str, str]:
    allowed = _allowed(info)
    if allowed and not allowed.issuperset(map(fields.label_key, aliases.values())):
        raise ValueError("Each alias must name one of `labels`")
    return aliases


def rules_give_labels(rules: tuple[Rule, ...], info: ValidationInfo) -> tuple[Rule, ...]:
    allowed = _allowed(info)
    for rule in rules:
        if allowed and fields.label_key(rule.label) not in {*allowed, *info.data.get("aliases", ())}:
            raise ValueError(f"The rule {rule.name!r} gives {rule.label!r}. Use one of `labels`")
    if len({rule.name for rule in rules}) < len(rules):
        raise ValueError("Give each rule a name of its own")
    check_cost(rules)
    return rules


def mood_has_negative(mood: bool, info: ValidationInfo) -> bool:
    allowed = _allowed(info)
    if mood and allowed and "negative" not in allowed:
        raise ValueError("It needs a label `negative`. Add that, or set mood=false")
    return mood


def bot_rules_fit_model(rules: tuple[BotRule, ...], info: ValidationInfo) -> tuple[BotRule, ...]:
    allowed = _allowed(info)
    for rule in rules:
        if [other.name for other in rules].count(rule.name) > 1:
            raise ValueError(f"Two rules are named {rule.name!r}. Give each a name of its own")
        for label in rule.label:
            if allowed and fields.label_key(label) not in {*allowed, *info.data.get("aliases", ())}:
                raise ValueError(
                    f"The rule {rule.name!r} asks for the label {label!r}. Use one of the model's"
                )
        if (rule.mood_below, rule.mood_above) != (None, None) and not info.data.get("mood"):
            raise ValueError(f"The rule {rule.name!r} asks about the mood. Set mood=true for that")
    return rules


def check_bias(bias: Mapping[str, float], labels: Iterable[str]) -> None:
    """Refuse a new bias for a label that the model lacks. A stored one may outlive its label."""
    known = {fields.label_key(label): label for label in labels}
    if unknown := sorted(bias.keys() - known.keys()):
        cure = f"Choose from {', '.join(known.values())}" if known else "Teach it first"
        raise ConfigError(f"`bias` names {unknown[0]!r}, which is not one of the model's labels. {cure}.")


def _allowed(info: ValidationInfo) -> set[str]:
    """Return the keys of the only labels allowed, or none if any label is."""
    return set(map(fields.label_key, info.data.get("labels", ())))
