"""CSV files as sample data."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tflite_types as tt
from tests.runtime.sample_models import read, taking
from tests.support import cli, cli_json, own_model, shared
from tflite_types.samples.reading import Csv
from tflite_types.samples.samples import read_samples


def table(tmp_path, text, *shapes, columns=None, hop=None, **more):
    path = tmp_path / "a.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    with read_samples(taking(*shapes or [(1, 3)], **more), Csv(path, columns, hop)) as samples:
        return [[value.tolist() for value in sample.values] for sample in samples]


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2,-3\n4,0.25,6e2",
        "\ufeff1.5,2,-3\r\n4,0.25,600\r\n",
        "x1,x2,x3\r1.5,2,-3\r4,0.25,600\r",
        '"a;b",c,d\n\n"1.5", 2 ,-3,\n,,\n  \n4,.25,+600,\n\n',
        "Größe;b;c\n1,5;2;-3\n;;\n4;0,25;6,0E+02\n".encode("cp1252"),
        "sep=;\nExport of May 2024\n\na;b;c\n1.5;2;-3\n4;0.25;600\n",
        "Readings, second try\n1.5,2,-3\n4,0.25,600\n",
        '"1,5",2,-3\n4,"0,25",600\n',
        "1,5\t2\t-3\n4\t0,25\t600\n",
        "# a b c\n1.5 2  -3\n 4 0.25 600\n",
        "0,1,2\n1.5,2.0,-3.0\n4.0,0.25,600.0\n",
        ",0,1,2\n0,1.5,2,-3\n1,4,0.25,600\n",
        ",a,b,c\n,1.5,2,-3\n,4,0.25,600\n",
        "Label,a,b,c\ncat,1.5,2,-3\ndog,4,0.25,600\n",
        "a,b,c,label\nm,m,s,-\n1.5,2,-3,0\n4,0.25,600,1\n",
        "timestamp,a,b,c\n0,1.5,2,-3\n16,4,0.25,600\n",
        "a,b,c,Time (ms)\n1.5,2,-3,0\n4,0.25,600,16\n",
        "date,time,x,y,z\n2024-05-01,10:00:00.5,1.5,2,-3\n2024-05-01,10:00:01,4,0.25,600\n",
        "1,2,3\n1.5,2.0,-3.0\n4.0,0.25,600.0\n",
        "a_2,a_0,a_1\n-3,1.5,2\n600,4,0.25\n",
        "0,1,2,label\n1.5,2,-3,0\n4,0.25,600,1\n",
    ],
)
def test_every_spelling_of_a_table_gives_the_same_rows(text, tmp_path):
    assert table(tmp_path, text) == [[[[1.5, 2, -3]]], [[[4, 0.25, 600]]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n\n4,5\n", "line 3: expected 3 columns as above, got 2"),
        ("1,2,3\n4,5,6,7\n", "line 2: expected 3 columns as above, got 4"),
        ("1,,3\n4,5,6\n", "line 1: expected a number as value 2, got an empty cell"),
        ("1,n/a,3\n4,5,6\n", "line 1: expected a number as value 2, got 'n/a'"),
        ("#DIV/0!,2,3\n4,5,6\n", "line 1: expected a number as value 1, got '#DIV/0!'"),
        ("1,2,3\n4,nan,6\n", "line 2: expected finite values"),
        ("a,b,c,d\n1,2,3,4\n", "line 2: expected 3 values in a row.*got 4"),
        ("1,5;2;3\n1.234;5;6\n", "with a point and with a comma"),
        ("1;2;3\n1.234;5;6\n", "line 2: 1.234 may be a fraction or 1234"),
        ('"1,234",2,3\n', "line 1: 1,234 may be a fraction or 1234"),
        ('1,2,3\n4,5,"6\n', "line 2: expected CSV"),
        ("a,b,c\n", "no samples"),
        ("1,2,3\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_table_that_is_wrong_or_ambiguous_says_where(text, message, tmp_path):
    with pytest.raises(tt.UsageError, match=message):
        table(tmp_path, text)


def test_rows_fit_series_integers_and_several_inputs(tmp_path):
    rows = "0,1\n2,3\n4,5\n6,7\n"
    assert table(tmp_path, rows, (1, 2, 2)) == [[[[[0, 1], [2, 3]]]], [[[[4, 5], [6, 7]]]]]
    assert table(tmp_path, rows, (1, -1, 2)) == [[[[[0, 1], [2, 3], [4, 5], [6, 7]]]]]
    assert table(tmp_path, "1,2,3,4", (1, 2, 2), type_="int32") == [[[[[1, 2], [3, 4]]]]]
    assert table(tmp_path, "1,2,3", (1, 3), type_="int8", q=(0.5, 9)) == [[[[1, 2, 3]]]]
    assert table(tmp_path, "b_0,a,b_1\n1,2,3", (1, 1), (1, 2)) == [[[[2]], [[1, 3]]]]
    with pytest.raises(tt.UsageError, match="a header must name the input of each column"):
        table(tmp_path, "1,2,3", (1, 1), (1, 2))
    with pytest.raises(tt.UsageError, match="takes 5 rows, but it has only 4"):
        table(tmp_path, rows, (1, 5, 2))


def test_windows_start_a_hop_apart_and_the_rest_is_left_over(tmp_path):
    def starts(shape, **more):
        rows = "".join(f"{10 * i},5\n" for i in range(7))
        return [np.ravel(sample)[0] for sample in table(tmp_path, rows, shape, **more)]

    assert starts((1, 3, 2)) == [0, 30]
    assert starts((1, 3, 2), hop=2) == starts((1, 6), hop=2) == [0, 20, 40]
    assert starts((1, 2, 2), hop=5) == [0, 50]
    assert starts((1, 3, 1), columns=[1]) == [0, 30]
    for shape, more, message in [
        ((1, 6), {}, "expected 6 values in a row"),
        ((1, 2), {"hop": 2}, "takes a window of rows"),
        ((1, 3, 2), {"hop": 0}, "above 0"),
    ]:
        with pytest.raises(tt.UsageError, match=message):
            starts(shape, **more)


def test_chosen_columns_come_in_their_order_whatever_the_others_hold(tmp_path):
    text = "who,x,y,note,z\nann,1,2,,3\nbo,4,5,fell,6\n"
    assert table(tmp_path, text, columns=["z", "x", "y"]) == [[[[3, 1, 2]]], [[[6, 4, 5]]]]
    assert table(tmp_path, "9,1,2,3", columns=[2, 3, 4]) == [[[[1, 2, 3]]]]
    assert table(tmp_path, "time,x,y\ns,g,g\n1,2,3", columns=["time", "x", "y"]) == [[[[1, 2, 3]]]]
    for content, columns, message in [
        (text, ["x", "y", "notes"], "no column is called 'notes'. Did you mean note"),
        ("time,x,y\n1,2,3", None, "got 2, besides the time in 'time'"),
        (text, ["x", "y"], "expected 3 values in a row.*got 2"),
        ("x,x,y\n1,2,3", ["x", "y", "y"], "several columns are called 'x'"),
        ("9,1,2,3", [0, 1, 2], "numbered from 1"),
        (text, "x,y,z", "a list of names"),
    ]:
        with pytest.raises(tt.UsageError, match=message):
            table(tmp_path, content, columns=columns)


def test_files_with_their_columns_in_different_orders_need_one(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,z\n1,2,3")
    (tmp_path / "b.csv").write_text("z,y,x\n3,2,1")
    assert read(taking((3,)), Csv(tmp_path, ["x", "y", "z"])).tolist() == [[1, 2, 3]] * 2
    with pytest.raises(tt.UsageError, match="in another order"):
        read(taking((3,)), tmp_path)


def test_numbered_headers_are_no_samples_and_give_the_order(tmp_path):
    def sorted_as_text(*stems):
        names = sorted(f"{stem}{i}" for stem in stems for i in range(12))
        return ",".join(names) + "\n" + ",".join(name.strip("abf_") for name in names)

    counting = [list(range(12))]
    assert table(tmp_path, "0,1,2\n-16,-14,-38\n") == [[[[-16, -14, -38]]]]
    assert table(tmp_path, sorted_as_text("a_", "b_"), (1, 12), (1, 12)) == [[counting] * 2]
    for stem in ("f", ""):
        with pytest.raises(tt.UsageError, match="sorted as text"):
            table(tmp_path, sorted_as_text(stem), (1, 12))


def test_a_table_feeds_the_signatures_that_it_fits(tmp_path):
    np.savetxt(tmp_path / "a.csv", np.ones((2, 64)), delimiter=",")
    with tt.load(own_model("two_signatures")) as model, read_samples(model, tmp_path) as samples:
        assert [len(sample.values) for sample in samples] == [1, 1]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(*[st.floats(-1e6, 1e6, width=32)] * 3), min_size=1, max_size=4),
    st.sampled_from([",.", ";,", "\t.", " ."]),
    st.booleans(),
)
def test_any_numbers_come_back(tmp_path_factory, rows, marks, header):
    lines = [("a", "b", "c")] * header + rows
    text = "\n".join(marks[0].join(str(x).replace(".", marks[1]) for x in row) for row in lines)
    assert table(tmp_path_factory.mktemp("csv"), text) == [[[list(row)]] for row in rows]


def test_the_commands_take_the_flags_for_samples(tmp_path):
    folder = shared("cases/samples")
    model, data = folder / "har.tflite", folder / "timestamps.csv"

    def count(*flags):
        return cli_json("compare", model, model, "--data", *flags)["samples"]

    assert (count(data), count(folder / "partial_window.csv")) == (6, 3)
    assert count(data, "--columns", "accX, accY,accZ", "--hop", "25") == 11
    flags = "--dry-run", "--activations", "int8", "--calibration", data
    assert "11 samples" in cli("rewrite", model, *flags, "--hop", "25").stdout
    assert (
        "--resize is for images"
        in cli("rewrite", model, *flags, "--resize", "crop", status=2).stderr
    )
    assert "goes with sample data" in cli("compare", model, model, "--hop", "2", status=2).stderr
