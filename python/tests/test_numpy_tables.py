"""`sateen.numpy` reads and writes tables of text as NumPy does, and names what is wrong with a file."""

import io

import numpy
import pytest

import sateen.numpy as np

COMMAS = {"delimiter": ","}


@pytest.mark.parametrize(
    ("name", "text", "arguments"),
    [
        ("loadtxt", "# x y\n1 2\n\n3 4e20 # last\r\n", {}),
        ("loadtxt", "x,y\n1, 2\n3, 4\n5, 6", COMMAS | {"skiprows": 1, "max_rows": 2, "unpack": True}),
        ("loadtxt", "1,cat\n2,dog\n", COMMAS | {"converters": {-1: ["cat", "dog"].index}}),
        ("loadtxt", '"a, b","1.5",2\n"c",3,4', COMMAS | {"quotechar": '"', "usecols": (-1, 1)}),
        ("loadtxt", '"a b"\t1  2', {"quotechar": '"', "usecols": (1, 2), "ndmin": 2}),
        ("loadtxt", "1,5;2,5", {"delimiter": ";", "converters": lambda field: float(field.replace(",", "."))}),
        ("loadtxt", "9007199254740993 0", {"dtype": int}),
        ("loadtxt", "(1+2j) 3", {"dtype": complex}),
        ("loadtxt", "(1+-2j) 3e-1+-4j", {"dtype": complex}),
        ("genfromtxt", "a,b\n1,\n2,3", COMMAS | {"skip_header": 1, "usecols": 1}),
        ("genfromtxt", "day,t\n2020-01-01,1\n12:30,NA\nend", COMMAS | {"skip_footer": 1}),
        ("genfromtxt", "1\t\t2\n\t\t\n", {"delimiter": "\t"}),
        ("genfromtxt", "1 2 \n 3 4\n", {"delimiter": " "}),
        ("genfromtxt", "  1  2\n 30400", {"delimiter": 3}),
        ("genfromtxt", " 1  2\n30400", {"delimiter": (2, 3)}),
        ("genfromtxt", "1,,\n,2,", COMMAS | {"filling_values": [7, 8, 9]}),
        ("genfromtxt", "1,,\n,2,", COMMAS | {"filling_values": [7, 8], "usecols": (2, 0)}),
        ("genfromtxt", "1,,\n,2,", COMMAS | {"filling_values": {2: 0}}),
        ("genfromtxt", "1e2,,3.0", COMMAS | {"dtype": "int32"}),
        ("genfromtxt", "True,,FALSE", COMMAS | {"dtype": bool}),
    ],
)
def test_tables_read_as_in_numpy(name, text, arguments):
    got, expected = (getattr(each, name)(io.StringIO(text), **arguments) for each in (np, numpy))
    numpy.testing.assert_array_equal(numpy.asarray(got), expected, strict=True)


@pytest.mark.parametrize("read", [np.loadtxt, np.genfromtxt])
def test_a_spreadsheets_file_reads_like_a_clean_one(tmp_path, read):
    (path := tmp_path / "a.csv").write_bytes(b"\xef\xbb\xbf1,2\r\n3,4\r\n\r\n")
    with path.open("rb") as opened:
        assert read(path, **COMMAS).tolist() == read(opened, **COMMAS).tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("read", "text", "arguments", "message"),
    [
        (np.loadtxt, "\nx y\n1 2", {}, "line 2, column 1: 'x' is no float64; .* skiprows"),
        (np.loadtxt, "1 2\n3 a", {"dtype": int}, "line 2, column 2: 'a' is no int64$"),
        (np.loadtxt, "1 2024_01", {}, "'2024_01' is no float64"),
        (np.loadtxt, "1 2024_01", {"dtype": int}, "'2024_01' is no int64"),
        (np.loadtxt, "1 2", {"converters": {2: float}}, "a converter for column 2, but the table has 2 columns"),
        (np.loadtxt, "1 2\n3", {}, "line 2 has 1 columns, where those before it have 2"),
        (np.loadtxt, "1 2\n3", {"usecols": 1}, "line 2 has 1 columns, too few for usecols"),
        (np.genfromtxt, "1,2", {}, "'1,2' is no float64; give the file's delimiter"),
        (np.genfromtxt, "1,5;2,5", COMMAS, "line 1, column 2: '5;2'"),
        (np.genfromtxt, "1,5;2,5", {"delimiter": ";"}, "decimal commas"),
        (np.genfromtxt, '"1","2"', COMMAS, "quotes"),
    ],
)
def test_a_misread_table_is_an_error_that_names_the_line(read, text, arguments, message):
    with pytest.raises(ValueError, match=message):
        read(io.StringIO(text), **arguments)


@pytest.mark.parametrize(
    ("table", "arguments"),
    [
        ([[1.5, -2], [3, 4e20]], COMMAS | {"header": "x,y", "footer": "a\nb"}),
        ([1, 2], {"fmt": "%d", "newline": ";"}),
        ([[1, 2.5]], {"fmt": ["%d", "%.2f"]}),
        ([[1, 2.5]], {"fmt": "%d: %.1f"}),
        ([[1 + 2j, 3 - 1j]], {"fmt": "%.1f"}),
        (numpy.zeros((0, 2)), {}),
    ],
)
def test_tables_are_written_as_in_numpy(table, arguments):
    files = [(np, io.StringIO()), (np, io.BytesIO()), (numpy, io.StringIO())]
    for module, file in files:
        module.savetxt(file, table, **arguments)
    text, raw, expected = (file.getvalue() for _, file in files)
    assert text == raw.decode() == expected


@pytest.mark.parametrize("name", ["a.txt", "a.gz"])
def test_a_refused_save_leaves_the_file(tmp_path, name):
    np.savetxt(path := tmp_path / name, [1, 2])
    for arguments in ({"header": "é", "encoding": "ascii"}, {"encoding": "none"}, {"fmt": "%d %d"}):
        with pytest.raises((ValueError, LookupError, TypeError)):
            np.savetxt(path, [3], **arguments)
    assert numpy.loadtxt(path).tolist() == np.loadtxt(path).tolist() == [1, 2]


@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!", "#NAME?"])
def test_a_spreadsheets_error_hides_no_row(error):
    lines = [f"{error},2", f"# {error} marks a gap", f"{error} is such a mark", "3,4 # the last"]
    numpy.testing.assert_array_equal(np.genfromtxt(lines, **COMMAS), [[numpy.nan, 2], [3, 4]])
    with pytest.raises(ValueError, match="line 1, column 1"):
        np.loadtxt(lines, **COMMAS)
    numpy.testing.assert_array_equal(np.genfromtxt([f"{error} nan", f"{error} inf"])[:, 1], [numpy.nan, numpy.inf])


def test_each_field_is_read_as_pythons_float_reads_it():
    rng = numpy.random.default_rng(0)
    fields = [f"{value:.{digits}e}" for digits in (3, 16, 30) for value in numpy.frombuffer(rng.bytes(4000))]
    fields += [
        "1.",
        ".5",
        "+1E3",
        "-0",
        " 2\u00a0",
        "\u0663",
        "-Infinity",
        "NaN",
        "1e999",
        "2.4703282292062328e-324",
    ]
    assert np.loadtxt(fields, **COMMAS).digest() == np.array([float(field) for field in fields]).digest()


@pytest.mark.parametrize("field", ["\u22129", "(9.5)", "9-", "\uff11\uff0e\uff15"])
def test_a_number_in_another_spelling_is_not_missing(field):
    with pytest.raises(ValueError, match="line 1, column 2.*converters"):
        np.genfromtxt([f"2020-01-31,{field}"], **COMMAS)
