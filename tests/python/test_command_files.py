"""Arrays, JSON and tables, into the command and out of it."""

import csv
import json
import zipfile

import numpy as np
import onnx
import pytest
from graphs import Graph, assert_close, f32, floats, ints


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f2", ">i8", "u1", "?"])
@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, lambda x: x[0, 0, 0], lambda x: x[:0]])
def test_npy_files(echo, tmp_path, rng, dtype, form):
    array = np.asarray(form(np.abs(floats(rng, 2, 3, 4) * 9).astype(dtype)), dtype)
    np.save(tmp_path / "in.npy", array)
    native = array.astype(array.dtype.newbyteorder("="))
    assert_close([echo(native, tmp_path / "in.npy")], [native], tolerance=0)


@pytest.fixture
def difference(saved):
    g = Graph()
    return saved(g, g.Sub(g.input(ints(0), ["n"], "a"), g.input(ints(0), ["n"], "b")))


def values_of(report):
    return [output["values"] for output in report["outputs"]]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_files_by_name_and_in_order(report, difference, tmp_path, save):
    save(tmp_path / "named.npz", b=ints(1), label=ints(7), a=ints(5))
    save(tmp_path / "ordered.npz", ints(5), ints(1))
    for name in ["named.npz", "ordered.npz"]:
        assert values_of(report("run", difference, tmp_path / name)) == [[4]]


def test_npz_files_with_64_bit_offsets(report, difference, tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    np.savez_compressed(tmp_path / "a.npz", a=ints(5), b=ints(1))
    assert values_of(report("run", difference, tmp_path / "a.npz")) == [[4]]


def test_npz_files_that_will_not_do(command, difference, tmp_path):
    file = tmp_path / "a.npz"
    np.savez(file, p=ints(5), q=ints(1))
    assert "no array 'a', only 'p', 'q'" in command("run", difference, file, status=1)
    np.savez(file, a=ints(0x55), b=ints(1))
    file.write_bytes(file.read_bytes().replace(ints(0x55).tobytes(), ints(0x56).tobytes()))
    assert "damaged" in command("run", difference, file, status=1)


def test_pb_files_go_to_the_input_of_their_name(report, difference, tmp_path):
    for name, value in [("b", 1), ("a", 5)]:
        onnx.save_tensor(onnx.numpy_helper.from_array(ints(value), name), tmp_path / f"{name}.pb")
    assert values_of(report("run", difference, tmp_path / "b.pb", tmp_path / "a.pb")) == [[4]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"b": [1, 1], "a": [9007199254740995, 3]}'),
        ("a.json", '\ufeff[{"a": 9007199254740995, "b": 1}, {"b": 1.0, "a": 3}]'),
        ("a.csv", "B,note,a\n1,x,9007199254740995\n1,y,3\n"),
    ],
)
def test_one_text_file_serves_several_inputs_exactly(report, difference, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert values_of(report("run", difference, tmp_path / name)) == [[9007199254740994, 2]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[1, 2], [3]]", "has 1 entries where the first has 2"),
        ("[1, [2]]", "not all nested equally deep"),
        ("[1.5]", "1.5 is not exactly a value of uint8"),
        ("[256]", "256 does not fit in uint8"),
        ('["one"]', "'one' is not a number"),
        ('{"y": 1}', "no key 'x0'"),
        ("[1,", "line 1, column 4"),
        ("[" * 200_000 + "]" * 200_000, "more than 64 deep"),
    ],
    ids=lambda value: value[:20],
)
def test_json_that_will_not_do(echo, tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    assert cause in echo(np.uint8([1]), tmp_path / "a.json", shape=["n"], status=1)


TABLE = f32([[1.5, -2], [1234.25, 0]])

SPELLINGS = {
    "plain": "1.5,-2\n1234.25,0",
    "excel": '\ufeffa,b\r\n1.5,-2\r\n"1,234.25",0\r\n,\r\n',
    "german": "a;b\n1,5;-2\n1.234,25;0\n",
    "french": "sep=;\na;b\n1,5;\u22122\n1\u202f234,25;0\n",
    "old mac": "a,b\r1.5,-2\r1234.25,0\r",
    "titled": 'Report,,\n,,\n"a, in\n""cm""",b,\n 1.5 , -2,\n\n1.23425E+03,FALSE,\n',
    "tabs": "a\tb\n1,5\t-2\n1234,25\t0\n",
    "pandas": ",0,1\n0,1.5,-2\n1,1234.25,0\n",
    "numpy": "# a b\n1.5e+00 -2\n1.23425e+03 0\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_tables_as_spreadsheets_save_them(echo, tmp_path, spelling):
    (tmp_path / "a.CSV").write_bytes(SPELLINGS[spelling].encode())
    np.testing.assert_array_equal(echo(TABLE, tmp_path / "a.CSV", shape=["n", 2]), TABLE)


@pytest.mark.parametrize(
    ("text", "cause", "options", "expected"),
    [
        ("1.234;2\n", "'1.234' on line 1 may have decimals or thousands", ["--decimal", ","], [[1234, 2]]),
        ('"1,234",2\n', "'1,234' on line 1 may have decimals or thousands", ["--decimal", "."], [[1234, 2]]),
        ("0,1\n5,6\n", "may be a header or values", ["--header"], [[5, 6]]),
        ("0,1\n5,6\n", "may be a header or values", ["--no-header"], [[0, 1], [5, 6]]),
        ("a,kind,b\n1,x,\n", "3 columns ('a', 'kind', 'b'", ["--columns", "b,a"], [[np.nan, 1]]),
    ],
)
def test_doubtful_tables_need_an_option(echo, tmp_path, text, cause, options, expected):
    (tmp_path / "a.csv").write_text(text)
    assert cause in echo(TABLE, tmp_path / "a.csv", shape=["n", 2], status=1)
    np.testing.assert_array_equal(echo(TABLE, tmp_path / "a.csv", *options, shape=["n", 2]), expected)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"a,b\n1,2\n3,5%\n", "line 3, column 'b': '5%' is not a number"),
        (b"1,2\n3\n", "line 2 has 1 cells, but line 1 has 2"),
        (b"a,b\n1,2\n3,4,5\n", "line 3 has 3 cells, but line 1 has 2"),
        (b"a,b\n?,?\n1,2\n", "line 2, column 'a': '?' is not a number"),
        (b"a\n1\n2\n", "2 rows of 1 columns"),
        (b"1\n2\n3\n4\n", "4 rows of 1 columns"),
        (b'1,2\n"3,4\n', "a quote on line 2 is never closed"),
        (b"a,b\n", "no rows"),
        ("1,2\n".encode("utf-16"), "save it as 'CSV UTF-8'"),
    ],
)
def test_tables_that_will_not_do(echo, tmp_path, contents, cause):
    (tmp_path / "a.csv").write_bytes(contents)
    assert cause in echo(TABLE, tmp_path / "a.csv", shape=["n", 2], status=1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x0\n1,5\n2,5\n", [[1.5], [2.5]]),
        ("Annual Income\n5.5\n1\n", [[5.5], [1]]),
        ('v\n1\n""\n\n3\n\n', [[1], [np.nan], [np.nan], [3]]),
        ("a,b\n1,2\n,\n\n3,4\n,\n", [[1, 2], [np.nan, np.nan], [3, 4]]),
    ],
)
def test_every_row_keeps_its_place_and_all_of_its_value(echo, tmp_path, text, expected):
    (tmp_path / "a.csv").write_text(text)
    np.testing.assert_array_equal(echo(f32(expected), tmp_path / "a.csv", shape=["n", len(expected[0])]), expected)


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.csv", "Film Review\ngood; bad\nbad, bad\n", []),
        ("a.csv", 'id,film-review\n1,good; bad\n2,"bad, bad"\n', []),
        ("a.csv", "opinion\ngood; bad\nbad, bad\n", ["--header", "--separator", "none"]),
        ("a.txt", "good; bad\r\nbad, bad\r\n", []),
        ("a.npy", "", []),
    ],
)
def test_one_column_of_text(report, saved, tmp_path, name, text, options):
    g, expected = Graph(), ["good; bad", "bad, bad"]
    model = saved(g, g.Identity(g.input(np.array(["a"], object), ["n"], "film_review")))
    (tmp_path / name).write_text(text) if text else np.save(tmp_path / name, expected)
    assert values_of(report("run", model, tmp_path / name, *options)) == [expected]


