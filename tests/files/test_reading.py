import csv
import gzip
import io
import json
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamnb.errors import UnreadableFileError
from streamnb.files import BadRow, Kind, Layout, Row, open_rows
from streamnb.files.examples import read_examples
from streamnb.files.source import MAX_RECORD_CHARS, PIECE_CHARS

EXAMPLES, MESSAGES, FEEDBACK = Kind
CSV = 'text,label\n"good, very",pos\nbad,neg\n'
JSONL = '{"text": "good, very", "label": "pos"}\n{"text": "bad", "label": "neg"}\n'
ARRAY = '[\n {"text": "good, very", "label": "pos"},\n {"text": "bad", "label": "neg"}\n]\n'
FASTTEXT = "__label__pos good, very\nbad __label__neg\n"
FORMATS = [CSV, JSONL, ARRAY, FASTTEXT]
PAIRS = [("good, very", "pos"), ("bad", "neg")]


def pairs(rows):
    """Each row as its text and label, and each bad row as its line."""
    return [(row.fields["text"], row.fields["label"]) if isinstance(row, Row) else row.line for row in rows]


@pytest.mark.parametrize("clean", FORMATS)
@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.rstrip("\n"),
        lambda text: "\n" + text.replace("\n", "\n \n"),
        lambda text: (
            text.replace("text", " Review ").replace("label", "SENTIMENT").replace("_SENTIMENT", "_label")
        ),
        lambda text: gzip.compress(text.encode()),
        lambda text: gzip.compress(text[:9].encode()) + gzip.compress(text[9:].encode()),
    ],
    ids=["bom", "crlf", "cr", "no-final-newline", "blank-lines", "other-names", "gzip", "joined-gzip"],
)
def test_the_way_a_file_is_saved_changes_nothing(read, clean, change):
    assert pairs(read(change(clean), name="data")) == PAIRS


@pytest.mark.parametrize(
    "content",
    [
        "text;label\ngood, very;pos\nbad;neg\n",
        "text\tlabel\ngood, very\tpos\nbad\tneg\n",
        "text | label\ngood, very | pos\nbad | neg\n",
        "sep=;\ntext;label\ngood, very;pos\n;\nbad;neg\n",
        'label, text\npos, "good, very" \nneg, bad\n',
        'text,label\n"good, very" ,pos\n,,,\nbad,neg,,\n',
        ',text,label,date\n0,"good, very",pos,May,\n1,bad,neg,May,\n',
        'comment,text,class,label\nx,"good, very",y,pos\nx,bad,y,neg\n',
        "Reviews, May\nExported by Ann,,\n,,\n" + CSV,
    ],
)
def test_table_layouts_give_the_same_rows(read, content):
    assert pairs(read(content)) == PAIRS


@pytest.mark.parametrize(
    ("first", "second"),
    [*zip(FORMATS, FORMATS, strict=True), (CSV, 'Label,Text\npos,"good, very"\nneg,bad\n')],
)
def test_files_joined_end_to_end_give_only_their_examples(read, first, second):
    assert pairs(read(f"\ufeff{first}\ufeff{second}")) == PAIRS * 2


def test_a_later_header_may_have_other_columns(read):
    rows = read('id\ttext\tlabel\n1\ta\tpos\ntext\tlabel\n"b\tneg\nc"\tpos\n')
    assert pairs(rows) == [("a", "pos"), ('"b', "neg"), ('c"', "pos")]


@pytest.mark.parametrize("quote", ["", '"'])
def test_a_huge_cell_is_read(read, quote):
    huge = "x" * 200_000
    rows = read(f"text,label\na,pos\n{quote}{huge}{quote},neg\nb,pos\n")
    assert pairs(rows) == [("a", "pos"), (huge, "neg"), ("b", "pos")]


@pytest.mark.parametrize("form", ["text,label\n%s,pos", '{"text": "%s", "label": "pos"}', "__label__pos %s"])
def test_unicode_line_separators_do_not_end_a_record(read, form):
    assert pairs(read(form % "a\u2028b\x85c")) == [("a\u2028b\x85c", "pos")]


