"""The report pages, as headless Chromium shows them."""

import os
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from tests.builder import Builder, normal, options
from tests.memory import graphs
from tests.support import CLASSIFIER, OWN_MODELS, SAMPLES, cli, find_program, own_model
from tflite_types.dtypes.values import Values
from tflite_types.errors import UsageError
from tflite_types.evaluation.meters.distance import WORST_DB, Distance
from tflite_types.graph.constant import Computed
from tflite_types.io.load import load
from tflite_types.optimizing.optimize import optimize
from tflite_types.pages import histograms, inspection, rows, save_html
from tflite_types.reports.check.check import check
from tflite_types.reports.compare.compare import Comparison, compare
from tflite_types.reports.compare.differences import Difference
from tflite_types.reports.inspect.cost import cost
from tflite_types.reports.inspect.summary import inspect

CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1280,900",
]

HOSTILE = {
    b"</script><script>window.ran=1</script>": "</script><script>window.ran=1</script>",
    b"<!--<script>": "<!--<script>",
    b"\"'><img src=x onerror=window.ran=1>": "\"'><img src=x onerror=window.ran=1>",
    b"*/ [red] ../ {{7*7}} &amp;": "*/ [red] ../ {{7*7}} &amp;",
    b"\x1b[31m\n\xe2\x80\xae": "\\x1b[31m\\n\\u202e",
    b"bad\xff\xfe caf\xc3\xa9": "bad\\xff\\xfe caf\xe9",
}
"""Names as a file stores them, and as a page should show them."""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    settings = webdriver.ChromeOptions()
    settings.binary_location = find_program("chromium", "chromium-browser", "google-chrome")
    # Given no driver, selenium would download one.
    driver = find_program("chromedriver")
    flags = [*CHROMIUM_FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('profile')}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    for flag in flags:
        settings.add_argument(flag)
    settings.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(settings, webdriver.ChromeService(driver)) as chromium:
        yield chromium


class Page:
    """A report file, and the browser that shows it."""

    def __init__(self, browser, path):
        self.browser, self.path = browser, path

    def open(self):
        self.browser.get(self.path.as_uri())

    def inspect(self, source):
        with load(source) as model:
            save_html(model, self.path)
        self.open()

    def compare(self, comparison, names=("a.tflite", "b.tflite")):
        save_html(replace(comparison, _names=names), self.path)
        self.open()

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def count(self, selector):
        return self.run("return document.querySelectorAll(arguments[0]).length", selector)

    def text(self, selector):
        return " ".join(self.find(selector).get_property("textContent").split())

    def rows(self, selector):
        script = """return [...document.querySelectorAll(arguments[0] + " tbody tr")]
            .map(row => [...row.cells].map(cell => cell.textContent))"""
        return self.run(script, selector)

    def search(self, table, text):
        box = self.find(f"{table} input")
        box.clear()
        box.send_keys(text)
        return self.rows(table)

    def sort(self, table, title):
        self.find(table).find_element(By.XPATH, f".//button[.='{title}']").send_keys(Keys.ENTER)
        return self.rows(table)


@pytest.fixture
def page(browser, tmp_path):
    """Every test also requires that nothing was fetched, refused by the policy or thrown."""
    yield Page(browser, tmp_path / "page.html")
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def distance(name, sqnr_db):
    return Distance(name, 0.5, sqnr_db, 0.9, None, 0.0, True)


def with_constants(**arrays):
    builder = Builder()
    for name, array in arrays.items():
        builder.constant(array, name=name)
    return builder


def test_inspect_shows_summary_bytes_modes_and_tensors(page):
    cli("inspect", CLASSIFIER, "--html", page.path)
    page.open()
    assert page.browser.title == "classifier.tflite"
    assert "Scheme float32" in page.text("header")
    assert [row[0] for row in page.rows("#boundary-table")] == ["input", "output"]
    assert "labels.txt" in page.text("#summary .facts")
    assert "Shape classifier" in page.text("#metadata") and "std 255" in page.text("#metadata")
    assert page.rows("#bytes")[0][0] == "float32"
    assert [row[1] for row in page.rows("#modes") if row[0] == "CONV_2D"] == ["yes", "yes"]
    with load(CLASSIFIER) as model:
        names = [tensor.name for tensor in model.tensors()]
    assert [row[1] for row in page.rows("#tensors-table")] == names
    assert page.count(".histogram svg") >= 4


