import csv

import numpy as np
import pytest

from eyecatch.errors import InputError
from eyecatch.io.tables import read_table, write_csv

COLUMNS = {"name": ("label",), "x": ("fix x",), "y": ()}


@pytest.fixture
def read_content(tmp_path):
    def read_content(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, COLUMNS, {"note": ()}, **options)

    return read_content


@pytest.mark.parametrize(
    "text",
    [
        "name,x,y\na b,1.5,2\nc,1024,-3\n",
        "\ufeffname,x,y\r\na b,1.5,2\r\nc,1024,-3",
        "name,x,y\ra b,1.5,2\rc,1024,-3\r",
        "name;x;y\na b;1,5;2\nc;1.024;-3\n",
        "name;x;y\na b;1.5;2\nc;1,024;-3\n",
        "sep=;\nNAME;X;Y;\na b;1,5;2;\nc;1\xa0024;\N{MINUS SIGN}3;\n",
        "Y\tLabel\tFix_X [px]\n2\ta b\t1,5\n-3\tc\t1,024E3\n",
        '"name", "x", "y"\n"a b", "1,5", 2\n c ,1024 px, -3\n',
        'name x  y\n"a b" 1.5 2\nc   1024 -3\n',
        "Study 4: name, x and y\n\n,,\nname,x,y\n\na b,1.5,2\n,,\n# pause\nname,x,y\nc,1024,-3\n",
        "```csv\nname,x,y\n,-,-\na b,1.5,2\nc,1024,-3\n```\n",
        'x (norm),name,x,y,other\n0.1,a b,1.5,2,"two\nlines"\n0.9,c,1024,-3\n',
    ],
)
def test_tables_as_people_save_them(read_content, text):
    table = read_content(text)
    assert table["name"] == ["a b", "c"]
    assert table.parse_numbers("x", "y").tolist() == [[1.5, 2], [1024, -3]]
    assert "note" not in table


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name,x,y\na,1.024,3", 1.024),
        ("name;x;y\na;1,024;3", 1.024),
        ("name\tx\ty\na\t512,345\t100,000", 512.345),
        ('name,x,y\na,"1,024.5",3', 1024.5),
    ],
)
def test_three_decimals_are_not_taken_for_thousands(read_content, text, expected):
    assert read_content(text).parse_numbers("x", "y")[0, 0] == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("title\nname,x,why\n", "no column for 'y'; its header reads 'name,x,why'"),
        ("name,x,X,y\n", "'x' and 'X' could each be"),
        ("title\nname,x,y\n\na,one,2", "line 4: x is 'one', not a number"),
        ("name,x,y\na,1e999,2", "not a number"),
        ("name,x,y\na,1", "line 2: y is empty"),
        ("name,x,y\na,1,5,2,5", "line 2: 5 cells under 3 headings"),
        ("name,x,y,\na,1,5,2,5,", "line 2: 6 cells under 4 headings"),
        ('name,x,y\na,"1,024",3', "line 2: x is '1,024', which could have decimals or thousands"),
        ("name;x;y\na;1.024;3", "decimals or thousands"),
        ('name,x,y\na,1,2\n"b,1,2\nc,1,2', "line 3: broken quotes"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(read_content, content, cause):
    with pytest.raises(InputError, match=cause):
        read_content(content).parse_numbers("x", "y")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["plain", "é", "Größe “XL” 5 €", "§§§¶¶±±"])
def test_text_encodings(read_content, encoding, name):
    assert read_content(f"name;x;y\r\n{name};1;2".encode(encoding))["name"] == [name]


@pytest.mark.parametrize(
    "text",
    [
        "name,x (%),y [percent]\na,12.5,50",
        "name,x %,y_pct\na,12.5,50",
        "name;x;y\na;12,5 %;50%",
        "name,x,y\n,[%],%\na,12.5,50",
        "name,x [normalized],y (MCSnorm)\na,0.125,0.5",
    ],
)
def test_relative_lengths_become_fractions_and_are_never_pixels(read_content, text):
    values, is_relative = read_content(text).parse_lengths("x", "y")
    assert (values.tolist(), is_relative.all()) == ([[0.125, 0.5]], True)
    with pytest.raises(InputError, match="cannot be converted"):
        read_content(text).parse_numbers("x", "y")


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("name,x [DACS mm],y\na,1,2", "DACS mm"),
        ("name,x_deg,y\na,1,2", "deg"),
        ("name,x (\N{DEGREE SIGN}),y\na,1,2", "\N{DEGREE SIGN}"),
        ("name,x (furlongs),y\na,1,2", "furlongs"),
        ("name,x,y\na,1,2 cm", "cm"),
    ],
)
def test_a_unit_that_cannot_be_converted_is_refused_by_name(read_content, text, unit):
    with pytest.raises(InputError, match=f"the unit '{unit}'"):
        read_content(text).parse_lengths("x", "y")


def test_pixels_are_preferred_among_columns_of_one_name(read_content):
    table = read_content("name,x [mm],x (%),x [DACS px],y (from top)\na,1,2,3,4")
    assert table.parse_numbers("x", "y").tolist() == [[3, 4]]


def test_times_are_converted_to_milliseconds(read_content):
    table = read_content("name,x [s],y (\N{MICRO SIGN}s),note\na,0.25,3000,7 ms")
    assert table.parse_milliseconds("x", "y", "note").tolist() == [[250, 3, 7]]


def test_blank_cells_can_be_allowed(read_content):
    assert np.isnan(
        read_content("name,x,y\na,.,\nb,NaN,N/A").parse_numbers("x", "y", allow_blank=True)
    ).all()


def test_the_users_heading_replaces_the_known_ones(read_content):
    text = "name,x,y,Links (mm),Links (px)\na,1,2,3,4"
    assert read_content(text, headings={"x": "links (px)"})["x"] == ["4"]
    with pytest.raises(InputError, match="no column for 'remark'"):
        read_content(text, headings={"note": "remark"})
    with pytest.raises(InputError, match="unknown column 'z'"):
        read_content(text, headings={"z": "x"})


def test_written_text_never_becomes_a_formula(tmp_path):
    write_csv(tmp_path / "out.csv", ["=a", "b"], [["\t@x", -1.5], ['é, "q"', None], ["-x", "+y"]])
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file))
    assert rows == [["'=a", "b"], ["'\t@x", "-1.5"], ['é, "q"', ""], ["'-x", "'+y"]]


@pytest.mark.parametrize(
    "text",
    [
        'name,x,y\na,"1,535.5","1,260"\nb,12.25,20\n',
        "name;x;y\na;1.535,5;1.260\nb;12,25;20\n",
        "name\tx\ty\na\t1535,5\t1.260\nb\t12,25\t20\n",
    ],
)
def test_another_column_settles_the_decimal_mark(read_content, text):
    assert read_content(text).parse_numbers("y").tolist() == [[1260], [20]]
