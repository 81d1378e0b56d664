"""Reads a text's mood from the lexicon: negative, neutral or positive."""

import numpy as np

from streamnb.model.alphabet import CODE
from streamnb.model.features import LONGEST_NAME, Reader, key_of_tokens
from streamnb.model.jit import step
from streamnb.model.probing import Records, find_row, prefetch_row
from streamnb.model.vectors import unsigned

ENTRY = np.dtype([("key", "u8"), ("valence", "f4"), ("flags", "i4")])
LISTED, FIXED, CONTINUES, NEGATES, ASKS = (1 << bit for bit in range(5))
"""FIXED is for phrases, emoji and emoticons, which neither a negation nor a question changes.
CONTINUES is for the start of a phrase."""
ENDS_CLAUSE, ENDS_SENTENCE, ENDS_QUESTION, EXCLAIMS, CONTRASTS, GREETS = (1 << bit for bit in range(5, 11))

NEGATIVE, NEUTRAL, POSITIVE, UNREADABLE = range(4)
"""The first three are also the slots of their labels."""

_NEGATED_TOKENS = 3
_NEGATED_PRAISE = -0.75
_NEGATOR = -0.4
_ASKED_BLAME = 0.5
_CONCEDED = 0.5
_THRESHOLD = 1
_AT, _FIRST_LETTER, _LAST_LETTER = map(ord, "@az")


@step
def read_mood(reader: Reader, lexicon: Records) -> int:
    """Judge the text last read, and leave each token's valence in `reader.valences`."""
    valences, last = reader.valences, reader.facts[0]["tokens"] - 1
    total = 0.0
    sentence, contrast, end, negated_until = 1, 1, 1, 0
    felt = readable = False
    for token in reader.notable[: _find_notable(reader, lexicon)]:
        if token < end:
            continue
        entry = lexicon[reader.seen[token]]
        valence, flags, end = entry["valence"], entry["flags"], token + 1
        if flags & CONTINUES:
            valence, flags, end = _longest_phrase(reader, lexicon, token, valence, flags)
        if flags & NEGATES:
            valence, negated_until = _NEGATOR, end + _NEGATED_TOKENS * (end - token)
        elif token < negated_until and not flags & FIXED:
            # "Not good" is a complaint, but "not broken" is no praise.
            valence = _NEGATED_PRAISE * max(valence, 0)
        for part in range(token, end):
            valences[part], reader.fixed[part] = valence / (end - token), flags & FIXED != 0
        felt |= valence != 0
        readable |= felt
        if flags & CONTRASTS:
            for part in range(contrast, token):
                valences[part] *= _CONCEDED
            contrast = token
        if flags & (ENDS_CLAUSE | ENDS_SENTENCE):
            negated_until = 0
        if flags & ENDS_SENTENCE:
            total += _close_sentence(reader, lexicon, sentence, end, flags) if felt else 0
            sentence, contrast, felt = end, end, False
    total += _close_sentence(reader, lexicon, sentence, last, 0) if felt else 0
    if not readable and _first_english_word(reader, 1, last) == last:
        return UNREADABLE
    return POSITIVE if total >= _THRESHOLD else NEGATIVE if total <= -_THRESHOLD else NEUTRAL


@step
def _find_notable(reader: Reader, lexicon: Records) -> int:
    """Leave each token's place in the lexicon in `reader.seen`, and list those that have an entry."""
    last, count = reader.facts[0]["tokens"] - 1, 0
    for token in range(1, last):
        reader.seen[token] = key = key_of_tokens(reader, token, token + 1)
        prefetch_row(lexicon, key)
    for token in range(1, last):
        reader.seen[token] = place = find_row(lexicon, reader.seen[token])
        reader.valences[token], reader.fixed[token] = 0, False
        reader.notable[unsigned(count)] = token
        count += lexicon[unsigned(place)]["flags"] & ~(ASKS | GREETS) != 0
    return count


@step
def _first_english_word(reader: Reader, start: int, end: int) -> int:
    """Return the first token that starts with a Latin letter and is no @name, or else `end`."""
    for token in range(start, end):
        at = reader.starts[token]
        if _FIRST_LETTER <= reader.line[at] & CODE <= _LAST_LETTER and reader.line[at - 2] != _AT:
            return token
    return end


@step
def _asks(reader: Reader, lexicon: Records, start: int, end: int) -> bool:
    """Say whether a sentence, after any greeting, opens as a question or a request does."""
    first = _first_english_word(reader, start, end)
    while first < end and lexicon[reader.seen[first]]["flags"] & GREETS:
        first = _first_english_word(reader, first + 1, end)
    if first == end:
        return False
    pair = lexicon[find_row(lexicon, key_of_tokens(reader, first, first + 2))]
    return bool((lexicon[reader.seen[first]]["flags"] | pair["flags"]) & ASKS)


@step
def _longest_phrase(
    reader: Reader, lexicon: Records, token: int, valence: float, flags: int
) -> tuple[float, int, int]:
    """Return the valence, flags and end of the longest phrase that starts here, or else the token's own."""
    end = token + 1
    for stop in range(token + 2, reader.facts[0]["tokens"]):
        if reader.starts[stop] - reader.starts[token] > LONGEST_NAME:
            break
        entry = lexicon[find_row(lexicon, key_of_tokens(reader, token, stop))]
        if entry["flags"] & LISTED:
            valence, flags, end = entry["valence"], entry["flags"], stop
        if not entry["flags"] & CONTINUES:
            break
    return valence, flags, end


@step
def _close_sentence(reader: Reader, lexicon: Records, start: int, end: int, ending: int) -> float:
    """Sum a sentence. Asking for something good is no praise. Asking about a fault is half a complaint."""
    is_question = ending & ENDS_QUESTION != 0 or (
        not ending & EXCLAIMS and _asks(reader, lexicon, start, end)
    )
    total = 0.0
    for token in range(start, end):
        if is_question and not reader.fixed[token]:
            reader.valences[token] = _ASKED_BLAME * min(reader.valences[token], 0)
        total += reader.valences[token]
    return total
