import gzip
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.tables import codes
from votebound_core import limits
from votebound_core.errors import InputError
from votebound_io import columns
from votebound_io.formats import delimited, grid
from votebound_io.options import ReadOptions

CLEAN = "id,label,a,b\nx,1,1,0\ny,0,0,\nz,,1,-1\n"
RIGHT = (("a", "b"), ("0", "1"), [[1, 0], [0, -1], [1, -1]], [1, 0, -1], ("x", "y", "z"))
SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace("1", "1,0"),
    "exponents": CLEAN.replace("1", "1e+00"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "header case": CLEAN.replace("id,label", " ID,Label "),
    "padding": CLEAN.replace(",", " , "),
    "quotes": '"' + CLEAN.rstrip().replace(",", '", "').replace("\n", '"\n"') + '"',
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "separator rows": CLEAN.replace("\n", "\n,,,\n"),
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "title": "Votes, March\nExported by Ann\n\n" + CLEAN,
    "padded title": "Votes,,,\n,,,\n" + CLEAN,
    "footer": CLEAN + "\n3 rows exported\n",
    "padded footer": CLEAN + ",,,\nExported by Ann,,,\n",
    "totals": CLEAN + "Total,1,2,0\n",
    "comment": CLEAN.replace("y,", "# second batch\ny,"),
    "code fence": "```csv\n" + CLEAN + "```\n",
    "repeated header": CLEAN.replace("y,", "id,label,a,b\ny,"),
}


@pytest.mark.parametrize("kind", SAVED)
def test_a_file_as_people_save_it_is_the_clean_one(read, facts, kind):
    labelers, classes, *rest = facts(read(SAVED[kind]))
    assert (labelers, *rest) == (RIGHT[0], *RIGHT[2:])
    assert [float(name.replace(",", ".")) for name in classes] == [0, 1]


@pytest.mark.parametrize("kind", ["title", "footer", "padded footer", "totals", "comment"])
def test_lines_left_out_are_noted(read, kind):
    code = kind if kind == "title" else "comments" if kind == "comment" else "footer"
    assert list(codes(read(SAVED[kind]))) == [f"{code}_left_out"]


def test_gzip(read, facts):
    task = read(gzip.compress(SAVED["tabs"].encode()), "a.v2.TSV.gz")
    assert (task.name, facts(task)) == ("a.v2", RIGHT)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_must_be_named(read, refusal, encoding):
    content = CLEAN.replace(",a,", ",José,").encode(encoding)
    assert "--encoding" in refusal(content)
    assert read(content, encoding=encoding).labelers == ("José", "b")


def test_an_unknown_encoding(refusal):
    assert "`--encoding klingon`" in refusal(CLEAN, encoding="klingon")


def test_without_ids_a_row_of_separators_is_an_item_and_a_blank_line_is_not(read):
    task = read("label,a,b\n1,1,0\n,,\n\n0,0,0\n,,\n")
    assert task.votes.tolist() == [[1, 0], [-1, -1], [0, 0], [-1, -1]]
    assert codes(task) == {"empty_rows": {"count": 2, "first": "line 3"}}


def test_an_id_alone_is_an_item(read):
    assert read(CLEAN + "w,,,\n").ids == ("x", "y", "z", "w")
    assert read("id,a\nitem one,1\nitem two,0\nitem three,\n").ids[-1] == "item three"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("label,a\n", "no rows"),
        ("label,a,a\n1,1,0\n", "repeats 'a'"),
        ("1,1,0\n0,0,1\n", "has no header"),
        ("label,a,b\n1,1,0\n\n0,0\n1,1,1\n", "line 4 has 2 cells"),
        ("label,a,b\n1,1,0\n0", "line 3 has 1 cell,"),
        ("label,a,b\n1,1,0\nsome words\n0,0,0\n", "line 3 has 1 cell,"),
        ('label,a,text\n1,1,"two\nlines"\n0,0,x,1\n', "line 4 has 4 cells"),
        ('label,a,b\n1,"1,0\n0,0,0\n', "line 2 has a quote"),
        (CLEAN + "x,1,1,1\n", "line 5, column 'id' repeats the id 'x' of line 2"),
        (CLEAN + ",1,1,1\n", "line 5, column 'id' is empty"),
        (bytes(range(256)), "--encoding"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(refusal, content, cause):
    assert cause in refusal(content)


def test_broken_gzip(refusal):
    assert "cut short" in refusal(gzip.compress(CLEAN.encode())[:-12], "a.csv.gz")
    assert "gzip" in refusal(CLEAN, "a.csv.gz")


CELLS = ["", "0", "1", "-1", "0.5", "NA", "yes", "id", "label", "task", "worker", '"', "a b", "x"]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(st.sampled_from(CELLS), min_size=3, max_size=4), max_size=6))
def test_any_table_is_a_task_or_an_input_error(read, rows):
    try:
        task = read("\n".join(map(",".join, rows)))
    except InputError:
        return
    assert task.votes.shape == (len(task.gold), len(task.labelers))
    assert task.votes.max() < len(task.classes)


