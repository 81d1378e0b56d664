"""How a model reads text, learns and answers."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
)

from streamnb import fields
from streamnb.config import checks
from streamnb.config.bot import MAX_BOT_RULES, BotRule
from streamnb.config.parsing import (
    Duration,
    Words,
    as_a_choice,
    explain,
    from_json,
    from_json_list,
    none_if_off,
)
from streamnb.config.rules import Rule
from streamnb.config.stop_words import expand
from streamnb.errors import ConfigError

FEATURES_VERSION = 1
"""Stored with each recipe. Any change to the features that a text gives must raise it."""

MAX_LISTED = 100_000
"""The most keywords, or selected features."""

Stemmer = Literal[
    "porter", "snowball", "arabic", "danish", "dutch", "finnish", "french", "german", "hungarian", "italian",
    "norwegian", "portuguese", "romanian", "russian", "spanish", "swedish",
]  # fmt: skip

BESIDE_SCORES = {
    *("labels", "aliases", "rules", "min_confidence", "metrics_window", "review_size", "audit_share"),
    *("max_examples", "max_age", "retention_entries", "retention_age", "wait_replicas"),
    *("mood", "bot_rules", "reply_max_age", "conversation_idle"),
}
"""The settings that leave a text's probabilities as they are."""

_Choice = BeforeValidator(as_a_choice)
_Json = BeforeValidator(from_json)
_JsonList = BeforeValidator(from_json_list)
_CanBeOff = BeforeValidator(none_if_off)
_READING = ("tokeniser", "stop_words", "punctuation", "lemmas", "stemmer", "ngrams", "char_grams", "keywords")