def test_a_row_gives_its_first_line_and_only_known_fields(read):
    assert read('id,text,label,weight\r\n\r\n1,"a\r\nb",pos,\r\n2,c,neg,3\r\n') == [
        Row(3, {"text": "a\nb", "label": "pos"}),
        Row(5, {"text": "c", "label": "neg", "weight": "3"}),
    ]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("well, no,neg", "3 cells"),
        ("no label", "no label"),
        ("blank label, ", "no label"),
        (",neg", "no text"),
        ('"never closed,neg', "quote"),
        ('"closed" early,neg', "quote"),
    ],
)
@pytest.mark.parametrize("last", ["c", '"c"', '"c\n"'])
def test_a_bad_row_spares_its_neighbours(read, line, problem, last):
    rows = read(f"text,label\na,pos\n{line}\nb,pos\n{last},neg\n")
    assert pairs(rows) == [("a", "pos"), 3, ("b", "pos"), ("c", "neg")]
    assert problem in rows[1].problem


@pytest.mark.parametrize("header", ["text,label,note", "text,label,"])
def test_an_empty_last_column_does_not_hide_a_shift(read, header):
    assert pairs(read(f"{header}\na,pos,\nwell, no,neg,\n")) == [("a", "pos"), 3]


@pytest.mark.parametrize("form", ["{0}\t{1}\n", "{1}\t{0}\n"])
def test_bare_quotes_in_tsv_are_text(read, form):
    texts = ['"open', "plain", 'close"', '"Hi" she said', 'a "b" c', '"one', '"two']
    expected = [(text, "pos") for text in texts]
    assert pairs(read("".join(form.format(*pair) for pair in [("text", "label"), *expected]))) == expected


def test_json_values_become_text(read):
    labels = ["1", "1.0", "0.5", "true", "null", "NaN", '" "', '["a"]', "{}"]
    rows = read("".join(f'{{"text": "a", "label": {label}, "score": NaN}}\n' for label in labels))
    assert pairs(rows) == [("a", "1"), ("a", "1"), ("a", "0.5"), ("a", "true"), 5, 6, 7, 8, 9]


def test_bad_json_lines_spare_their_neighbours(read):
    lines = ['{"text": "cut', '{"text": "no label"}', "[1]", "{}", "[" * 100_000, r'{"text": "\ud83d"}']
    content = "\n".join(lines) + "\n" + JSONL + '{"comment": "not the text", "label": "pos"}'
    assert pairs(read(content)) == [1, 2, 3, 5, 6, *PAIRS, 9]


def test_message_fields(read):
    content = (
        '{"ID": 7, "text": " hi ", "meta": {"a": [1]}, "role": null, "author": "", "label": "x"}\n'
        '{"values": {"age": 3}}\n{"text": ""}\n{"id": 8}\n'
    )
    *rows, bad = read(content, MESSAGES)
    assert [row.fields for row in rows] == [
        {"id": "7", "text": " hi ", "meta": '{"a":[1]}'},
        {"values": '{"age":3}'},
        {"text": ""},
    ]
    assert bad == BadRow(4, "The row has no text. Fill that in, or remove the row.")


@pytest.mark.parametrize(
    "content",
    [
        "id,text,label,retract\n1,,a,\n2,,,TRUE\n,hi,a,0\n4,,,false\n,,a,\n",
        '\n{"id": 1, "label": "a", "confidence": 0.9}\n{"id": 2, "retract": true}\n'
        '{"text": "hi", "label": "a"}\n{"id": 4, "retract": false}\n{"label": "a", "text": ""}\n',
    ],
)
def test_feedback_fields(read, content):
    assert [row.fields if isinstance(row, Row) else row.line for row in read(content, FEEDBACK)] == [
        {"id": "1", "label": "a"},
        {"id": "2", "retract": "1"},
        {"text": "hi", "label": "a"},
        5,
        6,
    ]


@pytest.mark.parametrize("first", ["text", "ok, text", '"hi', "[12:00] hi", "{name} hi", "  a,b  "])
def test_plain_lines_are_kept_as_typed(read, first):
    rows = read(f"{first}\r\n\r\nid,text\r\n", MESSAGES, "chat.txt")
    assert rows == [Row(1, {"text": first}), Row(3, {"text": "id,text"})]


@pytest.mark.parametrize(
    ("content", "name", "layout"),
    [
        ("text\nhi\n", "a.CSV", {}),
        ("date,message\nMay,hi\n", "a.txt", {}),
        ("text, label\nhi, pos\n", "a.txt", {}),
        ("words\nhi\n", "a.txt", {"text_column": "Words"}),
    ],
)
def test_messages_in_a_table(read, content, name, layout):
    assert read(content, MESSAGES, name, **layout) == [Row(2, {"text": "hi"})]


