import json
import subprocess

import pytest
from rich.cells import cell_len

from streamnb.testing import service
from tests.rig import expected_counts, wait_for

TRAINING = "text,label\nrefund my card,billing\nparcel is late,delivery\nparcel is late,delivery\n"


def test_a_first_session_on_the_private_server(server_program, cli):
    try:
        assert "Started a private Redis server" in cli("learn", "--model", "desk", stdin=TRAINING).stderr
        assert cli("url").stdout.startswith("unix:///")
        assert cli("stop", "--json").records == [{"stopped": True}]
        assert cli("classify", "--model", "desk", "refund").stdout.startswith("billing 0.9")
    finally:
        cli("stop")


def test_with_no_server_program_nothing_is_stored_in_memory(no_server_program, cli):
    assert cli("classify", "hello", "--json").records[0]["version"] == 0
    for command in (["learn"], ["send", "hello"], ["worker"], ["init"]):
        assert "apt install redis-server" in cli(*command, stdin=TRAINING, status=1).stderr


def test_an_unreachable_redis_is_one_line(cli, tmp_path):
    error = cli("send", "hello", "--redis-url", f"unix://:hunter2@{tmp_path}/absent", status=1).stderr
    assert (error.count("\n"), "Cannot reach Redis" in error, "hunter2" in error) == (1, True, False)


@pytest.mark.parametrize(
    "command", [["send", "x"], ["feedback"], ["classify", "x"], ["tail", "results"], ["metrics"]]
)
def test_an_unknown_model_is_refused_with_the_known_ones(desk, cli, command):
    desk.init()
    assert "desk, sentiment" in cli(*command, "--model", "dsek", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--model", "Bad Name"], "a-z"),
        (["--set", "alhpa=1"], "no setting `alhpa`"),
        (["--set", "alpha=0"], "`alpha`"),
        (["--set", "alpha"], "KEY=VALUE"),
        (["--labels", "a,A"], "each once"),
        (["--preset", "best"], "default, plain"),
    ],
)
def test_init_explains_a_bad_recipe(cli, tmp_path, arguments, cause):
    assert cause in cli("init", *arguments, status=1).stderr
    assert not (tmp_path / "data").exists()


def test_init_closes_the_labels(desk, cli):
    assert cli("init", "--labels", "Billing, other", "--json").records == [{"model": "desk", "created": True}]
    ran = cli("learn", "--json", stdin=TRAINING)
    assert (ran.records[0]["labels"], ran.records[0]["refused"]) == (["Billing"], 2)
    assert "line 3: This model has no label 'delivery'" in ran.stderr


def test_learning_twice_changes_nothing_and_a_corrected_file_relabels(desk, cli, tmp_path):
    (tmp_path / "a.csv").write_text(TRAINING)
    [first] = cli("learn", "a.csv", "a.csv", "--json").records
    [second] = cli("learn", "--json", stdin=TRAINING.replace("billing", "money")).records

    assert (first["rows"], first["learned"], first["unchanged"]) == (6, 3, 3)
    assert (second["relabelled"], second["unchanged"], second["labels"]) == (1, 2, ["delivery", "money"])
    assert desk.counts() == expected_counts(
        [("refund my card", "money", 1), ("parcel is late", "delivery", 2)]
    )
    assert desk.length("metrics") + desk.length("receipts") == 0


def test_learn_accounts_for_every_row(desk, cli):
    rows = [
        '{"text": "a", "label": "x"}',
        "oops",
        '{"text": " ", "label": "x"}',
        f'{{"text": "{"b" * 300_000}", "label": "x"}}',
    ]
    ran = cli("learn", stdin="\n".join(rows))
    assert ran.stdout.startswith("4 rows: 1 learned, 3 refused.")
    assert all(f"line {line}:" in ran.stderr for line in (2, 3, 4))
    assert "No row" in cli("learn", stdin='{"text": " ", "label": "x"}', status=1).stderr


def test_one_unreadable_file_stops_learn_before_it_starts(desk, cli, tmp_path):
    (tmp_path / "good.csv").write_text(TRAINING)
    (tmp_path / "old.csv").write_bytes(b"text,label\ncaf\xe9,x\n")
    assert "--encoding" in cli("learn", "good.csv", "old.csv", status=1).stderr
    assert desk.counts() == {}


def test_learn_runs_beside_workers_and_feedback(desk, cli, tmp_path):
    rows = [(f"row {n} of many", f"l{n % 3}", 1) for n in range(4000)]
    (tmp_path / "big.csv").write_text(
        "text,label\n" + "".join(f"{text},{label}\n" for text, label, _ in rows)
    )
    with service(desk.url, "desk", workers=2):
        learning = desk.spawn("learn", str(tmp_path / "big.csv"))
        while learning.poll() is None:
            rows.append(("live row", "l0", 1))
            desk.client.receipt(desk.client.feedback(text="live row", label="l0"))
    assert (learning.returncode, desk.counts()) == (0, expected_counts(rows))


