import csv
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mappearance.report import charts, formats, tables
from mappearance.report.boards import make_boards
from mappearance.report.gallery import MASKED, error_map
from mappearance.report.write import write_files
from mappearance.scoring.metrics import fingerprints
from mappearance.tables import read_csv
from tests.report.invented import invented_fold, invented_results, picture

AWKWARD = r"=1+1 $\frac 50% a_b & #{x} ~^ <i>|[y]* é ñ ß 雪 🌧"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    methods = {"splat-metadata": 24.0, "splat-none": 17.0, "[_odd$": 15.0}
    fold = invented_fold(
        "100% #1", methods=methods, weathers={"clear": AWKWARD}, metrics=fingerprints("psnr")
    )
    results, out = invented_results(fold), tmp_path_factory.mktemp("report")
    write_files(results, out)
    return results, out


def test_every_table_comes_three_ways_and_names_the_scene_and_query_fields(written):
    _, out = written
    assert {"heldout", "ablation", "drop", "cost"} <= {p.stem for p in out.glob("tables/*")}
    for table in out.glob("tables/*.csv"):
        for suffix in (".csv", ".md", ".tex"):
            text = table.with_suffix(suffix).read_text(encoding="utf-8")
            assert "Query fields" in text and "camera, timestamp" in text and "synthetic" in text


def test_the_ablation_gives_paired_intervals(written):
    results, out = written
    (row,) = csv.DictReader((out / "tables/ablation.csv").read_text().splitlines())
    paired = results.comparisons.set_index(["baseline", "against", "role"]).sort_index()
    expected = paired.loc[row["Method"], row["Against"], "heldout"]
    assert (row["Method"], row["Against"]) == ("splat-metadata", "splat-none")
    assert float(row["PSNR"]) == expected["mean"] == pytest.approx(7, abs=0.5)
    assert float(row["PSNR 95% margin"]) == pytest.approx(expected["high"] - expected["mean"])
    assert (out / "plots/ablation-psnr.pdf").read_bytes().startswith(b"%PDF")


def test_labels_stay_text_in_spreadsheets_and_markdown(written):
    _, out = written
    table = out / "tables/conditions-heldout-psnr"
    assert "'=1+1" in table.with_suffix(".csv").read_text(encoding="utf-8")
    assert AWKWARD in list(read_csv(table.with_suffix(".csv"))["Value"])
    assert r"\<i\>\|\[y\]\*" in table.with_suffix(".md").read_text(encoding="utf-8")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(written, tmp_path):
    results, out = written
    coverage = tables.coverage(make_boards(results)[0])
    floats = [path.read_text() for path in sorted(out.glob("tables/*.tex"))]
    floats.append(formats.as_latex(replace(coverage, rows=coverage.rows * 12)))
    body = "\\clearpage\n".join(floats)
    (tmp_path / "paper.tex").write_text(
        f"\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}\n{body}\\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "Float too large" not in done.stdout


@given(st.text())
def test_latex_text_is_ascii_with_balanced_braces(text):
    escaped = formats.latex_text(text).replace(r"\{", "").replace(r"\}", "")
    assert escaped.isascii() and escaped.count("{") == escaped.count("}")
    assert escaped.count("%") == escaped.count(r"\%")


def test_the_strip_shows_the_median_photograph_beside_each_method(written):
    results, out = written
    leader = results.per_image.query("baseline == 'splat-metadata' and role == 'heldout'")
    leader = leader[leader["elevation"] == "low"]
    median = leader.sort_values("psnr", ascending=False)["query"].iloc[len(leader) // 2]
    with Image.open(out / "comparison.png") as strip:
        assert strip.width == 4 * 260 + 4
        shown = strip.crop((4, 224, 260, 416)).resize((48, 36))
    assert np.abs(np.array(shown, float) - picture((48, 36), median)).mean() < 6


def test_an_error_map_is_dark_where_right_bright_where_wrong_and_grey_where_masked():
    render = np.zeros((1, 3, 3), np.uint8)
    render[0, 1:] = 200
    mask = np.array([[True, True, False]])
    right, wrong, masked = np.array(
        error_map(Image.fromarray(render), Image.new("RGB", (3, 1)), mask)
    )[0]
    assert right.max() < 20 and wrong.min() > 150 and tuple(masked) == MASKED


def test_the_camera_map_looks_down_whatever_the_frame():
    fold = invented_fold()
    fold.table[["x", "y", "z"]] = fold.table[["z", "x", "y"]].to_numpy() * [10, 1, 1]
    (chart,) = charts.camera_maps(make_boards(invented_results(fold))[0])
    shown = np.concatenate([np.hypot(series.x, series.y) for series in chart.series])
    ground = fold.table[["y", "z"]] - fold.table[["y", "z"]].mean()
    assert np.sort(shown) == pytest.approx(np.sort(np.hypot(*ground.to_numpy().T)))
