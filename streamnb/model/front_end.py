"""Works on tokens in Python, through NLTK, and hands them to the kernel ready."""

import re
import string
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

from streamnb.config import Recipe
from streamnb.errors import ConfigError
from streamnb.model.scratch import Scratch
from streamnb.model.text import prepare_all
from streamnb.model.tokeniser import LONGEST_TOKEN

_TWEET_NOISE = [re.compile(noise) for noise in (r"\$\w*", r"^RT\s+", r"https?://\S+", "#")]
# NLTK's patterns take quadratic time on some texts, so it gets pieces: whole words where it can.
_PIECES = re.compile(r"(?s).{1,400}(?:\s|\Z)|.{1,400}")
_VISIBLE_BLANKS = str.maketrans(" \n", "␣␤")
_SURROGATES = re.compile("[\ud800-\udfff]")
_WORDS_REMEMBERED = 1 << 17


class FrontEnd:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._scratch = Scratch()
        self._lemma = _lemmatiser() if recipe.lemmas else str
        self._stem = _stemmer(recipe.stemmer) if recipe.stemmer else str
        # The built-in tokeniser folds more than case, so the stop words go through it too.
        folded = map(str.strip, self._scratch.lines(prepare_all(recipe.stop_words)))
        self._stop_words = {*recipe.stop_words, *folded}
        self._rewrite = lru_cache(_WORDS_REMEMBERED)(self._rewrite_token)

    def __reduce__(self) -> tuple[Any, ...]:
        return FrontEnd, (self._recipe,)

    def prepare(self, texts: Sequence[str]) -> list[str]:
        """Return the tokens of each text, with blanks between them."""
        if self._recipe.tokeniser == "tweet":
            token_lists = list(map(_tweet_tokens, texts))
        else:
            token_lists = [line.split(" ") for line in self._scratch.lines(texts)]
        return [" ".join(filter(None, map(self._rewrite, tokens))) for tokens in token_lists]

    def _rewrite_token(self, token: str) -> str:
        if token in self._stop_words or (token in string.punctuation and not self._recipe.punctuation):
            return ""
        if 0 < len(token) <= LONGEST_TOKEN:
            token = self._stem(self._lemma(token))
        # NLTK turns "&#xD800;" into a lone surrogate, which UTF-8 cannot hold.
        return _SURROGATES.sub("\ufffd", token.translate(_VISIBLE_BLANKS))


def _tweet_tokens(text: str) -> list[str]:
    for noise in _TWEET_NOISE:
        text = noise.sub("", text)
    return [token for piece in _PIECES.findall(text) for token in _tweet_tokeniser().tokenize(piece)]


@cache
def _tweet_tokeniser() -> Any:
    from nltk.tokenize import TweetTokenizer

    return TweetTokenizer(preserve_case=False, strip_handles=True, reduce_len=True)


def _stemmer(name: str) -> Callable[[str], str]:
    from nltk.stem import PorterStemmer, SnowballStemmer

    stemmer = PorterStemmer() if name == "porter" else SnowballStemmer(name.replace("snowball", "english"))
    return lambda word: str(stemmer.stem(word))


def _lemmatiser() -> Callable[[str], str]:
    from nltk.stem import WordNetLemmatizer

    lemmatise = WordNetLemmatizer().lemmatize
    try:
        lemmatise("tests")
    except LookupError:
        raise ConfigError(
            "The recipe's `lemmas` need WordNet, which is not installed. "
            "Install it wherever this model runs, with `python -m nltk.downloader wordnet`."
        ) from None

    def lemma(word: str) -> str:
        # With no tagger, verbs go first: as a noun, "was" would become "wa".
        return str(next((found for part in "vna" if (found := lemmatise(word, part)) != word), word))

    return lemma
