"""What the kernel knows of a model."""

from typing import NamedTuple

import numpy as np

from streamnb.config import Recipe
from streamnb.model.probing import Records
from streamnb.model.table import Table

KINDS = ("multinomial", "complement", "bernoulli")
MULTINOMIAL, COMPLEMENT, BERNOULLI = range(len(KINDS))

SETTINGS = np.dtype(
    [
        # An alpha of 0 stands for raising a zero count to one.
        *((name, "f8") for name in ("alpha", "prior_weight", "min_confidence", "temperature")),
        *((name, "i8") for name in ("kind", "min_count", "shortest_run", "longest_run")),
        *((name, "?") for name in ("char_grams", "bag", "length_weighting", "scale_alpha", "damp_scores")),
        *((name, "?") for name in ("lexicon", "remember", "hold_alpha")),
        ("is_listed", "?"),  # Whether the served features are a fixed list.
    ],
    align=True,
)


class Model(NamedTuple):
    counts: Table
    notes: Table
    """Counts about whole texts: one for each text that was learned, and for each mood of the lexicon."""
    spread: Table
    """For Bernoulli: how many served features have each count."""
    lexicon: Records
    keywords: Records
    """Those of the bot's rules, which cost far less to find while the text is at hand."""
    settings: Records


def configure(settings: Records, recipe: Recipe) -> None:
    for name in (
        "min_confidence",
        "min_count",
        "char_grams",
        "length_weighting",
        "damp_scores",
        "lexicon",
        "remember",
    ):
        settings[name] = getattr(recipe, name)
    settings["kind"] = KINDS.index(recipe.kind)
    settings["bag"] = recipe.counting == "bag" and recipe.kind != "bernoulli"
    settings["alpha"] = recipe.alpha if recipe.smoothing == "add" else 0
    settings["scale_alpha"] = recipe.scale_alpha and recipe.kind == "multinomial"
    settings["prior_weight"] = recipe.prior_weight if recipe.prior == "learned" else 0
