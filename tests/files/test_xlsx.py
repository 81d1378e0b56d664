import io
import re
import tracemalloc
import zipfile
from datetime import datetime

import openpyxl
import pytest

from streamnb.errors import UnreadableFileError
from streamnb.files import Kind, Row, open_rows

SHEET, STRINGS = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"
HEADER = ["text", "label"]


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def archive(parts):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, part in parts.items():
            packed.writestr(name, part)
    return content.getvalue()


def as_excel_saves(rows, strings=""):
    """A workbook with this XML below its header, shared strings, and dimensions that say one cell."""
    with zipfile.ZipFile(io.BytesIO(workbook(data=[]))) as packed:
        parts = {name: packed.read(name).decode() for name in packed.namelist()}
    header = '<row><c t="s"><v>0</v></c><c t="s"><v>1</v></c></row>'
    parts[SHEET] = re.sub(
        "<sheetData ?/>|<sheetData></sheetData>", f"<sheetData>{header}{rows}</sheetData>", parts[SHEET]
    )
    parts[STRINGS] = f"<sst><si><t>text</t></si><si><t>label</t></si>{strings}</sst>"
    link = '<Relationship Id="s" Type="x/sharedStrings" Target="sharedStrings.xml"/></'
    parts["xl/_rels/workbook.xml.rels"] = parts["xl/_rels/workbook.xml.rels"].replace("</", link)
    return archive(parts)


def cells(rows):
    return [(row.line, *row.fields.values()) if isinstance(row, Row) else row.problem[:20] for row in rows]


def test_a_title_may_be_the_name_of_a_column(read):
    rows = [["Review"], [], ["number", "text"], [1, "good"]]
    assert cells(read(workbook(data=rows), Kind.MESSAGES)) == [(4, "good")]


def test_titles_blanks_and_types(read):
    rows = [
        ["Reviews"],
        [],
        [None, "Text", "LABEL", "other"],
        [None, "a", 1, "#DIV/0!", "a note"],
        [None, " "],
        [None, 2.5, True],
        [None, datetime(2024, 5, 1), datetime(2024, 5, 1, 9, 30)],
        [None, "b", "=1+1"],
        [None, "#NAME?", "x"],
        [None, "c", "#N/A"],
    ]
    assert cells(read(workbook(data=rows))) == [
        (4, "a", "1"),
        (6, "2.5", "true"),
        (7, "2024-05-01", "2024-05-01 09:30:00"),
        "Cell C8 has a formul",
        "Cell B9 holds the er",
        "The row has no label",
    ]


def test_shared_strings_escapes_and_cached_results(read):
    strings = (
        "<si><r><t>a_x000D_\n</t></r><r><t>_x005F_x000D_ _xD83D__xDE0D_</t></r><rPh><t>no</t></rPh></si>"
    )
    rows = (
        '<row><c t="s"><v>2</v></c><c><f>0+1</f><v>1.0</v></c></row>'
        '<row r="9"><c t="str"><f>A1</f><v>b</v></c><c><v>1</v></c></row>'
        '<row><c t="s"><v>3</v></c><c><v>1</v></c></row>'
    )
    assert cells(read(as_excel_saves(rows, strings))) == [
        (2, "a\n_x000D_ 😍", "1"),
        (9, "b", "1"),
        "Cell A10 is damaged ",
    ]


def test_numbers_become_values(read):
    content = workbook(data=[["Iris"], ["a", "b", "label"], [1.234, "#N/A", 0]])
    assert cells(read(content, finds_values=True)) == [(3, "0", '{"a":1.234}')]


def test_the_first_visible_sheet_with_the_columns_is_read_and_the_rest_named(read, caplog):
    content = workbook(
        notes=[["Read me"]],
        hidden=[HEADER, ["a", "x"]],
        empty=[],
        may=[HEADER, ["b", "x"]],
        june=[HEADER, ["c", "x"]],
    )
    assert cells(read(content)) == [(2, "b", "x")]
    assert "only the sheet 'may', not 'notes' or 'hidden' or 'june'" in caplog.text


@pytest.mark.parametrize("kind", Kind)
def test_a_workbook_on_a_pipe(pipe, kind):
    with pipe:
        pipe.write(workbook(data=[HEADER, ["a", "x"]]))
    with open_rows("-", kind) as rows:
        assert [row.fields["text"] for row in rows] == ["a"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: workbook(a=[["x", "y"]], b=[["z"]]), "Sheet 'a'.*'x', 'y'.*\nSheet 'b'.*--text-column"),
        (lambda: workbook(a=[]), "empty"),
        (lambda: workbook(a=[HEADER])[:-40], "damaged"),
        (lambda: as_excel_saves("<row><c><v>1</v></c></row>" * 5000 + "<row>"), "damaged"),
        (lambda: as_excel_saves(" " * 70_000_000), "zip bomb"),
        (lambda: as_excel_saves("", f"<si><t>{'x' * 5_000_000}</t></si>"), "zip bomb"),
        (lambda: archive({"mimetype": "spreadsheet"}), "ods.*Save it as .xlsx or CSV"),
    ],
)
def test_an_unreadable_workbook_is_refused_on_opening(write, make, message):
    with pytest.raises(UnreadableFileError, match=message), open_rows(write(make()), Kind.EXAMPLES):
        pass


def test_memory_does_not_follow_the_texts(write):
    count = 5000
    rows = "".join(f'<row><c t="s"><v>{2 + n}</v></c><c><v>1</v></c></row>' for n in range(count))
    path = write(as_excel_saves(rows, "".join(f"<si><t>{n:1000}x</t></si>" for n in range(count))))
    tracemalloc.start()
    try:
        with open_rows(path, Kind.EXAMPLES) as rows:
            assert all(row.fields["text"] == f"{n}x" for n, row in zip(range(count), rows, strict=True))
        assert tracemalloc.get_traced_memory()[1] < 2_500_000
    finally:
        tracemalloc.stop()
    assert rows.position == rows.size
