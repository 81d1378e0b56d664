"""The commands that improve a model."""

import os
import pty
import subprocess

from tests.rig import noisy_examples, wait_for

CLEAN = [(f"{word} number {n}", word) for n in range(30) for word in ("refund", "parcel")]


def queue_up(desk, texts):
    desk.init(audit_share=1)
    desk.teach()
    desk.client.send_many(texts)
    desk.drain()


def test_the_default_model_answers_with_no_server_and_no_training(no_server_program, cli):
    shown = cli("classify", "--explain", "My order never arrived").stdout.splitlines()
    assert shown[0] == "negative 0.6000  My order never arrived"
    assert [line.split()[0] for line in shown[2:-1]] == [
        "my",
        "order",
        "never",
        "arrived",
        "(prior)",
        "score",
    ]


def test_review_takes_keys_skips_and_undoes(desk, cli):
    queue_up(desk, [f"message {n}" for n in range(6)])

    records = cli("review", "--by", "qa", "--json", stdin="1 s 1 u 2 ? /deliv\n/+Account\n q").records
    desk.drain()

    actions = [record.get("label", record["action"]) for record in records]
    assert actions == ["billing", "skipped", "billing", "undone", "delivery", "delivery", "Account"]
    labelled = {name: row["label"] for name, row in desk.ledger().items() if row.get("by") == "qa"}
    assert labelled == {record["id"]: record["label"].lower() for record in records if "label" in record}
    assert desk.redis.zcard(desk.key("review:audit")) == 1  # The one on screen went back.


def test_review_reads_single_keys_from_a_terminal_and_metrics_lead_with_the_audit(desk, cli):
    queue_up(desk, ["refund \x1b[2J"])
    ours, theirs = pty.openpty()
    review = desk.spawn("review", stdin=theirs, stdout=subprocess.PIPE)
    shown = [review.stderr.readline() for _ in range(4)]
    # Keys typed before the terminal is in raw mode are dropped.
    wait_for(lambda: os.write(ours, b"1") and review.poll() is not None)
    os.close(ours)
    os.close(theirs)
    desk.drain()

    assert (shown[2], "[1] billing  [2] delivery" in shown[3]) == ("refund \\x1b[2J\n", True)
    assert [record["sample"] for record in cli("metrics", "--json").records] == ["audit", "all"]
    assert "accuracy 100.0% (21-100%)" in cli("metrics").stdout.splitlines()[1]


def test_examples_lists_the_newest_and_the_suspect(desk, cli):
    desk.learn(CLEAN)
    desk.feedback(id="slip", text="refund number 99", label="parcel", by="qa")
    desk.drain()

    [suspect] = cli("examples", "--suspect", "--json").records
    assert (suspect["id"], suspect["label"], suspect["suggested"]) == ("slip", "parcel", "refund")
    newest = cli("examples", "--label", "PARCEL", "-n", "2", "--json").records
    assert [record["text"] for record in newest] == ["refund number 99", "parcel number 29"]


def test_undo_has_a_dry_run_and_reads_times(desk, cli):
    desk.feedback(id="x", text="hi", label="a", by="qa")
    desk.drain()
    assert cli("undo", "--by", "qa", "--since", "2999-01-01").stdout == ""
    assert cli("undo", "--by", "qa", "--since", "2h", "--dry-run").stdout == "x  a -> retracted  hi\n"
    assert "2027-01-31" in cli("undo", "--by", "qa", "--since", "01/02/2027", status=1).stderr
    assert list(desk.ledger()) == ["x"]
    cli("undo", "--by", "qa", "--since", "2h")
    assert desk.ledger() == {}


def test_a_goal_sets_the_threshold(desk, cli):
    desk.learn(noisy_examples(600))
    [dry] = cli("threshold", "85%", "--dry-run", "--json").records
    assert cli("recipe", "--json").records[0]["min_confidence"] == 0

    cli("threshold", "0.85")

    assert cli("recipe", "--json").records[0]["min_confidence"] == dry["min_confidence"] > 0.4
    assert (0 < dry["coverage"] < 1, dry["accuracy"] > 0.85) == (True, True)
    assert "Lower the goal" in cli("threshold", "99.99%", status=1).stderr


def test_tune_applies_only_a_gain(desk, cli):
    desk.learn(CLEAN)
    version = desk.client.classify("refund").version
    assert "100.0% before, 100.0% after. No sure gain" in cli("tune").stdout
    assert desk.client.classify("refund").version == version

    assert "Choose from " in cli("recipe", "--set", 'bias={"parcle": 50}', status=1).stderr
    assert (
        "Choose from a, b"
        in cli("init", "--model", "m", "--labels", "a,b", "--set", 'bias={"c": 1}', status=1).stderr
    )
    cli("recipe", "--set", 'bias={"parcel": 50}')
    assert cli("tune", "--dry-run", "--json").records[0]["applied"] is False
    assert desk.client.classify("refund it").label == "parcel"
    assert cli("tune", "--json").records[0]["applied"] is True
    assert desk.client.classify("refund it").label == "refund"
    assert cli("retrain").stdout == "Rebuilt `desk` from 60 examples.\n"


def test_review_finds_one_of_many_labels(desk, cli):
    desk.init(audit_share=1)
    desk.learn((f"text {n}", f"label_{n:02}") for n in range(77))
    desk.send("hello")
    desk.drain()
    ran = cli("review", "--json", stdin="/label 76\nu/el_7\n3q")
    assert [record.get("label") for record in ran.records] == ["label_76", None, "label_72"]
    assert "find one of 77 labels" in ran.stderr


def test_a_new_limit_forgets_nothing_without_consent(desk, cli):
    desk.learn(CLEAN)
    assert "a unit" in cli("recipe", "--set", "max_age=90", status=1).stderr
    assert "forget 50 examples" in cli("recipe", "--set", "max_examples=10", status=1).stderr
    assert len(desk.ledger()) == 60
    cli("recipe", "--set", "max_examples=10", "--yes")
    assert len(desk.ledger()) == 10