def test_findings_have_remedies_and_modes_have_blockers(page):
    page.inspect(own_model("legacy_uint8"))
    assert "LiteRT passes" in page.text("header") and "TFLite Micro fails" in page.text("header")
    assert "rewrite --cast uint8:int8 --target tflm" in page.text("#findings")
    assert "What blocks" in page.text("#modes")


def test_memory_is_plotted_by_operator(page):
    page.inspect(graphs.two_branches().finish())
    assert page.find("#plot .line").get_attribute("d").count("L") == 4
    assert page.text("#readout").startswith("8.1 KiB live in FULLY_CONNECTED 0:1")
    page.find("#plot").send_keys(Keys.END)
    assert page.text("#readout").startswith("192 B live in ADD 0:4")
    assert page.rows("#costs-table")[0][3:5] == ["16,384", "8.1 KiB"]


def test_each_accelerator_says_what_stays_on_the_cpu(page):
    b = Builder()
    x = b.op("RANK", [b.dense(b.input((1, 8)), normal(4, 8))], (), "int32", table=options("Rank"))
    model = b.finish(x)
    page.inspect(model)
    for target in ("litert", "gpu", "ethos-u55", "ethos-u65", "ethos-u85"):
        placement = check(load(model), target=target).placement
        assert placement.on_host and str(placement) in page.text("#accelerators")
        assert all(group.reason in page.text("#accelerators") for group in placement.on_host)
    assert "stays on" not in page.text("#findings")
    assert any("swap" in row for row in page.rows("#modes"))


def test_search_and_sort_by_keyboard(page):
    builder = with_constants(**{f"Conv_{n}": normal(n) for n in (10, 2, 300, 7)})
    builder.constant(np.arange(4, dtype=np.int32), name="shape")
    page.inspect(builder.finish(builder.input([1], name="x")))
    table = "#tensors-table"

    def names(found):
        return [row[1].removeprefix("Conv_") for row in found]

    assert names(page.search(table, "int32")) == ["shape"]
    assert page.search(table, "(.*") == [] and "No tensors match" in page.text(table)
    assert names(page.search(table, "constant conv")) == ["10", "2", "300", "7"]
    assert names(page.sort(table, "Name")) == ["2", "7", "10", "300"]
    assert names(page.sort(table, "Size")) == ["300", "10", "7", "2"]
    assert names(page.sort(table, "Size")) == ["2", "7", "10", "300"]


def test_the_policy_stops_any_other_script(page):
    page.inspect(CLASSIFIER)
    marked = page.path.read_bytes().replace(b"<main>", b"<main><script>window.ran=1</script>")
    page.path.write_bytes(marked)
    page.open()
    assert page.run("return window.ran") is None
    assert "Content Security Policy" in page.browser.get_log("browser")[0]["message"]


def test_hostile_names_are_text_in_the_inspection(page):
    builder = Builder()
    x = builder.input([4])
    for name in HOSTILE:
        x = builder.op("custom", [x, builder.constant(normal(4), name=name)], [4], name=name)
        builder.tree.operatorCodes[-1].customCode = name
        builder.metadata(name, b"data")
    builder.tree.description = b" ".join(HOSTILE)
    page.inspect(builder.finish(x))
    shown = list(HOSTILE.values())
    assert [row[1] for row in page.rows("#tensors-table")[1::2]] == shown
    assert [(r[1], r[4]) for r in page.rows("#layers-table")] == [(name, name) for name in shown]
    for section in ("#summary", "#modes", "#findings"):
        assert [name for name in shown if name not in page.text(section)] == []
    assert len(page.search("#tensors-table", "\\xff")) == 2
    assert page.run("return window.ran") is None
    assert (page.count("script"), page.count("img")) == (2, 0)


def test_hostile_names_are_text_in_the_comparison(page):
    names = [name.decode(errors="surrogateescape") for name in HOSTILE]
    changes = [Difference(kind, n, n, None) for kind in ("weights", "tensor") for n in names]
    distances = [distance(name, 10.0 + i) for i, name in enumerate(names)]
    page.compare(Comparison(changes, distances, distances, 1, None), (names[1], names[-1]))
    shown = list(HOSTILE.values())
    assert page.text("h1") == page.browser.title == f"{shown[1]} \u2192 {shown[-1]}"
    for table, column in (("outputs", 0), ("layers", 1), ("weights", 1), ("others", 2)):
        assert [row[column] for row in page.rows(f"#{table}-table")] == shown
    assert shown[0] in page.text("#readout") and shown[0] in page.text("header")
    assert page.run("return window.ran") is None
    assert (page.count("script"), page.count("img")) == (2, 0)


