"""Settings, which belong to a process, and recipes, which are stored with a model."""

from streamnb.config.bot import FALLBACK, BotRule, read_bot_rules
from streamnb.config.checks import LONGEST_NGRAM, SENTIMENTS, check_bias
from streamnb.config.parsing import parse_duration
from streamnb.config.presets import PRESETS, check_recipe, fit_to_model, recipe_for, scoring_of
from streamnb.config.recipe import FEATURES_VERSION, MAX_LISTED, Recipe
from streamnb.config.rules import Rule
from streamnb.config.settings import DEFAULT_MODEL, Settings

__all__ = [
    "DEFAULT_MODEL",
    "FALLBACK",
    "FEATURES_VERSION",
    "LONGEST_NGRAM",
    "MAX_LISTED",
    "PRESETS",
    "SENTIMENTS",
    "BotRule",
    "Recipe",
    "Rule",
    "Settings",
    "check_bias",
    "check_recipe",
    "fit_to_model",
    "parse_duration",
    "read_bot_rules",
    "recipe_for",
    "scoring_of",
]
