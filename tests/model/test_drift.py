import random

import pytest

from streamnb.model.drift import AccuracyWatch, MixWatch


def alerts_at(accuracies, seed):
    chance, watch = random.Random(seed), AccuracyWatch()
    return [at for at, accuracy in enumerate(accuracies) if watch.observe(chance.random() < accuracy)]


@pytest.mark.parametrize(("before", "after"), [(0.98, 0.8), (0.8, 0.5), (0.65, 0.35), (1, 0)])
def test_a_fall_gives_one_alert_soon(before, after):
    for seed in range(20):
        [at] = alerts_at([before] * 300 + [after] * 500, seed)
        assert 300 <= at < 500


@pytest.mark.parametrize("accuracy", [0, 0.5, 0.75, 0.97, 1])
def test_steady_accuracy_is_quiet(accuracy):
    assert sum(bool(alerts_at([accuracy] * 1000, seed)) for seed in range(100)) <= 3


def shifts(phases, labels="abc"):
    chance, watch = random.Random(0), MixWatch()
    blocks = [
        (chance.choices(labels, shares, k=100), examples) for shares, examples in phases for _ in range(32)
    ]
    return [drift for served, examples in blocks if (drift := watch.observe(served, examples))]


def test_a_shift_in_the_mix_gives_one_alert_that_names_the_label():
    [drift] = shifts([((6, 3, 1), 100), ((2, 2, 6), 100), ((2, 2, 6), 100)])
    assert (drift.signal, drift.label, round(drift.before, 1)) == ("mix", "c", 0.1)


def test_chance_and_learning_are_not_shifts():
    assert shifts([(None, 100)] * 5, labels=[str(n) for n in range(500)]) == []
    assert shifts([((6, 3, 1), 100), ((2, 2, 6), 1000)]) == []