def test_odd_constants_get_a_note(page):
    widest = np.finfo(np.float64).max
    builder = with_constants(
        holes=np.array([np.nan, 1, 2, np.inf], np.float32),
        nan=np.full(3, np.nan, np.float16),
        same=np.full(3, 7, np.int64),
        wide=np.array([-widest, widest]),
        complex=np.array([3 + 4j, 0], np.complex64),
        flags=np.array([True, False]),
    )
    builder.tensor([0], name="empty", data=bytes(4))
    builder.tensor([1], "string", name="string", data=b"corrupt")
    builder.tensor([100], name="short", data=bytes(8))
    builder.tensor([-2, -3], name="negative", data=bytes(24))
    builder.tensor([2, 2], "int8", ([1, 2, 3], 0), name="scales", data=bytes(4))
    builder.tensor([1], "resource", name="resource", data=bytes(4))
    page.inspect(builder.finish())
    notes = {row[1]: row[-1] for row in page.rows("#tensors-table")}
    assert notes["holes"].endswith("2 NaN or infinite") and notes["nan"] == "3 NaN or infinite"
    assert (notes["same"], notes["empty"], notes["string"]) == ("all 7", "empty", "text")
    assert notes["complex"].endswith("5magnitudes") and "1.80e+308" in notes["wide"]
    for name in ("short", "negative", "scales", "resource"):
        assert notes[name].startswith("unreadable: ")


def test_fifty_thousand_tensors_are_paged(page):
    builder = Builder()
    x, weights = builder.input([1, 4]), normal(4)
    for i in range(25_000):
        w = builder.constant(weights, name=f"block_{i}/weights")
        x = builder.op("ADD", [x, w], [1, 4], name=f"block_{i}/sum", table=options("Add"))
        builder.graph.operators[-1].opcodeIndex = 0
    del builder.tree.operatorCodes[1:]
    page.inspect(builder.finish(x))
    assert page.path.stat().st_size < 8 << 20 and page.count("*") < 3000
    page.find("#tensors-table [aria-label='Last page']").send_keys(Keys.ENTER)
    assert page.text("#tensors-table [role=status]") == "50,001\u201350,001 of 50,001"
    assert [row[0] for row in page.search("#tensors-table", "k_12345/")] == ["0:24691", "0:24692"]


def test_compare_plots_error_by_layer(page):
    cli("compare", CLASSIFIER, own_model("classifier_int8"), "--data", SAMPLES, "--html", page.path)
    page.open()
    assert page.rows("#outputs-table")[0][1].endswith(" dB")
    layers = page.rows("#layers-table")
    assert page.find("#plot .line").get_attribute("d").count("L") == len(layers) - 1
    page.find("#plot").send_keys(Keys.HOME, Keys.ARROW_RIGHT)
    assert page.text("#readout") == f"{layers[1][2]} at layer 1: {layers[1][1]}"
    assert page.rows("#weights-table")[0][1].startswith("float32")
    assert ["model", "scheme", "float32", "int8"] in page.rows("#others-table")


def test_a_plot_of_fifty_thousand_layers_keeps_the_worst(page):
    layers = [distance(f"layer_{i}", None if i < 100 else 40.0) for i in range(50_000)]
    layers[31_415] = distance("broken", WORST_DB)
    changes = [Difference("weights", d.name, "float32 [4]", "int8 [4]", 30.0) for d in layers]
    page.compare(Comparison(changes, layers[-1:], layers, 1, None))
    assert page.count("*") < 3000
    assert page.text("#readout") == "no match at layer 31415: broken"
    cursor = [float(page.find(".cursor").get_attribute(axis)) for axis in ("cx", "cy")]
    assert "L{:.1f} {:.1f}".format(*cursor) in page.find("#plot .line").get_attribute("d")
    assert page.sort("#layers-table", "SQNR")[0][1] == "broken"


@pytest.mark.parametrize(
    ("run", "outputs", "layers"),
    [(True, "identical", "Identical values in"), (False, "were not run", "No layers")],
)
def test_comparing_a_model_with_itself(page, run, outputs, layers):
    with load(CLASSIFIER) as model:
        page.compare(compare(model, model, layers=True, run=run))
    assert outputs in page.text("#outputs") and layers in page.text("#layers")
    assert page.count("#plot") == 0 and "None." in page.text("#weights")


