"""Recipes that have names."""

from streamnb.config.checks import SENTIMENTS
from streamnb.config.recipe import BESIDE_SCORES, Recipe
from streamnb.config.settings import DEFAULT_MODEL
from streamnb.errors import ConfigError

_SHORT_FORMS = {label[:3]: label for label in SENTIMENTS}
_PLAIN: dict[str, object] = {
    "length_weighting": False,
    "alpha": 1,
    "scale_alpha": False,
    "damp_scores": False,
    "prior_weight": 1,
    "remember": False,
    "calibrate": False,
}
_WORDS_ALONE: dict[str, object] = {"ngrams": 1, "char_grams": False}

PRESETS: dict[str, dict[str, object]] = {
    "default": {},
    "plain": _PLAIN,
    "sentiment": {"labels": SENTIMENTS, "aliases": _SHORT_FORMS, "lexicon": True, "mood": True},
    "complement": {"kind": "complement", "prior": "uniform", "alpha": 8},
    "bernoulli": {"kind": "bernoulli", **_WORDS_ALONE},
    "textbook": {
        **_PLAIN,
        **_WORDS_ALONE,
        "tokeniser": "tweet",
        "stop_words": "english",
        "punctuation": False,
        "stemmer": "porter",
        "counting": "bag",
    },
    "keywords": {
        **_PLAIN,
        **_WORDS_ALONE,
        "kind": "bernoulli",
        "smoothing": "zero_to_one",
        "keywords": "like,lot,hate,waste,simple,bore,easy,enjoy",
    },
    "gaussian": {**_PLAIN, "gaussian": True},
}


def recipe_for(model: str, preset: str | None = None) -> Recipe:
    """Return the recipe that a new model of this name starts with."""
    preset = preset or ("sentiment" if model == DEFAULT_MODEL else "default")
    if preset not in PRESETS:
        raise ConfigError(f"There is no preset `{preset}`. Choose from {', '.join(PRESETS)}.")
    return fit_to_model(model, Recipe().changed(PRESETS[preset]))


def check_recipe(given: object) -> None:
    if not (given is None or isinstance(given, Recipe)):
        raise ConfigError(
            'That is not a `Recipe`. For a preset, pass `streamnb.config.recipe_for(model, "NAME")`.'
        )


def scoring_of(preset: str) -> dict[str, object]:
    """Return the changes that make any recipe score as a preset does. Its labels, rules and limits stay."""
    return recipe_for("any", preset).model_dump(exclude=BESIDE_SCORES - PRESETS[preset].keys())


def fit_to_model(model: str, recipe: Recipe) -> Recipe:
    """Give the default model's recipe its fixed labels. Any other recipe is returned as it is."""
    if model != DEFAULT_MODEL:
        return recipe
    if recipe.labels not in ((), SENTIMENTS):
        raise ConfigError(
            f"The model `{model}` always has the labels {', '.join(SENTIMENTS)}. Name another with --model."
        )
    return recipe.changed({"labels": SENTIMENTS, "aliases": recipe.aliases | _SHORT_FORMS})
