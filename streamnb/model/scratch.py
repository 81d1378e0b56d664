"""Space for the kernel to read texts in, and its tokens for Python to work on."""

from collections.abc import Sequence

import numpy as np

from streamnb.model.alphabet import ALPHABET, CODE, LONGEST_FOLD, Codes, ready_alphabet
from streamnb.model.features import NEWLINE, Reader, key_of_name, new_reader, random_powers
from streamnb.model.jit import kernel
from streamnb.model.probing import Keys
from streamnb.model.text import Packed, pack, packs, unpack
from streamnb.model.tokeniser import tokenise


class Scratch:
    def __init__(self, *, ready_tokens: bool = False) -> None:
        self.powers = random_powers()
        self.longest_run = 1
        self._ready_tokens = ready_tokens
        self._reader: Reader | None = None
        self._size = (0, 0)

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_reader": None}

    def reader_for(self, texts: Sequence[str]) -> Reader:
        """Return a reader that fits these texts. It still holds the one that was read last."""
        longest = max(map(len, texts)) if texts else 0
        if self._reader is None or longest > self._size[0] or self.longest_run > self._size[1]:
            self._size = 1 << max(0, longest - 1).bit_length(), self.longest_run
            self._reader = new_reader(
                ready_alphabet() if self._ready_tokens else ALPHABET, self.powers, *self._size
            )
        return self._reader

    def keys_of(self, names: Sequence[str]) -> Keys:
        """Return the keys that this scratch gives to the features with these names."""
        keys = np.empty(len(names), np.uint64)
        _hash_names(pack(names), self.powers, keys)
        return keys

    def lines(self, texts: Sequence[str]) -> list[str]:
        """Return each text's tokens, with a blank on either side of each.

        >>> Scratch().lines(["Not OK:(", ""])
        [' not ok :( ', ' ']
        """
        reader, lines = self.reader_for(texts), []
        for _, packed in packs(texts):
            out = np.empty(2 * (LONGEST_FOLD * len(packed.codes) + len(packed.bounds)), np.uint32)
            lines += unpack(out[: _write_lines(reader, packed, out)]).split("\n")[:-1]
        return lines


@kernel
def _write_lines(reader: Reader, texts: Packed, out: Codes) -> int:
    written = 0
    for index in range(len(texts.bounds) - 1):
        text = texts.codes[texts.bounds[index] : texts.bounds[index + 1]]
        tokens = tokenise(text, reader.alphabet, reader.folded, reader.line, reader.starts)
        for at in range(reader.starts[1] - 1, reader.starts[tokens - 1]):
            out[written] = reader.line[at] & CODE
            written += 1
        out[written] = NEWLINE
        written += 1
    return written


@kernel
def _hash_names(names: Packed, powers: Keys, keys: Keys) -> None:
    for index in range(len(keys)):
        keys[index] = key_of_name(names.codes[names.bounds[index] : names.bounds[index + 1]], powers)