@pytest.mark.parametrize("title", ["Review", "Values,", "MESSAGE,,\n,,", "Comments"])
@pytest.mark.parametrize("header", ["number,text", "date,Tweet"])
def test_a_title_may_be_the_name_of_a_column(read, title, header):
    rows = read(f"{title}\n{header}\n1,good\n2,bad\n", MESSAGES, name="data.csv")
    assert [row.fields for row in rows] == [{"text": "good"}, {"text": "bad"}]


def test_a_cell_of_data_is_not_taken_for_the_header(read):
    with pytest.raises(UnreadableFileError, match="'type', 'words'"):
        read("type,words\nmessage,hi\nmessage,bye\n", MESSAGES)


def test_named_columns_win(read):
    rows = read("text,label,stars\nx,hi,5\n", text_column="label", label_column="Stars")
    assert pairs(rows) == [("hi", "5")]


@pytest.mark.parametrize(
    ("content", "layout", "message"),
    [
        ("review,tweet,label\na,b,c\n", {}, "'review' or 'tweet'.*--text-column"),
        ("text,text,label\na,b,c\n", {}, "Rename"),
        ("Title\ntext;stars\na;5\n", {}, "'text', 'stars'.*--label-column"),
        ('{"words": "a", "label": "b"}', {}, "'words', 'label'.*--text-column"),
        (CSV, {"text_column": "words"}, "No column is named 'words'"),
        (JSONL, {"label_column": "stars"}, "No column is named 'stars'"),
        (CSV, {"encoding": "utf-9"}, "no text encoding named 'utf-9'"),
        (CSV, {"encoding": "hex"}, "no text encoding named 'hex'"),
        ("\ufeff\n", {}, "empty"),
        ("text,label\n", {}, "only a header"),
        (CSV.encode() * 1000 + b"caf\xe9,pos\n", {}, "line 3001: .*--encoding"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_unreadable_examples_are_refused_on_opening(write, content, layout, message):
    with (
        pytest.raises(UnreadableFileError, match=message),
        open_rows(write(content), EXAMPLES, Layout(**layout)),
    ):
        pass


@pytest.mark.parametrize("kind", Kind)
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(CSV.encode() * 1000, mtime=0)[:-9], "cut short"),
        (gzip.compress(CSV.encode(), mtime=0)[:-8] + bytes(8), "damaged"),
        (gzip.compress(bytes(257) + b"ustar\x0000", mtime=0), "archive. Unpack"),
        (b"PK\x03\x04\x14\x00", "damaged"),
        (b"\xd0\xcf\x11\xe0", "Save it as .xlsx or CSV"),
        ('{"data": [{"text": "a", "label": "b"}]}', "inside 'data'"),
    ],
    ids=["cut-gzip", "damaged-gzip", "tar", "cut-zip", "xls", "nested"],
)
def test_other_formats_and_damaged_files_are_refused_by_name(read, kind, content, message):
    with pytest.raises(UnreadableFileError, match=message):
        read(content, kind, "data.txt")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be"])
def test_another_encoding_must_be_named(read, encoding):
    content = "text,label\ncafé,pos\n".encode(encoding)
    with pytest.raises(UnreadableFileError, match="--encoding"):
        read(content, MESSAGES)
    assert pairs(read(content, encoding=encoding)) == [("café", "pos")]


@pytest.mark.parametrize(("name", "message"), [("missing.csv", "No such file"), ("", "folder")])
def test_a_path_that_is_no_file_is_refused(tmp_path, name, message):
    with pytest.raises(UnreadableFileError, match=message), open_rows(str(tmp_path / name), MESSAGES):
        pass


