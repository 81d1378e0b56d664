"""The classifier on its own, with no Redis."""

import pickle
import threading
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from itertools import islice, repeat
from typing import TypeVar

from streamnb.config import Recipe, check_recipe
from streamnb.errors import ConfigError, InvalidInputError
from streamnb.fields import check_weight, several
from streamnb.model.counts import Counts
from streamnb.model.explanation import predict
from streamnb.model.inputs import Input, to_columns
from streamnb.model.interrupts import holding_interrupts
from streamnb.model.lessons import Lesson
from streamnb.model.listing import counts_of
from streamnb.model.sample import Sample
from streamnb.model.scores import Scores
from streamnb.model.uncounted import Uncounted
from streamnb.schemas import Prediction

T = TypeVar("T")

_TEXTS_AT_ONCE = 2_000


class NaiveBayes:
    """Online Naive Bayes, under River's method names. Threads may share one.

    >>> model = NaiveBayes()
    >>> model.learn_many(["my parcel is late", "refund my card"], ["delivery", "billing"])
    2
    >>> model.predict_one("where is the parcel?")
    'delivery'

    It takes a `Recipe`, or a recipe's settings by name:

    >>> NaiveBayes(alpha=1, char_grams=False).recipe.alpha
    1.0
    """

    def __init__(self, recipe: Recipe | None = None, **settings: object) -> None:
        check_recipe(recipe)
        self._counts = Counts((recipe or Recipe()).changed(settings))
        if self.recipe.forgets:
            raise ConfigError("Only a stored model can forget. Leave out `max_examples` and `max_age`.")
        self._uncounted, self._sample = Uncounted(self._counts), Sample()
        self._named: dict[str, Lesson] = {}
        self._version = 0
        self._lock = threading.RLock()

    def __getstate__(self) -> bytes:
        # As bytes, so that no thread changes it halfway, and no loader such as joblib's hands the
        # kernel arrays that are read-only.
        with self._lock:
            return pickle.dumps({**self.__dict__, "_lock": None})

    def __setstate__(self, state: bytes) -> None:
        self.__dict__.update(pickle.loads(state), _lock=threading.RLock())

    @property
    def recipe(self) -> Recipe:
        return self._counts.recipe

    @property
    def labels(self) -> list[str]:
        """The labels that have examples, in alphabetical order."""
        with self._lock:
            self._count()
            return [label.name for label in sorted(self._counts.labels.values())]

    def learn_one(self, x: Input, y: str, weight: int = 1, *, id: str | None = None) -> bool:
        """Learn that text `x` has label `y`. A text with no tokens changes nothing and gives False.

        An example with an `id` replaces any earlier one with that id, and can be retracted.
        """
        check_weight(weight)
        with self._lock:
            if id in self._uncounted.places:
                self._count()
            if not self._uncounted.accept(x, y, weight, id):
                return False
            self._version += 1
            # A replacement can drop a label, which changes what the next example may be called.
            if self._uncounted.room < 0 or id in self._named:
                self._count()
            return True

    def learn_many(self, X: Iterable[Input], y: Iterable[str]) -> int:
        """Learn texts with their labels, or none if one is refused. Return how many had tokens."""
        texts, labels = list(several(X)), list(several(y))
        if len(texts) != len(labels):
            raise InvalidInputError(
                "bad_field",
                f"There are {len(texts)} texts and {len(labels)} labels. Give one label per text.",
            )
        with self._lock:
            self._count()
            batch = Uncounted(self._counts)
            accepted = sum(map(batch.accept, texts, labels, repeat(1)))
            self._uncounted = batch
            self._version += bool(accepted)
            self._count()
            return accepted

    def retract(self, id: str) -> bool:
        """Unlearn the example with this id, exactly. Return whether there was one."""
        with self._lock:
            self._count()
            if (lesson := self._named.pop(id, None)) is not None:
                self._counts.learn([lesson.undone()])
                self._sample.remove(lesson)
                self._version += 1
            return lesson is not None

    def predict_one(self, x: Input) -> str | None:
        """Return the best label, or None if the model abstains."""
        inputs = to_columns([x])
        with self._lock:
            return self._ready().score(*inputs).labels()[0] or None

    def predict_many(self, X: Iterable[Input]) -> list[str | None]:
        return [label or None for label in self._score(X, Scores.labels, probabilities=False)]

    def predict_proba_one(self, x: Input) -> dict[str, float]:
        """Return each label's probability, highest first, or nothing if there is nothing to go on."""
        return self.predict_proba_many([x])[0]

    def predict_proba_many(self, X: Iterable[Input]) -> list[dict[str, float]]:
        return self._score(X, Scores.probabilities)

    def classify(self, text: Input, *, explain: bool = False) -> Prediction:
        """Return the whole answer, with the reason for an abstention, and if asked, each word's pull."""
        inputs = to_columns([text])
        with self._lock:
            return predict(self._ready(), inputs, self._version, explain)[0]

    def joint_log_likelihood(self, x: Input) -> dict[str, float]:
        """Return each label's score, which is ln P(label, x) if the recipe makes no adjustments."""
        explanation = self.classify(x, explain=True).explanation
        return explanation.log_joint if explanation else {}

    def tokens(self, text: str) -> list[str]:
        """Return what is left of a text after the recipe's preparation.

        >>> NaiveBayes(stop_words="english", stemmer="porter").tokens("The parcels arrived!")
        ['parcel', 'arriv', '!']
        """
        with self._lock:
            return self._counts.tokens(text)

    def features(self, text: str) -> list[str]:
        """Return the distinct features that the model finds in a text.

        >>> NaiveBayes().features("Not ok")
        ['not', 'ok', '<s> not', 'not ok', 'ok </s>', '[ not]', '[not ]', '[ ok ]']
        """
        with self._lock:
            return counts_of(self._counts, "", self._counts.prepare([text]))[::2]

    def _count(self) -> None:
        """Count the examples that wait. Whatever reads the counts does this first."""
        if not self._uncounted:
            return
        lessons, places = self._uncounted.lessons(), self._uncounted.places
        # Ctrl-C must not lose the examples of earlier calls. A lone one is not worth the cost.
        with holding_interrupts() if len(lessons) > 1 else nullcontext():
            self._uncounted = Uncounted(self._counts)
            self._counts.learn(lessons)
            self._sample.add(lessons)
            for id, place in places.items():
                self.retract(id)
                self._named[id] = lessons[place]

    def _ready(self) -> Counts:
        self._count()
        self._version += self._sample.calibrate(self._counts)
        return self._counts

    def _score(
        self, texts: Iterable[Input], read: Callable[[Scores], Iterable[T]], probabilities: bool = True
    ) -> list[T]:
        remaining = iter(several(texts))
        answers: list[T] = []
        while batch := list(islice(remaining, _TEXTS_AT_ONCE)):
            inputs = to_columns(batch)
            with self._lock:
                answers += read(self._ready().score(*inputs, probabilities=probabilities))
        return answers
