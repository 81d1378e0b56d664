"""Export and import."""

import hashlib
import io
import json
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from streamnb import Client
from streamnb.config import recipe_for
from streamnb.errors import ConfigError, ModelExistsError, StoreError, UnreadableFileError, UnusableModelError
from streamnb.model import tuning
from streamnb.store.backup import read_backup, write_backup
from streamnb.store.connection import Connection
from streamnb.store.models import delete_model
from streamnb.worker.backups import restore, take_backup
from streamnb.worker.examination import Examination
from streamnb.worker.rebuild import apply_tuning
from streamnb.worker.study import Study
from tests.rig import MODEL, expected_counts, noisy_examples, wait_for

FORMAT_1 = (Path(__file__).parent / "format-1.streamnb").read_bytes()


@pytest.fixture
def connection(rig):
    with closing(Connection(rig.url)) as connection:
        yield connection


def export(connection, model=MODEL):
    write_backup(take_backup(connection, model), stream := io.BytesIO())
    return stream.getvalue()


def load(connection, data, model=MODEL, **options):
    return restore(connection, model, read_backup(io.BytesIO(data), "The file"), **options).version


def signed(data):
    body = b"".join(data.splitlines(keepends=True)[:-1])
    return body + json.dumps({"type": "end", "sha256": hashlib.sha256(body).hexdigest()}).encode()


@contextmanager
def steady_feedback(rig):
    """Keep a worker learning, relabelling and retracting."""
    stop, examples = threading.Event(), noisy_examples(997, seed=1)

    def teach():
        learner, n = rig.worker().learner, 0
        while not stop.is_set():
            for _ in range(5):
                text, label = examples[(n := n + 1) % len(examples)]
                verdict = {"text": text, "label": label} if n % 7 else {"retract": 1}
                rig.feedback(id=f"m{n % 200}", **verdict)
            learner.step()

    (thread := threading.Thread(target=teach)).start()
    try:
        wait_for(lambda: rig.length("receipts"))
        yield
    finally:
        stop.set()
        thread.join()


@pytest.mark.parametrize("preset", ["default", "textbook", "gaussian", "bernoulli"])
def test_an_import_answers_exactly_as_the_exported_model(rig, connection, preset):
    rig.client.init(recipe_for(MODEL, preset))
    for n, (text, label) in enumerate(noisy_examples(80)):
        rig.feedback(
            id=f"m{n % 70}", text=text, label=label.upper(), weight=1 + n % 3, values=f'{{"x": {n}}}'
        )
    rig.drain()
    if preset == "default":
        tuned = tuning.Tuned(recipe_for(MODEL), True, 0, 1)
        apply_tuning(connection, MODEL, Study(connection, MODEL), tuned, lambda *_: None)

    load(connection, data := export(connection), "twin")

    with Client(rig.url, "twin") as twin:
        for text, _ in noisy_examples(5) + noisy_examples(5, seed=3):
            assert twin.classify(text).probabilities == pytest.approx(
                rig.client.classify(text).probabilities, rel=1e-12
            )
        assert twin.metrics().confusion == rig.client.metrics().confusion
    assert export(connection, "twin").splitlines()[1:-1] == data.splitlines()[1:-1]
    assert Examination(connection, "twin").is_sound
    assert {rig.redis.ttl(key) for key in rig.redis.keys("*twin*")} == {-1}


def test_format_1_opens_for_ever(rig, connection):
    load(connection, b"\xef\xbb\xbf" + FORMAT_1.replace(b"\n", b"\r\n"))
    assert rig.client.classify("my parcel").probabilities == pytest.approx(
        {"Billing": 0.8793396, "Delivery": 0.1206604}, abs=1e-6
    )
    rig.feedback(id="t2", by="trainee", undo=0)
    rig.drain()
    assert rig.column("receipts", "label") == ["Delivery"]


def test_an_export_under_steady_feedback_is_of_one_instant(rig, connection):
    rig.learn(noisy_examples(1_200))
    with steady_feedback(rig):
        backups = [take_backup(connection, MODEL) for _ in range(3)]
    receipts = rig.read("receipts")
    for backup in backups:
        then = {one["id"]: one for one in receipts if int(one["version"]) <= backup.header.version}
        held = {
            name: one["label"] for name, one in then.items() if one["outcome"] != "retracted" and one["label"]
        }
        assert {name: one.label for name, one in backup.examples.items() if name[0] == "m"} == held
        counts = {key: {name: int(n) for name, n in some.items()} for key, some in backup.sums.counts.items()}
        assert counts == expected_counts((one.text, one.label, 1) for one in backup.examples.values())


