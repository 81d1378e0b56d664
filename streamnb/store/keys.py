"""The name of every key. The braces keep a model's keys in one cluster slot."""

GROUP = "streamnb"
"""The workers' consumer group on `messages`."""

SHADOW = "shadow:"
"""Starts the section of a model that is being rebuilt."""

STREAMS = ("messages", "results", "feedback", "receipts", "metrics", "errors", "alerts", "health", "replies")


class Keys:
    def __init__(self, model: str, section: str = "") -> None:
        self.prefix = f"streamnb:{{{model}}}:{section}"
        self.messages, self.results, self.feedback, self.receipts, *reports = map(self.stream, STREAMS)
        self.metrics, self.errors, self.alerts, self.health, self.replies = reports
        # The rest are private. docs/architecture.md says what each holds.
        self.model = self.prefix + "model"
        self.labels = self.prefix + "labels"
        self.ledger = self.prefix + "ledger"
        self.log = self.prefix + "log"
        self.ages = self.prefix + "ages"
        self.latest_metrics = self.prefix + "latest-metrics"
        self.mix = self.prefix + "mix"
        self.parked = self.prefix + "parked"
        self.parked_since = self.prefix + "parked-since"
        self.unconfirmed = self.prefix + "unconfirmed"
        self.confirming = self.prefix + "confirming"
        self.lease = self.prefix + "lease"
        self.attempts = self.prefix + "attempts"
        self.served = self.prefix + "served"
        self.ids = self.prefix + "ids"
        self.older_ids = self.prefix + "older-ids"
        self.workers = self.prefix + "workers"
        self.alerted = self.prefix + "alerted"
        self.forgetting = self.prefix + "forgetting"
        self.forgotten = self.prefix + "forgotten"
        self.replayed = self.prefix + "replayed"
        self.cues = self.prefix + "bot:cues"
        self.edits = self.prefix + "bot:edits"
        self.talks = self.prefix + "bot:talks"
        self.older_talks = self.prefix + "bot:older-talks"
        self.bot_lease = self.prefix + "bot:lease"
        self.shadows = self.prefix + SHADOW
        self.deleted = self.prefix + "deleted"

    def stream(self, name: str) -> str:
        return self.prefix + name

    def answers_to(self, source: str) -> str:
        return self.results if source == "messages" else self.receipts

    def counts(self, label_key: str) -> str:
        return f"{self.prefix}counts:{label_key}"

    def notes(self, label_key: str) -> str:
        return f"{self.prefix}notes:{label_key}"

    def window(self, sample: str) -> str:
        return f"{self.prefix}window:{sample}"

    def admitted(self, digest: str) -> str:
        return f"{self.prefix}admitted:{digest}"

    def outbox(self, name: str) -> str:
        return f"{self.prefix}outbox:{name}"

    def review(self, name: str) -> str:
        return f"{self.prefix}review:{name}"

    @staticmethod
    def model_of(key: str) -> str:
        return key[key.index("{") + 1 : key.index("}")]
