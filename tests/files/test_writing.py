import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamnb.files import CsvWriter


def written(columns, records):
    stream = io.StringIO()
    CsvWriter(stream, columns).write(records)
    return stream.getvalue()


def test_each_type_has_its_spelling():
    record = {"a": -1.5, "b": None, "d": {"é": [1]}, "e": True, "f": "x;y", "other": 1}
    assert written("abcdef", [record]) == 'a,b,c,d,e,f\n-1.5,,,"{""é"":[1]}",true,"x;y"\n'


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\rx", "\nx", " =1", "＝1", "'=1"])
def test_a_formula_is_neutralised_in_the_header_and_below(text):
    assert list(csv.reader(io.StringIO(written([text], [{text: text}])))) == [["'" + text]] * 2


TEXTS = st.text(st.sampled_from("a '\",;\t\n=-@é"), min_size=1).map(str.strip).filter(bool)


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.fixed_dictionaries({"text": TEXTS, "label": TEXTS}), min_size=1, max_size=5))
def test_what_is_written_is_read_back(read, records):
    assert [row.fields for row in read(written(["text", "label"], records))] == records


@pytest.mark.parametrize("text", ['" \n;', 'a\nb," \nc', 'a\n" ,b'])
def test_blanks_beside_a_quote_inside_a_cell_are_kept(read, text):
    records = [{"text": text, "label": text}]
    assert [row.fields for row in read(written(["text", "label"], records))] == records