@pytest.fixture
def large(monkeypatch):
    """Lines and their votes, under settings that parse most of them in bulk."""
    monkeypatch.setattr(grid, "_BULK_AFTER", 0)
    monkeypatch.setattr(delimited, "_PIECE", 30_000)
    votes = np.random.default_rng(0).integers(-1, 3, (6000, 40))
    header = "id,text," + ",".join(f"m{at}" for at in range(40))
    rows = [f'i{i},"a, ""{i}""",' + ",".join(map(str, row)) for i, row in enumerate(votes)]
    return [header, *rows], votes


def test_bulk_parsing_gives_the_same_rows(read, large):
    lines, votes = large
    lines[2500] = lines[2500].replace("a, ", "two\nlines")
    lines[3000] += "\n"
    lines[4000] += "\n" + lines[0]
    lines[5000] = lines[5000].replace(",", ", ")
    task = read(
        "\n".join(lines) + "\nEnd of report\n", labelers=tuple(f"m{at}" for at in range(40))
    )
    assert np.array_equal(task.votes, votes)
    assert task.ids == tuple(f"i{i}" for i in range(6000))


def test_bulk_parsing_keeps_count_of_lines(refusal, large):
    lines, _ = large
    lines[3000] += "\n"
    assert "line 5002, column 'm39'" in refusal(
        "\n".join([*lines[:5000], lines[5000] + ".5", *lines[5001:]])
    )
    assert "line 5002 has 2 cells" in refusal("\n".join([*lines[:5000], "1,1", *lines[5001:]]))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_bulk_parsing_reads_odd_lines_as_the_csv_module_does(save, large, monkeypatch, end):
    def outcome(path):
        try:
            table = delimited.read(path, ReadOptions())
        except InputError as error:
            return error.message
        return table.notes, [(c.values, c.index.tolist(), c.place(-1)) for c in table.columns]

    lines = large[0][:3000]
    for cell in ('"a"b', 'a"b', 'a"b"', ' "a,b"', '"a" ', '"a', '""', '""""', '"a\rb"', "a,b"):
        odd = lines[2500].replace('"a, ""2499"""', cell)
        path = save(end.join([*lines[:2500], odd, *lines[2501:]]))
        found = []
        for bulk_after in (0, np.inf):
            monkeypatch.setattr(grid, "_BULK_AFTER", bulk_after)
            found.append(outcome(path))
        assert found[0] == found[1], cell


def test_long_texts_are_kept_whole_in_little_more_room_than_the_file_has(save, monkeypatch):
    monkeypatch.setattr(columns, "_BLOCK", 3000)
    monkeypatch.setattr(delimited, "_PIECE", 100_000)
    texts = [f"\U0001f600 {row % 5000} {'word ' * 200}" if row % 7 else "" for row in range(6000)]
    path = save("text,a\n" + "".join(f"{text},1\n" for text in texts))
    delimited.read(path, ReadOptions())  # this loads Arrow
    tracemalloc.start()
    column, _ = delimited.read(path, ReadOptions()).columns
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 1.3 * path.stat().st_size
    assert column.cells() == [text.strip() for text in texts]
    assert column.empty().tolist() == [not text for text in texts]
    assert list(column.values[::9]) == list(dict.fromkeys(column.cells()))[::9]


def test_limits_stop_the_reading_before_the_end(refusal, large, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ITEMS", 3000)
    assert "the limit of 3,000" in refusal("\n".join([*large[0], '"unclosed']))
    header = ",".join(f"m{at}" for at in range(limits.MAX_LABELERS + 1))
    assert "labelers; the limit is" in refusal(header)


def test_thousands_of_labelers(read):
    votes = np.random.default_rng(0).integers(-1, 2, (5, 3000))
    rows = [[f"m{at}" for at in range(3000)], *votes.astype(str)]
    assert np.array_equal(read("\n".join(map(",".join, rows))).votes, votes)


def test_a_csv_file_loads_no_heavy_library(save):
    script = (
        "import sys, pathlib, votebound_io.options as o;"
        "assert 'numpy' not in sys.modules;"
        "import votebound_io.tasks as t; t.read_task(pathlib.Path(sys.argv[1]), "
        "o.ReadOptions()); "
        "assert not {'pandas', 'pyarrow', 'python_calamine', 'scipy'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", script, save(CLEAN)], check=True)