def test_the_streams_from_a_shell(desk, cli):
    cli("learn", stdin=TRAINING)
    assert cli("metrics", "--json").records == [{"sample": "all", "support": 0}]
    ids = cli("send", "--conversation", "c1", stdin="refund please\n\nlate again\n").stdout.split()
    cli("feedback", "--by", "qa", stdin=f"id,label\n{ids[0]},billing\n{ids[1]},billing\n")

    assert cli("worker", "--drain", "--json").records == [{"results": 2, "receipts": 2, "errors": 0}]

    results = cli("tail", "results", "--all", "--json").records
    assert [(row["id"], row["label"], row["conversation"]) for row in results] == [
        (ids[0], "billing", "c1"),
        (ids[1], "delivery", "c1"),
    ]
    assert 0.5 < results[0]["confidence"] <= 1
    assert [row["id"] for row in cli("tail", "feedback", "-n", "1", "--json").records] == ids[1:]
    [metrics] = cli("metrics", "--json").records
    assert (metrics["precision:billing"], metrics["recall:billing"]) == (1, 0.5)
    assert "Sample `all`" in cli("metrics").stdout


def test_waiting_prints_the_workers_answer(desk, cli):
    desk.teach()
    with service(desk.url, "desk"):
        assert cli("send", "--wait", "--id", "t", "refund").stdout.startswith("t  billing 0.9")
        assert (
            cli("feedback", "--wait", "--id", "t", "--label", "billing").stdout
            == "t  learned billing  (now: billing)\n"
        )
        assert (
            cli("feedback", "--wait", "--id", "t", "--retract", "--json").records[0]["outcome"] == "retracted"
        )
        assert "unknown_id" in cli("feedback", "--wait", "--id", "u", "--label", "a", status=1).stderr


def test_a_bad_line_fails_the_command_but_the_rest_is_sent(desk, cli):
    desk.init()
    ran = cli("send", stdin='{"text": "a"}\n{"text": "b", "role": "boss"}\n{"text": "c"}\n', status=1)
    assert ("line 2" in ran.stderr, desk.column("messages", "text")) == (True, ["a", "c"])


def test_a_line_on_an_open_pipe_flows_through_to_tail(desk):
    desk.init()
    tail = desk.spawn("tail", "messages", "--all", "--follow", stdout=subprocess.PIPE)
    send = desk.spawn("send", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    send.stdin.write("first line\n")
    send.stdin.flush()
    wait_for(lambda: desk.length("messages"))
    assert 'text="first line"' in tail.stdout.readline()


def test_classify_reads_a_file_and_keeps_its_ids(desk, cli, tmp_path):
    desk.teach()
    (tmp_path / "inbox.csv").write_text("ID;Message\n1;refund\n2;zzz\n")
    known, unknown = cli("classify", "--file", "inbox.csv", "--json").records
    assert (known["id"], known["label"], list(known["probabilities"])) == (
        "1",
        "billing",
        ["billing", "delivery"],
    )
    assert (unknown["label"], unknown["reason"]) == ("", "no_known_tokens")


def test_users_text_cannot_control_the_terminal(desk, cli):
    hostile = "[red]\x1b[2J\x9b\u202e"
    desk.feedback(text="parcel", label="other")
    for _ in range(2):
        desk.feedback(text="refund", label=hostile)
    desk.drain()
    for command in (["classify", "refund" + hostile], ["tail", "feedback"], ["metrics"]):
        shown = cli(*command).stdout
        assert "[red]" in shown
        assert not {"\x1b", "\x9b", "\u202e"} & set(shown)


def test_forget_finds_the_author_of_a_row_or_of_feedback(desk, cli, tmp_path):
    rows = [
        {"text": "one", "label": "a", "Author": "customer-9"},
        {"text": "two", "label": "a", "author": {"name": "x"}},
        {"text": "three", "label": "b", "conversation": "long " * 200},
    ]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    cli("learn", "rows.jsonl")
    cli("feedback", stdin='{"text": "four", "label": "b", "conversation": "thread-9"}')
    cli("feedback", "--text", "five", "--label", "b", "--author", "customer-9")
    desk.drain()

    cli("forget", "--author", "customer-9", "--conversation", "thread-9")

    assert sorted(row["text"] for row in desk.ledger().values()) == ["three", "two"]


def test_options_that_would_be_ignored_or_spoil_a_table_are_refused(desk, cli, tmp_path):
    desk.init()
    (tmp_path / "data.csv").write_text("mine")
    assert "--examples" in cli("export", "data.csv", status=1).stderr
    assert (tmp_path / "data.csv").read_text() == "mine"
    assert "--json" in cli("classify", "--explain", "--csv", "hi", status=1).stderr


def test_an_explanation_folds_long_labels_to_fit_and_is_coloured_on_request(desk, cli, monkeypatch):
    desk.learn([("refund", "money_" * 8), ("parcel", "物流" * 9)])
    monkeypatch.setenv("COLUMNS", "40")
    _, *table = cli("classify", "--explain", "refund now").stdout.splitlines()
    assert (max(map(cell_len, table)) <= 40, table[-2].split()[0]) == (True, "score")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "32m+" in cli("classify", "--explain", "refund now").stdout
