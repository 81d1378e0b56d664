import random

import pytest
from msgspec.structs import replace

from streamnb.model.drift import MixWatch, find_fall
from streamnb.model.metrics import Scored


def audit(accuracies, seed):
    chance = random.Random(seed)
    return [
        Scored(at, "", "a", "a" if chance.random() < accuracy else "b", at)
        for at, accuracy in enumerate(accuracies)
    ]


def alerts(rows, start=0):
    return any(find_fall(rows[:end]) for end in range(start, len(rows) + 1, 10))


@pytest.mark.parametrize(("before", "after"), [(0.98, 0.8), (0.8, 0.5), (0.65, 0.35), (1, 0)])
def test_a_fall_is_found_within_200_labels(before, after):
    assert all(alerts(audit([before] * 300 + [after] * 200, seed), start=300) for seed in range(20))


@pytest.mark.parametrize("accuracy", [0, 0.5, 0.75, 0.97, 1])
def test_steady_accuracy_alerts_in_at_most_one_run_of_twenty(accuracy):
    assert sum(alerts(audit([accuracy] * 1000, seed)) for seed in range(40)) <= 2


@pytest.mark.parametrize(("yesterday", "today", "is_fall"), [(0.2, 0.9, False), (0.9, 0.2, True)])
def test_time_is_that_of_the_messages_though_the_newest_are_labelled_first(yesterday, today, is_fall):
    rows = [
        replace(row, sent=86_400_000 * (row.order < 100))
        for row in audit([today] * 100 + [yesterday] * 100, 0)
    ]
    assert alerts(rows) == is_fall


def shifts(phases, labels="abc"):
    chance, watch = random.Random(0), MixWatch()
    blocks = [
        (chance.choices(labels, shares, k=100), examples) for shares, examples in phases for _ in range(32)
    ]
    return [drift for served, examples in blocks if (drift := watch.observe(served, examples, 0))]


def test_a_shift_in_the_mix_gives_one_alert_that_names_the_label():
    [drift] = shifts([((6, 3, 1), 100), ((2, 2, 6), 100), ((2, 2, 6), 100)])
    assert (drift.signal, drift.label, round(drift.before, 1)) == ("mix", "c", 0.1)


def test_a_flood_of_abstentions_is_a_shift():
    [drift] = shifts([((6, 3, 0), 100), ((1, 1, 9), 100)], labels=["a", "b", ""])
    assert drift.detail.startswith("No label rose from 0%")


def test_chance_and_learning_are_not_shifts():
    assert shifts([(None, 100)] * 5, labels=[str(n) for n in range(500)]) == []
    assert shifts([((6, 3, 1), 100), ((2, 2, 6), 1000)]) == []
