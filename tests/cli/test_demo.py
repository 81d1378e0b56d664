import fcntl
import json
import os
import pty
import random
import signal
import struct
import subprocess
import sys
import termios
from contextlib import suppress

import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support


def test_the_demos_metrics_equal_scikit_learns(desk, cli, tmp_path):
    # Given a stored model, and a file whose labels are only partly predictable
    desk.teach()
    stored = {key: desk.redis.dump(key) for key in desk.redis.keys("*")}
    chance, words = random.Random(0), ["red", "green", "blue", "pink"]
    rows = [chance.choices(words, k=3) for _ in range(500)]
    lines = [json.dumps({"text": " ".join(row), "label": chance.choice(row)}) for row in rows]
    (tmp_path / "colours.jsonl").write_text("\n".join(lines))

    *messages, summary = cli("demo", "colours.jsonl", "--window", 200, "--json").records

    answered = [(message["truth"], message["label"]) for message in messages[-200:] if message["label"]]
    expected = precision_recall_fscore_support(
        *zip(*answered, strict=True), average="macro", zero_division=np.nan
    )
    assert (len(messages), summary["support"]) == (500, len(answered))
    assert (summary["precision"], summary["recall"], summary["f1"]) == pytest.approx(expected[:3])
    assert {key: desk.redis.dump(key) for key in desk.redis.keys("*")} == stored


def test_the_built_in_demo_improves_even_with_no_server(no_server_program, cli, tmp_path):
    ran = cli("demo")
    recalls = [
        float(line.split("recall ")[1].split("%")[0])
        for line in ran.stdout.splitlines()
        if "After" in line[:5]
    ]
    assert recalls[-1] > recalls[0] + 20
    assert ("fakeredis" in ran.stderr, "model-labelled" in ran.stderr, "\x1b" in ran.stdout) == (
        True,
        True,
        False,
    )
    assert not (tmp_path / "data").exists()


def test_a_terminal_gets_the_live_view(server_program):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    command = [sys.executable, "-m", "streamnb", "demo", "--seconds", "0"]
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env={**os.environ, "TERM": "xterm"}
    ) as demo:
        os.close(theirs)
        screen = b""
        with (
            suppress(OSError),
            os.fdopen(ours, "rb", buffering=0) as terminal,
        ):  # Linux ends a terminal with EIO.
            while chunk := terminal.read(65536):
                screen += chunk
    assert demo.returncode == 0
    assert all(
        part in screen.decode() for part in ("200 of 400 messages", "✓", "macro recall", "Classified 400")
    )


def test_an_interrupted_demo_cleans_up(desk):
    command = [sys.executable, "-m", "streamnb", "demo", "--seconds", "600"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        demo.stdout.readline()
        demo.send_signal(signal.SIGTERM)
        assert "Classified" in demo.stdout.read()
    assert desk.redis.keys("*") == []