def test_a_first_line_of_text_is_not_guessed_at(echo, tmp_path):
    (tmp_path / "a.csv").write_text("opinion\ngood\n")
    assert "say --header or --no-header" in echo(np.array(["a"], object), tmp_path / "a.csv", shape=["n"], status=1)


def test_rows_are_folded_into_the_inputs_shape(echo, tmp_path):
    pictures = f32(np.arange(2, 14)).reshape(2, 1, 2, 3)
    np.savetxt(tmp_path / "a.csv", pictures.reshape(2, 6), delimiter=",")
    np.testing.assert_array_equal(echo(pictures, tmp_path / "a.csv", shape=["n", 1, 2, 3]), pictures)
    np.savetxt(tmp_path / "a.csv", pictures[0, 0], delimiter=",")
    np.testing.assert_array_equal(echo(pictures[:1], tmp_path / "a.csv"), pictures[:1])


def test_text_stays_text_in_saved_files(command, saved, tmp_path):
    texts = ["=1+1", 'say "a,b"', "two\nlines", "\u00e9", "007"]
    g = Graph()
    model = saved(g, g.Identity(g.input(np.array(["a"], object), ["n"], "text")))
    with (tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([text] for text in ["text", *texts])
    command("run", model, tmp_path / "in.csv", "-o", tmp_path)
    assert json.loads((tmp_path / "v0_0.json").read_text()) == texts
    command("run", model, tmp_path / "in.csv", "-o", tmp_path, "--format", "csv")
    with (tmp_path / "v0_0.csv").open(newline="") as file:
        assert [row[0] for row in csv.reader(file)] == ["v0_0", "'=1+1", *texts[1:]]


@pytest.mark.parametrize("extension", ["json", "csv"])
def test_saved_numbers_read_back_to_the_bit(command, echo, saved, tmp_path, rng, extension):
    values = np.append(floats(rng, 9), f32([np.nan, np.inf, -np.inf])).reshape(4, 3)
    np.save(tmp_path / "in.npy", values)
    g = Graph()
    command("run", saved(g, g.Identity(g.input(values))), tmp_path / "in.npy", "-o", tmp_path, "--format", extension)
    np.testing.assert_array_equal(echo(values, tmp_path / f"v0_0.{extension}"), values)


def test_maps_of_scores_are_saved_as_a_table(command, saved, tmp_path):
    g = Graph()
    model = saved(g, g.ZipMap(g.input(TABLE), domain="ai.onnx.ml", classlabels_strings=["cat", "dog"]))
    np.save(tmp_path / "in.npy", TABLE)
    command("run", model, tmp_path / "in.npy", "-o", tmp_path, "--format", "csv")
    assert (tmp_path / "v0_0.csv").read_text() == '"cat","dog"\n1.5,-2.0\n1234.25,0.0\n'
