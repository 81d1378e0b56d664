from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

from streamnb import Metrics
from streamnb.model.metrics import Scored, edge_ranks, slide, summarise, tally


def test_precision_and_recall_are_not_swapped():
    labels = summarise(Counter([("a", "a"), ("b", "a"), ("b", "a"), ("b", "b")]), 1).labels
    assert (labels["a"].precision, labels["a"].recall) == (1 / 3, 1)
    assert (labels["b"].precision, labels["b"].recall) == (1, 1 / 3)


def test_a_label_never_served_has_no_precision():
    fields = summarise(Counter([("a", "a"), ("b", "a")]), 1).to_fields()
    assert "precision:b" not in fields
    assert (fields["precision"], fields["recall:b"], fields["f1:b"]) == ("0.5", "0.0", "0.0")


def test_abstentions_lower_only_the_coverage():
    fields = summarise(Counter([("a", "")]), 1).to_fields()
    assert fields == {"sample": "all", "support": "0", "coverage": "0.0", "confusion": "{}", "version": "1"}


@given(
    st.lists(st.tuples(st.sampled_from(["a", "b:c", "é"]), st.sampled_from(["a", "b:c", "d"])), min_size=1)
)
def test_scores_equal_scikit_learns_and_survive_the_stream(pairs):
    metrics = summarise(Counter(pairs), 7)
    true, served = zip(*pairs, strict=True)
    macro = precision_recall_fscore_support(true, served, average="macro", zero_division=np.nan)[:3]

    assert (metrics.precision, metrics.recall, metrics.f1) == pytest.approx(macro)
    assert metrics.accuracy == pytest.approx(accuracy_score(true, served))
    assert Metrics.from_fields(metrics.to_fields()) == metrics


@given(st.integers(1, 12), st.randoms(use_true_random=True))
def test_the_sliding_matrix_equals_a_fresh_count(window, chance):
    orders = chance.sample(range(1000), 200)
    held, confusion = [], Counter()
    for _ in range(20):
        left = chance.sample(held, chance.randint(0, min(4, len(held))))
        joined = [Scored(orders.pop(), "", *chance.choices("abc", k=2)) for _ in range(chance.randint(0, 6))]
        ranks = edge_ranks(window, max(len(left), len(joined)))

        confusion = slide(confusion, window, held[ranks.start : ranks.stop], left, joined)

        held = sorted([*set(held).difference(left), *joined], reverse=True)
        assert confusion == tally(held[:window])