def test_a_narrow_dark_screen(page):
    screen = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    dark = [{"name": "prefers-color-scheme", "value": "dark"}]
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": dark})
    try:
        page.inspect(own_model("legacy_uint8"))
        assert page.run("return document.documentElement.scrollWidth") <= 360
        assert page.run("return getComputedStyle(document.body).color") == "rgb(227, 231, 237)"
    finally:
        page.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})


@pytest.mark.parametrize("path", OWN_MODELS, ids=lambda path: path.stem)
def test_layers_account_for_every_constant_byte(path, tmp_path):
    with load(path) as model:
        summary = inspect(model)
        layers = rows.layers(model)
        save_html(model, tmp_path / "page.html")
    assert sum(row[-1] for row in layers) == sum(summary.bytes_by_type.values())
    assert not {row[1] for row in layers} & {"DEQUANTIZE", "DENSIFY"}


def test_a_histogram_counts_real_values():
    builder = Builder()
    builder.constant(np.array([1] * 70 + [17] * 2 + [33], np.uint8), (0.5, 1), "w")
    with load(builder.finish()) as model:
        found = histograms.histogram(model.tensor("w"), 4096)
    assert found == ("z" + "0" * 15 + "1" + "0" * 14 + "1", 0, 16, "")


def test_a_huge_constant_is_sampled_from_end_to_end():
    size, counts = 1 << 40, []

    def read(start, stop):
        counts.append(stop - start)
        return np.arange(start, stop, dtype=np.int64)

    with load(with_constants(w=np.zeros(1, np.int64)).finish()) as model:
        tensor = model.tensor("w")
    data = Computed(Values(size, read), tensor.type)
    model.subgraphs[0].update(tensor, shape=(size,), data=data)
    found = histograms.histogram(tensor, histograms.sample_size([size] * 1000))
    assert found[1:] == (0, size - 1, "sampled") and "0" not in found.bars
    assert sum(counts) <= 1 << 15


@pytest.mark.parametrize("command", [["inspect"], ["compare", "--no-run", CLASSIFIER]])
def test_a_page_never_replaces_the_model(command, tmp_path):
    model = shutil.copyfile(CLASSIFIER, tmp_path / "model.tflite")
    done = cli(*command, model, "--html", "model.tflite", status=2, cwd=tmp_path)
    assert "it is the model being read" in done.stderr
    assert model.read_bytes() == CLASSIFIER.read_bytes()


def test_a_page_never_replaces_the_container(tmp_path):
    path = tmp_path / "bundle.task"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.write(CLASSIFIER, "inner/model.tflite")
    with load(path) as model, pytest.raises(UsageError, match="it is the model being read"):
        save_html(model, path)


def test_a_page_never_replaces_a_model_that_was_read_as_bytes(tmp_path):
    path = shutil.copyfile(CLASSIFIER, tmp_path / "model.tflite")
    with load(path.read_bytes()) as model, pytest.raises(UsageError, match="it holds a model"):
        save_html(model, path)


def test_the_page_of_optimize_plots_each_candidate_and_marks_the_choice(page):
    with load(CLASSIFIER) as model:
        _, found = optimize(model, SAMPLES, target="cortex-m4", max_arena="40K", effort="fast")
    hostile = list(HOSTILE.values())[2]
    save_html(replace(found, warnings=[f"Use `check` on {hostile}"]), page.path)
    page.open()
    assert page.count("figure") == 3 and page.count("figure .limit") == 1
    assert page.count("figure circle") == 3 * len(found.candidates)
    assert page.count("figure .chosen") == 3 and "(chosen)" in page.text("tr.chosen")
    assert page.text(".notice") == f"Use check on {hostile}" and page.count(".notice code") == 1


@pytest.mark.parametrize("width", [360, 700, 1000, 1280])
def test_a_large_number_stays_on_one_line_of_its_tile(page, width, monkeypatch):
    monkeypatch.setattr(inspection, "cost", lambda m: replace(cost(m), macs=123_456_789_012_345))
    page.inspect(CLASSIFIER)
    fitting = """document.body.style.maxWidth = arguments[0] + "px";
        return [...document.querySelectorAll(".value")]
            .every(value => value.scrollWidth <= value.clientWidth && value.clientHeight < 35)"""
    assert "123,456,789,012,345" in page.text(".cards") and page.run(fitting, width)