@pytest.mark.parametrize("piece", ["x" * 1024, "x" * 1023 + "\n"], ids=["one-line", "many-lines"])
def test_an_oversized_record_is_refused(write, piece):
    path = write('text\nhi\n"' + piece * (MAX_RECORD_CHARS // 512))
    with (
        pytest.raises(UnreadableFileError, match="line 3: The record is longer"),
        open_rows(path, MESSAGES) as rows,
    ):
        list(rows)


def test_memory_does_not_follow_file_size(write):
    path = write("text,label\n" + f"{'x' * 1000},pos\n" * 10_000)
    tracemalloc.start()
    try:
        with open_rows(path, EXAMPLES) as rows:
            assert sum(1 for _ in rows) == 10_000
        assert tracemalloc.get_traced_memory()[1] < rows.size / 10
    finally:
        tracemalloc.stop()
    assert (rows.name, rows.position, rows.size) == (path, 10_050_011, 10_050_011)


@pytest.mark.parametrize(
    ("kind", "header", "line"),
    [
        (MESSAGES, b"", b"a\n"),
        (MESSAGES, b"", b'{"text": "a"}\r\n'),
        (MESSAGES, b"", b"__label__pos a\n"),
        (MESSAGES, b"", b'{\n  "text": "a"\n}\n'),
        (FEEDBACK, b"text,label\n", b'"a",pos\n'),
    ],
)
def test_a_live_pipe_gives_each_row_as_it_arrives(pipe, kind, header, line):
    # The pipe closes first, so a reader that waits for more fails the test instead of hanging it.
    with ThreadPoolExecutor(1) as thread, open_rows("-", kind) as rows, pipe:
        assert (rows.name, rows.size) == ("standard input", None)
        pipe.write(header)
        for _ in range(3):
            pipe.write(line)
            assert thread.submit(next, iter(rows)).result(timeout=30).fields["text"] == "a"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("content", FORMATS)
def test_examples_on_a_pipe_are_read_whole_first(pipe, pack, content):
    with pipe:
        size = pipe.write(pack(content.encode()))
    with open_rows("-", EXAMPLES) as rows:
        assert pairs(rows) == PAIRS
        assert rows.position == rows.size == size
    assert not sys.stdin.closed


def test_a_gzip_file_goes_by_its_inner_suffix(read):
    assert read(gzip.compress(b"text\nhi\n"), MESSAGES, "a.CSV.GZ") == [Row(2, {"text": "hi"})]


def test_a_fasttext_line_needs_one_label(read):
    lines = [
        "none",
        "__label__a __label__b two",
        "__label__a",
        "__label__ x",
        "__label__a,b c",
        "__label__a\tx__label__y",
    ]
    assert pairs(read("\n".join(lines), name="train.txt")) == [1, 2, 3, 4, 5, ("x__label__y", "a")]


def test_fasttext_messages_lose_their_labels(read):
    rows = read("__label__a __label__b one\ntwo\n", MESSAGES, "test.txt")
    assert rows == [Row(1, {"text": "one"}), Row(2, {"text": "two"})]


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_of_strings_is_messages(read, indent):
    rows = read(json.dumps(["hi", 'a "b"'], indent=indent), MESSAGES, "data")
    assert [row.fields for row in rows] == [{"text": "hi"}, {"text": 'a "b"'}]


def test_a_bad_item_is_reported_by_line_and_number(read):
    rows = read('\n[{"text": "a", "label": 1.0},\n7, {"text":\n"b"},\n{"text": "\\ud83d", "label": "x"}]')
    assert pairs(rows) == [("a", "1"), 3, 3, 5]
    assert rows[2].problem.startswith("Item 3 of the array: The row has no label")


@pytest.mark.parametrize(
    ("end", "message"), [("", "no closing"), ('{"text": "cu', "cut short"), ("{text}]", "broken")]
)
def test_a_broken_array_is_refused_on_opening(write, end, message):
    path = write("[" + '{"text": "a", "label": "b"},\n' * 5000 + end)
    with pytest.raises(UnreadableFileError, match=f"line 5001: .*{message}"), open_rows(path, EXAMPLES):
        pass


def test_an_item_may_be_cut_anywhere_between_two_pieces(read):
    items = ', -1.5e+10, {"text": "\\ud83d\\ude0d", "label": false, "n": -Infinity}]'
    for shift in range(len(items)):
        first = '[{"text": "a", "label": "b"}'.ljust(PIECE_CHARS - shift)
        assert pairs(read(first + items)) == [("a", "b"), 1, ("😍", "false")]


def test_a_one_line_array_may_be_longer_than_any_record(write):
    path = write(json.dumps([{"text": "x" * 2000, "label": "a"}] * 10_000))
    tracemalloc.start()
    try:
        with open_rows(path, EXAMPLES) as rows:
            assert sum(1 for _ in rows) == 10_000
        assert tracemalloc.get_traced_memory()[1] < MAX_RECORD_CHARS / 5 < rows.size / 5
    finally:
        tracemalloc.stop()


TEXTS = st.text(st.sampled_from('ab ",;|\n\\{é😍\u2028\x85'), min_size=1).map(str.strip).filter(bool)


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    examples=st.lists(st.tuples(TEXTS, st.sampled_from(["pos", "very neg"])), min_size=1, max_size=6),
    names=st.permutations(["text", "label"]),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_is_written_is_read_back(read, examples, names, separator, quoting):
    records = [{"text": text, "label": label} for text, label in examples]
    table = io.StringIO()
    writer = csv.DictWriter(table, names, delimiter=separator, quoting=quoting)
    writer.writeheader()
    writer.writerows(records)
    assert pairs(read(table.getvalue())) == examples
    assert pairs(read("\n".join(json.dumps(record, ensure_ascii=False) for record in records))) == examples
    assert pairs(read(json.dumps(records))) == examples
    assert pairs(read(json.dumps(records, indent=2, ensure_ascii=False))) == examples
    assert pairs(read("\n".join(json.dumps(record, indent=2) for record in records))) == examples


def test_examples_come_as_checked_columns(write):
    lines = [
        "a, pos ,2.0,",
        "b,pos,0,",
        f"{'x' * 300_000},pos,,",
        f"c,{'é' * 65},,",
        ',neg,,"{""n"": 1e1}"',
        "d,neg,,[]",
    ]
    refused = {}
    with open_rows(write("\n".join(["text,label,weight,values", *lines])), EXAMPLES) as rows:
        batches = list(read_examples(rows, refused.__setitem__))
    assert batches == [([2, 6], ["a", None], ["pos", "neg"], [2, 1], [None, '{"n":10.0}'], [], [])]
    assert [(line, error.code) for line, error in refused.items()] == [
        (3, "bad_field"),
        (4, "too_large"),
        (5, "too_large"),
        (7, "bad_field"),
    ]


@pytest.mark.parametrize("rest", [b"", b"\n\n", b"half a li", b'"an open\n'])
def test_a_batch_on_a_live_pipe_does_not_wait_for_what_follows(pipe, rest):
    with ThreadPoolExecutor(1) as thread, open_rows("-", MESSAGES) as rows, pipe:
        pipe.write(b"id,text\n1,a\n2,b\n" + rest)
        batch = thread.submit(next, rows.batches(dict, print, 1_000)).result(timeout=30)
        assert batch == ([2, 3], {"text": ["a", "b"], "id": ["1", "2"]})


@pytest.mark.parametrize("content", [CSV, JSONL, FASTTEXT])
def test_lines_may_be_cut_anywhere_between_two_pieces(read, content):
    saved = "\ufeff" + content.replace("\n", "\r\n").replace("bad", "bäd")
    for shift in range(len(saved)):
        rows = read(" " * (PIECE_CHARS - shift - 1) + "\n" + saved, name="data")
        assert pairs(rows) == [PAIRS[0], ("bäd", "neg")]


@pytest.mark.parametrize("header", ["id,author,text", "Date;From;Message"])
def test_a_table_below_a_title_needs_no_telling_name(read, header):
    rows = "1,c1,good\n2,c2,bad\n".replace(",", ";" if ";" in header else ",")
    found = read(f"Chat export, March\n\n{header}\n{rows}", MESSAGES, name="chat.txt")
    assert [row.fields["text"] for row in found] == ["good", "bad"]


@pytest.mark.parametrize("line", ["ok,message", "Call, text, message"])
def test_a_later_line_that_looks_like_a_header_stays_a_message(read, line):
    texts = ["hello", line, "ok,thanks" if line[0] == "o" else "yes, no, maybe"]
    assert [row.fields["text"] for row in read("\n".join(texts), MESSAGES, name="chat.txt")] == texts


@pytest.mark.parametrize(
    ("content", "warnings"),
    [('"hello,ham\nbuy now,spam\nTV 32",ham\n', 1), ('"Hi,\nThanks, team",ham\n"Hi, all\nhelp",ham\n', 0)],
)
def test_rows_that_stray_quotes_have_joined_are_named(read, caplog, content, warnings):
    read("text,label\n" + content)
    assert caplog.text.count("lines 2 to 4") == len(caplog.records) == warnings


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('"\nGreat, love it\n"\nfine\n', ["Great, love it", "fine"]),
        ("a; review\nb\nc\n", ["a; review", "b", "c"]),
    ],
)
def test_looking_below_a_header_of_one_column_loses_no_row(read, content, texts):
    assert [row.fields["text"] for row in read("text\n" + content, MESSAGES, name="data.csv")] == texts


@pytest.mark.parametrize("kind", [EXAMPLES, FEEDBACK])
@pytest.mark.parametrize(
    ("content", "people"),
    [
        (json.dumps({"text": "a", "label": "b", "author": {"name": "x"}, "conversation": "é" * 300}), {}),
        ("text,label,author,author\na,b,first,second\n", {"author": "first"}),
    ],
)
def test_an_unusable_author_or_conversation_spoils_no_example(read, kind, content, people):
    assert [row.fields for row in read(content, kind)] == [{"text": "a", "label": "b", **people}]