class Recipe(BaseModel):
    """How a model reads text, learns and answers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    labels: tuple[str, ...] = Field(default=(), max_length=fields.MAX_LABELS)
    """The only labels allowed. If empty, labels come from feedback."""
    aliases: Annotated[dict[str, str], _Json] = {}
    """Other names for labels."""
    rules: Annotated[tuple[Rule, ...], _JsonList] = Field(default=(), max_length=64)
    """The first that fits a message decides its label."""

    tokeniser: Annotated[Literal["builtin", "tweet"], _Choice] = "builtin"
    """`tweet` is NLTK's, after dropping links, tickers, `RT` and `#`."""
    stop_words: Annotated[Words, BeforeValidator(expand)] = ()
    """Tokens to drop. In a typed list, a language stands for its stop words."""
    punctuation: bool = True
    """Keep the tokens that are ASCII punctuation."""
    lemmas: bool = False
    """Replace each word by its WordNet lemma."""
    stemmer: Annotated[Stemmer | None, _Choice, _CanBeOff] = None
    """`porter`, `snowball` for English, or another of Snowball's languages."""
    ngrams: tuple[int, int] = (1, 2)
    """The fewest and the most adjacent tokens in a feature."""
    char_grams: bool = True
    """Count each run of four characters in a word."""
    keywords: Words = Field(default=(), max_length=MAX_LISTED)
    """A fixed vocabulary."""
    selected: Annotated[tuple[str, ...], _JsonList] = Field(default=(), max_length=MAX_LISTED)
    """The only features to serve with, by name. The others are still counted."""
    selected_by: Annotated[Literal["chi2", "ig", "mi", "df"] | None, _CanBeOff] = None
    """The ranking that chose them from the model's own examples, if one did."""
    min_count: int = Field(default=1, ge=1, le=1_000)
    """Serve only with features that have been counted this often."""

    kind: Annotated[Literal["multinomial", "complement", "bernoulli"], _Choice] = "multinomial"
    """The model of the text."""
    gaussian: bool = False
    """Also read `values`, each as normal within a label."""
    counting: Annotated[Literal["set", "bag"], _Choice] = "set"
    """Count a feature once per text, or as often as it occurs."""
    smoothing: Annotated[Literal["add", "zero_to_one"], _Choice] = "add"
    """Add `alpha` to every count, or raise a zero to one."""
    length_weighting: bool = Field(default_factory=lambda given: not checks.needs_plain_counts(given))
    """Let long and short examples count alike."""
    alpha: float = Field(
        default_factory=lambda given: 16.0 if given.get("length_weighting") else 0.1, ge=1e-10, le=1e10
    )
    """What smoothing adds to every count."""
    scale_alpha: bool = True
    """Scale `alpha` by the size of each label, so that a small label is not smoothed away."""
    damp_scores: bool = True
    """Divide a text's score by the square root of its number of features."""
    prior: Literal["learned", "uniform"] | dict[str, float] = "learned"
    """Or each label's share, which then counts in full."""
    prior_weight: float = Field(default=0.25, ge=0, le=100)
    """How much a label's share of the examples counts: 1 is in full, 0 is not at all."""
    bias: Annotated[dict[str, Annotated[float, Field(ge=-100, le=100)]], _Json] = {}
    """What is added to each label's score. `tune` sets it."""
    lexicon: bool = False
    """Weigh in the English sentiment lexicon, so as to answer before any training."""
    remember: bool = True
    """Answer a text that was learned with the label that it was given."""
    calibrate: bool = True
    """Fit the temperature to the examples, so that confidence means what it says."""

    min_confidence: float = Field(default=0, ge=0, le=1)
    """Abstain below this confidence."""
    metrics_window: int = Field(default=1_000, ge=1, le=1_000_000)
    """How many of the latest labelled ids the metrics cover."""
    review_size: int = Field(default=1_000, ge=0, le=100_000)
    """How many messages each review queue holds."""
    audit_share: float = Field(default=0.25, ge=0, le=1)
    """The most of the traffic that goes to the audit queue."""
    max_examples: Annotated[Annotated[int, Field(ge=1)] | None, _CanBeOff] = None
    """Forget the oldest examples beyond this many."""
    max_age: Annotated[Duration | None, _CanBeOff] = None
    """Forget examples older than this many seconds. It may be written like `30d`."""

    retention_entries: int = Field(default=1_000_000, ge=1, le=10**10)
    """How many entries each stream keeps, once they are answered and acknowledged."""
    retention_age: Annotated[Duration, Field(le=10**10)] = 7 * 86_400.0
    """For how many seconds it keeps them. It may be written like `30d`."""
    wait_replicas: int = Field(default=0, ge=0, le=100)
    """Hold each receipt back until this many replicas have what was learned."""

    mood: bool = False
    """Follow each conversation's mood, by the labels `negative` and `positive`."""
    bot_rules: Annotated[tuple[BotRule, ...], _JsonList] = Field(default=(), max_length=MAX_BOT_RULES)
    """What the bot does about answered messages."""
    reply_max_age: Annotated[Duration, Field(le=10**10)] = 300.0
    """Seconds after which a message gets no reply, and its alerts are marked late."""
    conversation_idle: Annotated[Duration, Field(le=10**10)] = 86_400.0
    """Seconds of silence after which the bot starts a conversation afresh."""

    _read_ngrams = field_validator("ngrams", mode="before")(checks.read_ngrams)
    _ranking_needs_selection = field_validator("selected_by")(checks.ranking_needs_selection)
    _weighting_fits_kind = field_validator("length_weighting")(checks.weighting_fits_kind)
    _prior_covers_labels = field_validator("prior", mode="before")(checks.prior_covers_labels)
    _read_bias = field_validator("bias")(checks.read_bias)
    _lexicon_fits_recipe = field_validator("lexicon")(checks.lexicon_fits_recipe)
    _read_labels = field_validator("labels", mode="before")(checks.read_labels)
    _labels_offer_choice = field_validator("labels")(checks.labels_offer_choice)
    _read_aliases = field_validator("aliases")(checks.read_aliases)
    _aliases_name_labels = field_validator("aliases")(checks.aliases_name_labels)
    _rules_give_labels = field_validator("rules")(checks.rules_give_labels)
    _mood_has_negative = field_validator("mood")(checks.mood_has_negative)
    _bot_rules_fit_model = field_validator("bot_rules")(checks.bot_rules_fit_model)

    @property
    def has_bot(self) -> bool:
        return self.mood or bool(self.bot_rules)

    @property
    def has_front_end(self) -> bool:
        """Whether Python works on the tokens before the kernel gets them."""
        return checks.has_front_end(self.__dict__)

    @property
    def refits(self) -> bool:
        """Whether leaving examples out can keep the temperature current."""
        return self.calibrate and not self.selected_by

    @property
    def forgets(self) -> bool:
        return self.max_examples is not None or self.max_age is not None

    def scores_like(self, other: "Recipe") -> bool:
        """Say whether both give a text the same probabilities, after the same examples."""
        return self.model_dump(exclude=BESIDE_SCORES) == other.model_dump(exclude=BESIDE_SCORES)

    def changed(self, changes: Mapping[str, object]) -> Self:
        """Return a copy with some settings replaced. Values may be given as text."""
        if unknown := sorted(changes.keys() - type(self).model_fields.keys()):
            raise ConfigError(
                f"A recipe has no setting `{unknown[0]}`. Choose from {', '.join(type(self).model_fields)}."
            )
        wanted = {**self.model_dump(), **({"selected_by": None} if "selected" in changes else {}), **changes}
        try:
            # Plain counts are far smaller than weighted ones, so `alpha` does not carry over between them.
            trial = self.model_validate({**wanted, "length_weighting": False, **changes})
            weighs = trial.length_weighting or (
                self.length_weighting
                and "length_weighting" not in changes
                and not checks.needs_plain_counts(trial.__dict__)
            )
            if weighs != self.length_weighting and "alpha" not in changes:
                del wanted["alpha"]
            recipe = self.model_validate({**wanted, "length_weighting": weighs})
        except ValidationError as invalid:
            raise ConfigError(explain(invalid)) from None
        if "bias" in changes and recipe.labels:
            checks.check_bias(recipe.bias, recipe.labels)
        if self.selected == recipe.selected != () and any(
            getattr(self, n) != getattr(recipe, n) for n in _READING
        ):
            raise ConfigError(
                "That changes the features, of which some are selected. "
                "Add `--set selected=`, and then select again."
            )
        return recipe
