import pytest

from streamnb import Client, Recipe
from streamnb.errors import ConfigError, ModelExistsError, UnknownModelError, UnusableModelError
from streamnb.store import commit, replica
from streamnb.store.connection import Connection
from tests.rig import MODEL


def fresh_answer(rig, text):
    with Client(rig.url, MODEL) as client:
        return client.classify(text)


def test_a_replica_that_missed_part_of_the_log_reloads(rig, monkeypatch):
    monkeypatch.setattr(commit, "_LOG_BYTES", 1)
    rig.teach()
    rig.client.classify("refund")
    for text in ("reset my password", "cannot log in"):
        rig.feedback(text=text, label="account")
        rig.drain()

    assert rig.length("log") == 1
    assert rig.client.classify("password") == fresh_answer(rig, "password")
    assert rig.client.classify("password").label == "account"


def test_learning_during_a_load_is_not_missed(rig, monkeypatch):
    # Given a model that changes between every two pages of a load
    monkeypatch.setattr(replica, "_FIELDS_PER_SCAN", 100)
    for name in "abcdef":
        rig.feedback(id=name, text=" ".join(f"{name}{n}" for n in range(200)), label=name)
    rig.drain()
    learner, connection = rig.worker().learner, Connection(rig.url)
    changes = [
        {"id": "a", "label": "f"},
        {"id": "e", "retract": 1},
        {"id": "b", "label": "new"},
        {"id": "f", "label": "a"},
    ]
    run = connection.run

    def run_then_learn(*commands):
        replies = run(*commands)
        if commands[0][0] == "HSCAN" and changes:
            rig.feedback(**changes.pop(0))
            learner.step()
        return replies

    monkeypatch.setattr(connection, "run", run_then_learn)
    loaded = replica.Replica(connection, MODEL)

    loaded.sync()

    [answer] = loaded.counts.score(["a1 b1 e1 f1"], probabilities=True).probabilities()
    assert changes == []
    assert answer == pytest.approx(fresh_answer(rig, "a1 b1 e1 f1").probabilities, rel=1e-12)


def test_a_model_that_lost_counts_is_not_served(rig):
    rig.teach()
    rig.redis.delete(rig.key("counts:billing"))
    with pytest.raises(UnusableModelError, match="damaged"):
        rig.client.classify("refund")


def test_a_model_that_lost_its_recipe_is_not_made_again_over_its_remains(rig):
    rig.teach()
    rig.redis.delete(rig.key("model"))
    with pytest.raises(UnusableModelError, match="damaged"):
        rig.drain()


@pytest.mark.parametrize("field", ["format", "features"])
def test_a_model_from_another_release_stops_the_worker(rig, field):
    rig.teach()
    rig.redis.hset(rig.key("model"), field, 99)
    with pytest.raises(UnusableModelError, match=f"{field} version 99"):
        rig.drain()


def test_an_unknown_model_is_refused_with_the_known_ones(rig):
    rig.init()
    with pytest.raises(UnknownModelError, match="desk, sentiment"), Client(rig.url, "dsek") as client:
        client.send("hello")
    assert rig.redis.keys("*dsek*") == []


def test_a_recipe_changes_only_while_there_are_no_examples(rig):
    rig.init()
    rig.client.classify("loads the first recipe")
    rig.init(min_confidence=1)
    rig.teach()
    assert rig.client.classify("is").reason == "low_confidence"

    assert (rig.client.init(), rig.client.init(Recipe(min_confidence=1))) == (False, False)
    with pytest.raises(ModelExistsError):
        rig.init(alpha=1)


def test_a_model_that_lost_its_labels_says_so(rig):
    rig.teach()
    rig.redis.delete(rig.key("labels"))
    rig.feedback(id=rig.column("receipts", "id")[0], retract=1)
    with pytest.raises(UnusableModelError, match="damaged"):
        rig.drain()


def test_the_default_model_keeps_its_labels_and_always_exists(rig):
    with Client(rig.url) as client:
        with pytest.raises(ConfigError, match="--model"):
            client.init(Recipe(labels=("spam", "ham")))
        client.init(Recipe(min_confidence=0.5))
        assert b"neutral" in rig.redis.hget("streamnb:{sentiment}:model", "recipe")
        client.classify("hello")
        rig.redis.flushall()
        assert client.classify("hello").version == 0
