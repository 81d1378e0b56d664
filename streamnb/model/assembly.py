"""Puts together the parts of a model that has learned nothing."""

import numpy as np

from streamnb.config import Recipe
from streamnb.model.keywords import Keywords
from streamnb.model.lexicon import build_lexicon
from streamnb.model.mood import ENTRY
from streamnb.model.parts import SETTINGS, Model
from streamnb.model.reading import Reading
from streamnb.model.table import new_table, table_serving


def empty_model(recipe: Recipe, reading: Reading) -> Model:
    scratch, settings = reading.scratch, np.zeros(1, SETTINGS)
    settings["is_listed"] = bool(reading.listed)
    settings["shortest_run"], settings["longest_run"] = reading.shortest_run, scratch.longest_run
    keywords = [] if recipe.has_front_end else [rule.keywords for rule in recipe.bot_rules]
    return Model(
        counts=table_serving(scratch.keys_of(reading.listed)) if reading.listed else new_table(),
        notes=new_table(),
        spread=new_table(),
        lexicon=build_lexicon(scratch) if recipe.lexicon else np.zeros(0, ENTRY),
        keywords=Keywords(keywords, scratch).table,
        settings=settings,
    )
