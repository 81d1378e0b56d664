"""Backups, replays, repairs and erasure on Redis Cluster."""

import json
import subprocess
import sys

from tests.topology.servers import Cluster


def test_a_model_is_copied_to_another_primary_and_repaired_there(fleet, tmp_path):
    cluster = Cluster(fleet)

    def run(model, *arguments, stdin=""):
        command = [sys.executable, "-m", "streamnb", *arguments, "--model", model, "--redis-url", cluster.url]
        done = subprocess.run([*command, "--json"], input=stdin, capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    run("c", "learn", stdin="text,label\nRefund me,billing\nNo parcel yet,delivery\n")
    run("c", "export", "backup")
    run("a", "import", "backup")
    cluster.holder("a").admin.delete("streamnb:{a}:labels")
    assert "repair" in [finding["check"] for finding in run("a", "doctor", "--repair")]
    run("a", "feedback", "--id", "unknown", "--label", "billing")
    run("a", "worker", "--drain")
    assert [one["outcome"] for one in run("a", "errors", "replay")] == ["replayed"]
    assert run("a", "classify", "parcel")[0]["label"] == "delivery"
    assert run("a", "forget", "--id", "unknown")[0]["feedback"] == 2
