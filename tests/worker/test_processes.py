"""The promises, with real worker processes on a real Redis."""

import os
import random
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

from streamnb import Feedback, Message
from tests.rig import expected_counts, wait_for

LAUNCHER = Path(__file__).parents[2] / "workers" / "worker.py"


def start(rig, count):
    workers = [rig.spawn("worker", env={**os.environ, "STREAMNB_RECLAIM_AFTER": "0.3"}) for _ in range(count)]
    for worker in workers:
        assert "is serving" in worker.stderr.readline()
    return workers


def test_one_answer_and_exact_counts_while_workers_stall_and_die(real_rig):
    rig, chance = real_rig, random.Random(0)
    rig.init()
    doomed, stalling, _ = start(rig, 3)
    held, sent, verdicts = {}, [], []

    for round_ in range(12):
        messages = [
            Message(id=f"{round_}-m{n}", text=f"word{chance.randrange(99)} w{n % 7}") for n in range(1500)
        ]
        sent += rig.client.send_many(messages)
        stalling.send_signal(signal.SIGSTOP if round_ % 4 == 0 else signal.SIGCONT if round_ % 4 == 3 else 0)
        if round_ == 6:
            doomed.kill()
        for message in chance.choices(messages[:40], k=80):
            label = chance.choice(["a", "b", "c", None])
            verdicts.append(Feedback(id=message.id, label=label, retract=label is None))
            held[message.id] = (message.text, label, 1)
        rig.client.receipts(rig.client.feedback_many(verdicts[-80:]))
    wait_for(lambda: rig.length("results") >= len(sent) and not rig.pending())
    stalling.terminate()
    stalling.wait()

    assert Counter(rig.column("results", "entry")) == Counter(ticket.entry for ticket in sent)
    assert (rig.length("receipts"), len(set(rig.column("receipts", "entry")))) == (
        len(verdicts),
        len(verdicts),
    )
    assert rig.counts() == expected_counts(example for example in held.values() if example[1])


def test_a_message_sent_after_a_receipt_sees_what_was_learned(real_rig):
    rig = real_rig
    rig.init()
    start(rig, 2)
    rig.client.feedback(text="something else", label="other")

    for n in range(60):
        receipt = rig.client.receipt(rig.client.feedback("x", f"label {n}", text="magic word"))
        answers = [
            *rig.client.results([rig.client.send("magic word") for _ in range(3)]),
            rig.client.classify("magic"),
        ]
        assert {(answer.label, answer.version) for answer in answers} == {(f"label {n}", receipt.version)}


def test_a_worker_warns_of_a_redis_that_would_lose_the_model(real_rig):
    real_rig.init()
    log = real_rig.spawn("worker", "--drain").stderr.read()
    [warning] = [line for line in log.splitlines() if "WARNING" in line and "Compiling" not in line]
    assert "The append-only file is off" in warning


def test_sigterm_finishes_the_batches_in_hand(real_rig):
    rig = real_rig
    rig.init()
    [worker] = start(rig, 1)
    worker.send_signal(signal.SIGSTOP)
    rig.client.send_many(["hello there"] * 20_000)
    worker.send_signal(signal.SIGCONT)
    wait_for(lambda: rig.length("results"))

    worker.terminate()

    assert (worker.wait(), rig.pending(), rig.consumers()) == (0, 0, [])
    assert f"Stopped serving `desk`. In all: results {rig.length('results'):,}," in worker.stderr.read()


def test_ctrl_c_while_children_start_is_quiet(real_rig, tmp_path):
    # Given children that are interrupted before they have imported anything
    hook = "import os, sys\nif '--multiprocessing-fork' in sys.argv: os.kill(os.getpid(), 2)"
    (tmp_path / "sitecustomize.py").write_text(hook)
    path = os.pathsep.join([str(tmp_path), str(LAUNCHER.parents[1])])
    worker = real_rig.spawn("worker", "--processes", "2", "--drain", env={**os.environ, "PYTHONPATH": path})

    assert "KeyboardInterrupt" not in worker.stderr.read()
    assert worker.wait() == 0


def test_the_launcher_needs_a_url():
    done = subprocess.run([sys.executable, LAUNCHER], capture_output=True, text=True)
    assert (done.returncode, done.stderr.startswith("Error: No Redis URL is set.")) == (1, True)


def test_a_worker_waits_for_redis_and_keeps_the_password_to_itself(tmp_path):
    environment = {**os.environ, "STREAMNB_REDIS_URL": f"unix://:hunter2@{tmp_path}/absent.sock"}
    with subprocess.Popen(
        [sys.executable, LAUNCHER], env=environment, stderr=subprocess.PIPE, text=True
    ) as worker:
        log = worker.stderr.readline()
        worker.terminate()
        log += worker.stderr.read()
    assert (worker.returncode, "Cannot reach Redis" in log, "Retrying" in log) == (0, True, True)
    assert "hunter2" not in log
