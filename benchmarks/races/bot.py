"""What mood and ten rules cost one worker, on a backlog of interleaved conversations."""

import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from races.backlogs import BACKLOG
from races.figures import Figure, per_second
from races.programs import KEYS, run, streamnb
from races.timing import take_turns
from races.workers import PATIENCE, POLL_SECONDS, WARM_UP, Entry, Worker, our_worker
from races.workloads import Workload

OPEN_CONVERSATIONS, CONVERSATION_LENGTH = 1_000, 10
RULES = """
rule = [
  { name = "refund", keywords = ["refund", "money back", "voucher"], reply = "Refunds take three days." },
  { name = "bag", keywords = ["lost my bag", "luggage"], reply = "What is its tag?" },
  { name = "rebook", keywords = ["rebook", "change my flight"], reply = "You can rebook online." },
  { name = "phone", keywords = ["on hold", "call back"], label = "negative", reply = "We will call you." },
  { name = "thanks", label = "positive", min_confidence = 0.95, reply = "Thank you!", cooldown = "1h" },
  { name = "sorry", label = "negative", mood_below = -0.6, reply = "We are sorry.", cooldown = "1h" },
  { name = "legal", keywords = ["lawyer", "lawsuit", "sue"], alert = "A legal threat" },
  { name = "important", authors = ["customer-1", "customer-2"], label = "negative", alert = "Important" },
  { name = "stranded", keywords = ["stranded", "emergency"], copy_to_stream = "urgent" },
  { name = "unsure", max_confidence = 0.38, copy_to_stream = "unsure" },
]
"""
ACTIONS = (KEYS.replies, KEYS.alerts, "urgent", "unsure")


def mood_and_rules(workload: Workload) -> Iterator[Figure]:
    texts = workload.messages(WARM_UP, *workload.each_round(BACKLOG))
    warm_up, *backlogs = map(_in_conversations, range(len(texts)), texts)
    with ExitStack() as stack:
        workers = [stack.enter_context(our_worker(workload.train, "sentiment")) for _ in range(3)]
        rules = Path(stack.enter_context(tempfile.TemporaryDirectory()), "rules.toml")
        rules.write_text(RULES)
        run(streamnb(workers[0].url, "recipe", "--set", "mood=false"))
        run(streamnb(workers[2].url, "rules", "set", rules))
        sides = [partial(_answer_and_act, worker) for worker in workers]
        take_turns([warm_up], *sides)
        plain, *speeds = take_turns(backlogs, *sides)
        shares = [_actions(worker) / sum(map(len, texts)) for worker in workers[1:]]
    if not 0 < shares[0] < shares[1]:
        raise SystemExit("The run is broken: the bot did not act.")
    for name, speed, share, bar in zip(
        ("Mood", "Mood and ten rules"), speeds, shares, (None, 0.5), strict=True
    ):
        detail = f"{per_second(speed)} / {per_second(plain)}, {100 * share:.0f} actions in 100 messages"
        yield Figure(name, detail, "The same worker without", speed / plain, bar)


def _in_conversations(turn: int, texts: list[str]) -> list[Entry]:
    chance = random.Random(turn)
    numbers = [at // CONVERSATION_LENGTH + chance.randrange(OPEN_CONVERSATIONS) for at in range(len(texts))]
    return [
        ("text", text, "conversation", f"c{turn}-{number}", "author", f"customer-{number % 500}")
        for text, number in zip(texts, numbers, strict=True)
    ]


def _answer_and_act(worker: Worker, entries: list[Entry]) -> float:
    """The clock stops at the last result, reply, alert or copy."""
    answering = worker.clear(entries)
    while worker.client.exists(KEYS.cues, KEYS.outbox("copies")):
        if time.time() > worker.started + PATIENCE:
            raise SystemExit("The run is broken: the bot did not finish.")
        time.sleep(POLL_SECONDS)
    acting = max(worker.written(stream)[1] for stream in ACTIONS) - worker.started
    return len(entries) / max(answering, acting)


def _actions(worker: Worker) -> int:
    return sum(worker.written(stream)[0] for stream in ACTIONS)
