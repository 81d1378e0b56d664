"""`classify` and `send` on files of several batches, and what the quick commands import."""

import csv
import io
import json
import os
import re
import subprocess
import sys

import pytest

from streamnb import Message, Recipe
from streamnb.cli.output import csv_output
from streamnb.files import CsvWriter

ODD_LABEL = 'é %s "],[\\'


@pytest.fixture
def messages(desk, tmp_path):
    """Each kind of answer, and a bad row, in the second of three batches."""
    rules = [{"name": "boss", "label": "billing", "authors": ["ann"]}]
    desk.client.init(Recipe().changed({"rules": rules, "min_confidence": 0.7}))
    for text, label in [("refund", "billing"), ("parcel", "delivery"), ("login", ODD_LABEL)]:
        desk.client.feedback(text=text, label=label)
    desk.drain()
    rows = [{"text": f"the refund {number}"} for number in range(10_000)]
    rows[6_000:6_000] = [
        {"id": "a", "text": "login"},
        {"text": "refund parcel é\x1b"},
        {"text": "zzz", "values": {"n": 1.5}},
        {"text": "parcel", "author": "ann"},
    ]
    lines = [*rows[:7_000], {"text": "x" * 300_000}, *rows[7_000:]]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return rows


def test_classify_prints_what_the_client_answers(cli, desk, messages):
    predictions = desk.client.classify_many(Message(**row) for row in messages)
    expected = [
        row | one.model_dump(exclude_none=True) for row, one in zip(messages, predictions, strict=True)
    ]

    as_json, as_csv, plain = (
        cli("classify", "--file", "in.jsonl", *form, status=1) for form in (["--json"], ["--csv"], [])
    )

    assert "line 7001: `text` is too long" in plain.stderr
    assert as_json.stdout.isascii()
    assert as_json.records == expected
    assert [list(one["probabilities"]) for one in as_json.records] == [
        list(one.probabilities) for one in predictions
    ]
    assert [
        (row["text"], row["label"], float(row["confidence"]))
        for row in csv.DictReader(io.StringIO(as_csv.stdout))
    ] == [(one["text"], one["label"], one["confidence"]) for one in expected]
    lines = plain.stdout.splitlines()
    assert len(lines) == len(messages)
    assert [re.sub(r"\d\.\d{4}", "#", line) for line in lines[5_999:6_004]] == [
        "billing #  the refund 5999",
        f"{ODD_LABEL} # (example)  login",
        "no label (low_confidence, best guess billing #)  refund parcel é\\x1b",
        'no label (no_known_tokens)  zzz {"n": 1.5}',
        "billing # (rule boss)  parcel",
    ]


def test_send_queues_the_good_rows_in_order(cli, desk, messages):
    tickets = cli("send", "--file", "in.jsonl", "--author", "bob", "--json", status=1).records

    assert desk.read("messages") == [Message(**{"author": "bob", **row}).to_fields() for row in messages]
    entries = [entry.decode() for entry, _ in desk.redis.xrange(desk.key("messages"))]
    assert tickets == [
        {"id": row.get("id", entry), "entry": entry} for row, entry in zip(messages, entries, strict=True)
    ]


@pytest.mark.parametrize("command", [["--help"], ["send", "hello"], ["status"]], ids=lambda words: words[0])
def test_quick_commands_import_nothing_slow(cli, desk, monkeypatch, command):
    desk.client.init()
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported = set(re.findall(r"\| +(\w+)", cli(*command).stderr))
    assert "typer" in imported
    assert not imported & {"numba", "numpy", "rich", "fakeredis", "fastapi", "nltk"}


def test_output_into_a_closed_pipe_ends_quietly(desk, monkeypatch):
    desk.client.init()
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        done = subprocess.run(
            [sys.executable, "-m", "streamnb", "status"], stdout=pipe, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr) == (1, b"")


def test_send_prints_the_ids_of_what_was_queued_before_redis_failed(cli, desk, tmp_path):
    desk.client.init()
    (tmp_path / "lines.txt").write_text("short\n" * 2_000 + f"{'long' * 25_000}\n" * 9)
    with desk.spare_memory(700_000):
        ran = cli("send", "--file", "lines.txt", status=1)
    assert len(ran.stdout.split()) == 2_000
    assert "Some of these 9 entries may be queued" in ran.stderr


def test_csv_cannot_control_a_terminal(capsys, monkeypatch):
    for is_terminal, shown in ((False, "\x1b[2J"), (True, r"\x1b[2J")):
        monkeypatch.setattr(sys.stdout, "isatty", lambda answer=is_terminal: answer)
        CsvWriter(csv_output(), ["text"]).write([{"text": "\x1b[2J"}])
        assert capsys.readouterr().out == f"text\n{shown}\n"
