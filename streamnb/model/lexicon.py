"""The English sentiment lexicon: VADER's (Hutto and Gilbert 2014), amended by `lexicon.toml`."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import product

import numpy as np

from streamnb.model.mood import (
    ASKS,
    CONTINUES,
    CONTRASTS,
    ENDS_CLAUSE,
    ENDS_QUESTION,
    ENDS_SENTENCE,
    ENTRY,
    EXCLAIMS,
    FIXED,
    GREETS,
    LISTED,
    NEGATES,
)
from streamnb.model.probing import Records, put_rows
from streamnb.model.scratch import Scratch
from streamnb.model.tokeniser import EMOTICONS
from streamnb.model.vectors import aligned_zeros

_FACES = {")": 2, "]": 2, "d": 2.3, "p": 1.2, "*": 2, "(": -2, "[": -2, "/": -1.4, "\\": -1.4, "|": -0.7}
_OTHER_EMOTICONS = {"(:": 2, "(-:": 2, "<3": 2, "</3": -2.5, "^_^": 2, "^^": 1.6, "-_-": -1.4, ">_<": -1.4}
_BREAKS = {",": ENDS_CLAUSE, ";": ENDS_CLAUSE, ":": ENDS_CLAUSE, "but": ENDS_CLAUSE | CONTRASTS}
_STOPS = {".": ENDS_SENTENCE, "!": ENDS_SENTENCE | EXCLAIMS, "?": ENDS_SENTENCE | ENDS_QUESTION}
_PLACES = 1 << 15


def build_lexicon(scratch: Scratch) -> Records:
    """Return the lexicon as the kernel's table, under a model's own hash."""
    lexicon = aligned_zeros(_PLACES, ENTRY)
    rows = np.array([(0, valence, flags) for valence, flags in entries().values()], ENTRY)
    rows["key"] = scratch.keys_of(list(entries()))
    put_rows(lexicon, rows)
    return lexicon


@cache
def entries() -> dict[str, tuple[float, int]]:
    """Return the valence and the flags of each word and phrase, spelled as tokens with blanks between."""
    own = tomllib.loads(files(__package__).joinpath("lexicon.toml").read_text("utf-8"))
    ignored = set(_spellings(own["ignored"]))
    valences = {word: valence for word, valence in _vader() if word not in ignored}
    valences |= {face: _OTHER_EMOTICONS.get(face) or _FACES.get(face[-1], 0) for face in EMOTICONS}
    for valence, patterns in own["valences"].items():
        valences |= dict.fromkeys(_phrases(patterns), float(valence))

    flags = {name: LISTED | (0 if re.fullmatch(r"[a-z']+", name) else FIXED) for name in valences}
    marks = [*_BREAKS.items(), *_STOPS.items()]
    marks += [(word, NEGATES) for word in _spellings(own["negators"])]
    marks += [(phrase, NEGATES | LISTED | FIXED) for phrase in _phrases(own["doubts"])]
    marks += [(phrase, ASKS) for phrase in _phrases(own["askers"])]
    marks += [(word, GREETS) for word in own["greetings"].split()]
    phrases = [*valences, *_phrases(own["doubts"])]
    marks += [(name[: blank.start()], CONTINUES) for name in phrases for blank in re.finditer(" ", name)]
    for name, flag in marks:
        flags[name] = flags.get(name, 0) | flag
    return {name: (valences.get(name, 0), flag) for name, flag in flags.items()}


def _vader() -> Iterator[tuple[str, float]]:
    # Only its words: its numbers and rarer emoticons mostly turn up as flight numbers and brackets.
    source = files("vaderSentiment").joinpath("vader_lexicon.txt").read_text("utf-8")
    for word, valence in re.findall(r"(?m)^([a-z]{2,})\t(\S+)", source):
        yield word, float(valence)


def _phrases(patterns: str) -> Iterator[str]:
    for line in patterns.strip().splitlines():
        for words in product(*(part.split("|") for part in line.split())):
            yield from (phrase.replace("_", " ") for phrase in _spellings("_".join(words)))


def _spellings(words: str) -> list[str]:
    return [spelling for word in words.split() for spelling in (word, word.replace("'", ""))]
