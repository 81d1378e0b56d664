"""Finds which lists of keywords a text has a word or a phrase of."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamnb.model.features import LONGEST_NAME, Reader, key_of_tokens, read_features
from streamnb.model.jit import kernel, step
from streamnb.model.parts import SETTINGS
from streamnb.model.probing import Keys, Records, find_row, put_rows
from streamnb.model.scratch import Scratch
from streamnb.model.text import Packed, packs, prepare_all

_ENTRY = np.dtype([("key", "u8"), ("lists", "u8"), ("continues", "?")], align=True)
_NO_FEATURES = np.zeros(1, SETTINGS)
_NO_FEATURES["shortest_run"] = 1


class Keywords:
    def __init__(self, lists: Sequence[Sequence[str]], scratch: Scratch | None = None) -> None:
        """There may be up to 64 lists. With a model's scratch, its kernel can use `table` as it scores."""
        self._scratch = scratch or Scratch()
        bits, starts = defaultdict[str, int](int), set[str]()
        for number, keywords in enumerate(lists):
            for tokens in filter(
                None, map(str.split, self._scratch.lines(prepare_all(keywords)) if keywords else ())
            ):
                bits[" ".join(tokens)] |= 1 << number
                starts.update(" ".join(tokens[:end]) for end in range(1, len(tokens)))
        names = [*{*bits, *starts}]
        self.table = np.zeros(256 << (len(names) // 16).bit_length() if names else 0, _ENTRY)
        if names:
            entries = np.array([(0, bits[name], name in starts) for name in names], _ENTRY)
            entries["key"] = self._scratch.keys_of(names)
            put_rows(self.table, entries)

    def find(self, texts: Sequence[str]) -> Keys:
        """Return a number for each text, with a bit set for each list.

        >>> keywords = Keywords([["refund"], ["call me", "律师"]])
        >>> keywords.find(["CALL me, refund", "call", "找律师"]).tolist()
        [3, 0, 2]
        """
        found = np.zeros(len(texts), np.uint64)
        if len(self.table):
            texts = prepare_all(texts)
            reader = self._scratch.reader_for(texts)
            for first, packed in packs(texts):
                _find(reader, packed, _NO_FEATURES, self.table, found[first:])
        return found


@kernel
def _find(reader: Reader, texts: Packed, settings: Any, table: Records, found: Keys) -> None:
    for index in range(len(texts.bounds) - 1):
        read_features(
            reader, texts.codes[texts.bounds[index] : texts.bounds[index + 1]], settings[0], reader.spans
        )
        found[index] = lists_found(reader, table)


@step
def lists_found(reader: Reader, table: Records) -> np.uint64:
    """Return the bits for the text last read."""
    tokens, found = reader.facts[0]["tokens"], np.uint64(0)
    for first in range(1, tokens - 1):
        for end in range(first + 1, tokens):
            if reader.starts[end] - reader.starts[first] > LONGEST_NAME:
                break
            entry = table[find_row(table, key_of_tokens(reader, first, end))]
            found |= entry["lists"]
            if not entry["continues"]:
                break
    return found
