import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from streamnb.config import Recipe
from streamnb.model.counts import Counts
from streamnb.model.labels import Label
from streamnb.model.lessons import Lesson
from streamnb.model.listing import list_counts
from streamnb.model.restoring import restore_counts

WORDS = Recipe(ngrams=1, char_grams=False, length_weighting=False)


@given(st.text())
@example('" \\ \x01 \x7f é ߿ ࠀ 差 😡')
def test_any_token_is_listed_as_json_under_each_label(text):
    counts = Counts(WORDS)
    [prepared] = counts.prepare([text])
    counts.learn([Lesson(prepared, Label("a", "a"), 12)])

    listed = list_counts(counts, {"a": [prepared, prepared], "b": [prepared], "c": []})

    tokens = list(dict.fromkeys(counts.tokens(text)))
    assert {key: json.loads(listing) for key, listing in listed.items()} == {
        "a": [[part for token in tokens for part in (token, "12")], []],
        "b": [[], tokens],
        "c": [[], []],
    }


@pytest.mark.parametrize(
    "pair", [["a", ""], ["a", "1.5"], ["a", "-1"], ["a", "9" * 19], ["a", "1" * 20], ["a\n1\nb", "1"]]
)
def test_what_is_not_a_name_and_a_count_is_refused(pair):
    with pytest.raises(ValueError, match="count"):
        restore_counts(Counts(WORDS), Label("a", "a"), (pair, []))
