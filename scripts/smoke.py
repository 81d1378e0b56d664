"""Runs the demo, the page and a worker, with the `streamnb` that is on PATH and its private server."""

import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

import httpx


def streamnb(*arguments: str) -> list[dict]:
    printed = subprocess.check_output(["streamnb", *arguments, "--json"], timeout=300)
    return list(map(json.loads, printed.splitlines()))


@contextmanager
def running(*arguments: str) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(["streamnb", *arguments, "--json"], stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.communicate()
    assert process.returncode == 0, process


def try_the_page(http: httpx.Client) -> None:
    for page in ("/", "/docs"):
        files = re.findall(r'(?:src|href)="([^"#:]+)"', http.get(page).text)
        assert files
        for file in files:
            http.get(file).raise_for_status()
    answer = http.post("/classify", json={"text": "My order never arrived", "explain": True}).json()
    assert (answer["label"], len(answer["explanation"]["words"])) == ("negative", 4), answer


def try_a_worker() -> None:
    [result] = streamnb("send", "--wait", "--id", "t1", "--conversation", "c1", "It took a while")
    [receipt] = streamnb("feedback", "--wait", "--id", "t1", "--label", "negative")
    assert (result["label"], receipt["now"]) == ("neutral", "negative"), (result, receipt)


*messages, summary = streamnb("demo")
assert (len(messages), summary["kind"]) == (400, "summary"), summary
try:
    streamnb("init")
    with running("worker"), running("serve", "--port", "0") as server:
        with httpx.Client(base_url=json.loads(server.stdout.readline())["url"], timeout=60) as client:
            try_the_page(client)
        try_a_worker()
finally:
    streamnb("stop")
print("The demo, the page and a worker ran.")