def test_learning_goes_on_after_an_import(rig, connection):
    # Given a backup with room for three examples, and a model with answered and parked feedback
    rig.init(max_examples=3, metrics_window=2)
    for n in range(6):
        rig.feedback(id=f"m{n}", text=f"text {n}", label="ab"[n % 2])
    rig.drain()
    data = export(connection)
    rig.redis.flushall()
    rig.feedback(id="old", text="gone", label="old")
    rig.drain()
    rig.send("on its way", id="parked")
    rig.feedback(id="parked", label="a")
    learner = rig.worker().learner
    learner.step()
    version = rig.client.classify("x").version

    # When it is replaced, and the old learner goes on
    assert load(connection, data, may_replace=True) > version
    rig.feedback(id="m4", label="b")
    learner.step()
    rig.drain()

    # Then nothing is learned twice, and the oldest import is the first to go
    assert rig.column("receipts", "id") == ["old", "parked", "m4"]
    assert rig.redis.zrange(rig.key("ages"), 0, -1) == [b"m5", b"parked", b"m4"]
    assert rig.counts() == expected_counts([("text 5", "b", 1), ("text 4", "b", 1), ("on its way", "a", 1)])
    assert Examination(connection, MODEL).is_sound


def test_only_replace_replaces_what_someone_made(rig, connection):
    rig.init(alpha=3)
    with pytest.raises(ModelExistsError, match="a recipe of its own"):
        load(connection, FORMAT_1)
    connection.perform(delete_model(MODEL))
    with pytest.raises(ModelExistsError, match="examples of its own"):
        load(connection, FORMAT_1, report=lambda *_: rig.learn([("came meanwhile", "a")]))
    with pytest.raises(ConfigError, match="would not allow"):
        load(connection, FORMAT_1, "sentiment")
    assert (list(rig.counts()), rig.redis.keys("*shadow*")) == (["a"], [])


def test_an_import_over_a_lost_model_hash_answers_no_feedback_twice(rig, connection):
    rig.teach()
    rig.redis.delete(rig.key("model"))
    load(connection, FORMAT_1, may_replace=True)
    rig.drain()
    assert rig.length("receipts") == 2


def test_an_import_that_loses_a_key_changes_nothing(rig, connection):
    rig.teach()
    counts = rig.counts()
    with pytest.raises(StoreError, match="evicted"):
        load(
            connection,
            FORMAT_1,
            may_replace=True,
            report=lambda *_: rig.redis.delete(rig.redis.keys("*shadow*counts*")[0]),
        )
    assert (rig.counts(), rig.redis.keys("*shadow*")) == (counts, [])


def test_counts_that_disagree_with_the_examples_are_never_used(rig, connection):
    data = signed(FORMAT_1.replace(b'"values":{', b'"values":{"made up":"7",', 1))
    with pytest.raises(UnreadableFileError, match="not the sum"):
        load(connection, data)
    assert rig.redis.keys("*") == []
    load(connection, data, recount=True)
    assert Examination(connection, MODEL).is_sound


def test_a_model_that_lost_examples_is_not_exported(rig, connection):
    rig.teach()
    rig.redis.hdel(rig.key("ledger"), next(iter(rig.ledger())))
    with pytest.raises(UnusableModelError, match="1 of its examples"):
        export(connection)


def test_every_cut_and_changed_byte_is_noticed():
    for at in range(0, len(FORMAT_1) - 1, 7):
        for data in (FORMAT_1[:at], FORMAT_1[:at] + bytes([FORMAT_1[at] ^ 1]) + FORMAT_1[at + 1 :]):
            with pytest.raises(UnreadableFileError):
                read_backup(io.BytesIO(data), "The file")


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        (b'"format":1', b'"format":2', "newer release.*Upgrade"),
        (b'"features":1', b'"features":2', "newer release.*Upgrade"),
        (b'"recipe":{', b'"recipe":{"novel":1,', "'novel'.*Upgrade"),
        (b'"kind":"multinomial"', b'"kind":7', "recipe is invalid"),
        (b'"weight":3', b'"weight":-3', "line 2.*weight"),
        (b'"id":"t2"', b'"id":"t1"', "has come before"),
        (b'"type":"streamnb"', b'"text":"hello"', "streamnb learn"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(old, new, says):
    with pytest.raises(UnreadableFileError, match=says):
        read_backup(io.BytesIO(signed(FORMAT_1.replace(old, new, 1))), "The file")
