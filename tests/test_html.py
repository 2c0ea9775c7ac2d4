"""The pages of `--html` in headless Chromium, and hostile names in each form of output."""

import csv

import pytest

from support.browser import in_browser
from support.cli import ROOT, biopsy, biopsy_json
from support.converted import dynamic, mlp, sample, write_pair
from support.onnx_models import parse, save

NAMES = ["</script><script>document.title='broken'</script>", '=1+1,"<img src=x>"/*DATA*/', "<!--<script>\x1b[2J"]
RUNNER = f"{ROOT}/tests/support/faulty_onnx.py:scale=Exp"


@pytest.fixture
def model(tmp_path):
    model = parse("g (float[8] x) => (float[8] y) { a = Sin(x) b = Exp(a) y = Neg(b) }")
    for node, name in zip(model.graph.node, NAMES, strict=True):
        node.name = name
    return save(model, tmp_path / "model.onnx")


def test_the_compare_page_sorts_filters_draws_and_keeps_names_as_text(tmp_path, model):
    biopsy("compare", model, "--runner", RUNNER, "--locate", "--html", tmp_path / "page.html", status=1)
    seen = in_browser(
        tmp_path / "page.html",
        """
        seen.names = column("nodes", "node");
        seen.heights = all("circle").map((mark) => mark.cy.baseVal.value);
        seen.limit = all(".limit")[0].y1.baseVal.value;
        seen.points = all("polyline")[0].points.length;
        seen.orders = ["own abs", "own abs", "op"].map((label) => {
          click(heading("nodes", label));
          return column("nodes", "op");
        });
        type("nodes", "neg");
        seen.filtered = column("nodes", "op");
        click(all("circle.flagged")[0]);
        seen.details = all(".details dd").map((field) => field.textContent);
        """,
    )
    assert (seen["title"], seen["elements"]) == ("biopsy compare: model.onnx", 3)  # Data, the page's script and ours.
    assert seen["names"] == NAMES
    assert sorted(height < seen["limit"] for height in seen["heights"]) == [False, False, True]
    assert seen["points"] == 3
    assert seen["orders"] == [["Exp", "Sin", "Neg"], ["Sin", "Neg", "Exp"], ["Exp", "Neg", "Sin"]]
    assert seen["filtered"] == ["Neg"]
    assert {NAMES[1], "b = Exp(a)"} <= set(seen["details"])


def test_the_page_of_two_models_plots_harm_along_the_model(tmp_path):
    original = mlp(fragile=2)
    next(node for node in original.graph.node if node.name == "down2").name = NAMES[0]
    pair = write_pair(tmp_path, dynamic(original), original, sample())
    report = biopsy_json("compare", *pair, "--locate", "--html", tmp_path / "page.html", status=1)
    seen = in_browser(
        tmp_path / "page.html",
        """
        seen.bars = all("rect").map((bar) => [bar.x.baseVal.value, bar.height.baseVal.value]);
        seen.dots = all("circle").length;
        seen.label = all("text.flagged")[0].textContent;
        seen.figures = column("figures", "output");
        click(heading("segments", "nodes"));
        click(heading("segments", "rank"));
        seen.ranked = column("segments", "nodes");
        click(all("rect.flagged")[0]);
        seen.details = all(".details dd").map((field) => field.textContent);
        """,
    )
    assert (seen["title"], seen["elements"]) == ("biopsy compare: converted.onnx", 3)
    assert seen["bars"] == sorted(seen["bars"])
    heights = [height for _, height in seen["bars"]]
    ranks = [segment["rank"] for segment in report["segments"]]
    assert [sorted(heights, reverse=True).index(height) + 1 for height in heights] == ranks
    assert (seen["dots"], seen["label"], seen["figures"]) == (8, f"worst: {NAMES[0]}", ["y"])
    assert seen["ranked"] == [segment["nodes"][0] for segment in reversed(report["worst"])]
    assert {NAMES[0], "outlier_channel"} <= set(seen["details"])


def test_the_bench_page_draws_time_per_operator(tmp_path, model):
    slowed = ("--runner", f"{ROOT}/tests/support/faulty_onnx.py:slow=Exp,by=0.002")
    report = biopsy_json("bench", model, "--per-op", *slowed, "--seconds", "0.01", "--html", tmp_path / "page.html")
    seen = in_browser(
        tmp_path / "page.html",
        """
        seen.widths = all("rect").map((bar) => bar.width.baseVal.value - 1);
        click(all("rect")[0]);
        seen.filtered = column("pieces", "piece");
        """,
    )
    totals = [piece["total_seconds"] for piece in report["pieces"]]
    assert [w / seen["widths"][0] for w in seen["widths"]] == pytest.approx([t / totals[0] for t in totals], abs=1e-4)
    assert seen["filtered"] == [report["pieces"][0]["op"]]
    assert "default-src 'none'" in (tmp_path / "page.html").read_text()


def test_names_stay_text_in_csv_and_the_terminal(tmp_path, model):
    result = biopsy("compare", model, "--runner", RUNNER, "--locate", "--csv", tmp_path / "nodes.csv", status=1)
    assert "\\x1b[2J" in result.stdout
    assert "\x1b" not in result.stdout + result.stderr
    with open(tmp_path / "nodes.csv") as file:
        names = [row["node"] for row in csv.DictReader(file) if row["table"] == "nodes"]
    assert names == [NAMES[0], "'" + NAMES[1], NAMES[2].replace("\x1b", "\\x1b")]
