"""One warm worker on a backlog of messages or of feedback."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from datasets import read
from peers import river_model

from races.figures import Figure, per_second, rates
from races.programs import KEYS
from races.timing import sampled_rate, take_turns
from races.workers import WARM_UP, Entry, Worker, append, our_worker, peer_worker
from races.workloads import Workload
from streamnb.store.local_server import DURABLE

BACKLOG = 200_000
FEEDBACK_BACKLOG = 20_000
FEEDBACK_EVERY = 100
PEER, CEILING = "fasttext+lua", "no-model+lua"
SHARE_FOR_SLOW_PEERS = {"fasttext+pipeline": 0.25, "sklearn+pipeline": 0.25, "river+faststream": 0.01}

Round = tuple[list[Entry], list[Entry]]
"""Messages with ids, and the feedback on every hundredth."""


def messages(workload: Workload) -> Iterator[Figure]:
    warm_up, *backlogs = workload.messages(WARM_UP, *workload.each_round(BACKLOG))
    with (
        our_worker(workload.train) as worker,
        peer_worker(PEER, workload) as peer,
        peer_worker(CEILING, workload) as empty,
    ):
        sides = worker.answer, peer.answer, empty.answer
        take_turns([warm_up], *sides)
        ours, theirs, ceiling = take_turns(backlogs, *sides)
    yield rates("One worker", ours, f"`{PEER}`", theirs, bar=2 if workload.name == "chinese" else 2.5)
    yield rates(f"Its ceiling, `{CEILING}`", ceiling, f"`{PEER}`", theirs)


def ids_and_feedback(workload: Workload) -> Iterator[Figure]:
    sizes = WARM_UP, *workload.each_round(BACKLOG)
    labelled = workload.examples(*(size // FEEDBACK_EVERY for size in sizes))
    warm_up, *rounds = map(_with_ids, range(len(sizes)), workload.messages(*sizes), labelled)
    with our_worker(workload.train) as worker, peer_worker(PEER, workload) as peer:
        sides = partial(_answer_and_learn, worker), lambda turn: len(turn[0]) / peer.clear(turn[0])
        take_turns([warm_up], *sides)
        ours, theirs = take_turns(rounds, *sides)
    yield rates("With ids and 1% feedback", ours, f"`{PEER}`", theirs, bar=2)


def _with_ids(turn: int, texts: list[str], examples: list[tuple[str, str]]) -> Round:
    feedback = []
    for number, (text, label) in enumerate(examples):
        texts[number * FEEDBACK_EVERY] = text
        feedback.append(("id", f"ticket-{turn}-{number * FEEDBACK_EVERY}", "label", label))
    return [("text", text, "id", f"ticket-{turn}-{at}") for at, text in enumerate(texts)], feedback


def _answer_and_learn(worker: Worker, turn: Round) -> float:
    """Label messages by id as they are answered. The clock stops at the last result or receipt."""
    entries, feedback = turn
    receipts, sent = worker.written(KEYS.receipts)[0], 0

    def label_the_answered(answered: int) -> None:
        nonlocal sent
        due = answered // FEEDBACK_EVERY
        append(worker.client, KEYS.feedback, feedback[sent:due])
        sent = due

    answering = worker.clear(entries, label_the_answered)
    learning = worker.wait_for(KEYS.receipts, receipts + len(feedback)) - worker.started
    worker.expect_learned(len(feedback))
    return len(entries) / max(answering, learning)


def feedback(workload: Workload) -> Iterator[Figure]:
    warm_up, *backlogs = workload.examples(200, *workload.each_round(FEEDBACK_BACKLOG))
    river = river_model(*read(workload.train))

    def test_then_train(example: tuple[str, str]) -> None:
        river.predict_one(example[0])
        river.learn_one(*example)

    with our_worker(workload.train) as worker:
        worker.learn(warm_up)
        ours, theirs = take_turns(backlogs, worker.learn, partial(sampled_rate, test_then_train))
    yield rates("Feedback stream", ours, "River, in memory", theirs, bar=4)


def other_workers(workload: Workload) -> Iterator[Figure]:
    warm_up, *backlogs = workload.messages(WARM_UP, *workload.each_round(BACKLOG))
    contestants = {
        "streamnb": our_worker(workload.train),
        "streamnb, with the sentiment lexicon": our_worker(workload.train, preset="sentiment"),
        "streamnb, with `appendfsync always` as shipped": our_worker(workload.train, server=DURABLE),
        **{f"`{name}`": peer_worker(name, workload) for name in (PEER, *SHARE_FOR_SLOW_PEERS)},
    }

    def answer(name: str, texts: list[str]) -> float:
        share = SHARE_FOR_SLOW_PEERS.get(name.strip("`"), 1)
        return workers[name].answer(texts[: max(100, round(len(texts) * share))])

    with ExitStack() as stack:
        workers = {name: stack.enter_context(contestant) for name, contestant in contestants.items()}
        sides = [partial(answer, name) for name in workers]
        take_turns([warm_up], *sides)
        speeds = take_turns(backlogs, *sides)
    for (name, worker), speed in zip(workers.items(), speeds, strict=True):
        share = f"{speed / speeds[0]:.0%} of the first"
        yield Figure(name, f"{per_second(speed)}, {share}, in {worker.peak_megabytes:,.0f} MB")
