"""Write streamnb/model/alphabet.json from the Unicode data of Python 3.11.

The table is frozen so that every Python release finds the same features in a text. A change to it
is a change of FEATURES_VERSION.
"""

import itertools
import json
import sys
import unicodedata
from pathlib import Path

UNICODE_VERSION = "14.0.0"
LONGEST_FOLD = 4
UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL SYLLABLE", "IDEOGRAPHIC", "YI SYLLABLE")
SPELLINGS = {**dict.fromkeys("‘’ʼ´`′", "'"), **dict.fromkeys("“”„", '"'), "İ": "i"}


def kind(char: str) -> str:
    category, name = unicodedata.category(char), unicodedata.name(char, "")
    if category[0] == "Z" or category == "Cc" or name == "ZERO WIDTH SPACE":
        return "space"
    if category == "Cf" or "VARIATION SELECTOR" in name or name == "COMBINING GRAPHEME JOINER":
        return "ignored"
    if (category[0] in "LMN" or char == "_") and not name.startswith(UNSPACED):
        return "letter"
    return "symbol"


def fold(char: str) -> str:
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", char).casefold())
    folded = SPELLINGS.get(char) or "".join(SPELLINGS.get(part, part) for part in folded)
    return folded if len(folded) <= LONGEST_FOLD else char


def main() -> None:
    if unicodedata.unidata_version != UNICODE_VERSION:
        sys.exit(f"This Python has Unicode {unicodedata.unidata_version}. Run the script on Python 3.11.")
    table: dict[str, list[list[int]]] = {"space": [], "ignored": [], "letter": [], "symbol": [], "folds": []}
    for name, run in itertools.groupby(range(sys.maxunicode + 1), key=lambda code: kind(chr(code))):
        codes = list(run)
        table[name].append([codes[0], codes[-1]])
        if name in ("letter", "symbol"):
            table["folds"] += [
                [code, *map(ord, fold(chr(code)))] for code in codes if fold(chr(code)) != chr(code)
            ]
    del table["symbol"]
    path = Path(__file__).parent.parent / "streamnb" / "model" / "alphabet.json"
    path.write_text(json.dumps(table, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
