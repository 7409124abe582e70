"""scripts/bench: its JSON, its page and its verdicts. No test here judges a real time."""

import json
import os
import random
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest
from cli_test import report as kiln_report

from kilnbench import compare, evidence, report, results
from kilnbench.command import BenchError

ROOT = Path(__file__).parents[2]
BENCH = ROOT / "build/release/bin/kiln_bench"
SAMPLE = ROOT / "test/formats/results_v1.json"


def command(name, *arguments):
    words = [sys.executable, "-m", f"kilnbench.{name}", *arguments]
    environment = os.environ | {"PYTHONPATH": f"{ROOT}/bench:{ROOT}/tools"}
    return subprocess.run(words, env=environment, capture_output=True, text=True)


def test_every_runnable_kernel_has_a_benchmark():
    names = subprocess.check_output([BENCH, "--benchmark_list_tests"], text=True).split()
    runnable = {row["name"] for row in kiln_report("list")["kernels"] if row["supported"]}
    assert runnable <= {name.split("/")[0] for name in names}
    assert len(names) == len(set(names))


def test_a_run_writes_what_was_selected_with_its_context(tmp_path):
    output = tmp_path / "results.json"
    selection = ["--isa", "SCALAR", "--filter", "^f32_scale_nchw_.*/64x784"]
    assert command("run", BENCH, *selection, "--output", output).returncode == 0
    run = results.load(output)
    assert run.cpu == kiln_report("info")["cpu"]
    assert run.compiler and run.commit
    assert {(row.operation, row.isa) for row in run.benchmarks} == {("f32_scale_nchw", "scalar")}
    (chosen,) = (row for row in run.benchmarks if row.chosen)
    assert chosen.gflops == pytest.approx(2 * 64 * 784 / chosen.seconds / 1e9, rel=1e-3)
    peak = max(run.peak_gflops.values())
    assert chosen.share_of_fma_peak == pytest.approx(chosen.gflops / peak, rel=1e-3)
    assert chosen.default
    features = {each["name"] for each in kiln_report("info")["features"] if each["found"]}
    assert set(run.peak_gops) == set(run.peak_gflops) | features
    assert all({"f32", "i16", "i8"} <= set(peaks) for peaks in run.peak_gops.values())


@pytest.mark.parametrize(
    ("selection", "cause"),
    [(["--isa", "mmx"], "ISAs: scalar"), (["--filter", "nothing"], "no benchmark was selected")],
)
def test_an_empty_selection_is_an_error(tmp_path, selection, cause):
    result = command("run", BENCH, *selection, "--output", tmp_path / "results.json")
    assert result.returncode == 2
    assert cause in result.stderr
    assert not list(tmp_path.iterdir())


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


def test_version_one_makes_a_self_contained_page_with_the_chosen_marked():
    run = results.load(SAMPLE)
    page = Page(report.render(evidence.load(SAMPLE)))
    assert "svg" in page.tags
    assert all(link.startswith("#") for link in page.links)
    assert page.text.count("s ★") == sum(row.chosen for row in run.benchmarks) > 0


def test_names_from_a_file_stay_text_on_the_page():
    odd = '"><script>$x_$ {{ 1 }} &amp;'
    run = results.load(SAMPLE)
    labels = dict.fromkeys(("family", "operation", "isa", "variant", "kind", "shape"), odd)
    row = replace(run.benchmarks[0], **labels)
    run = replace(run, cpu=odd, commit=odd, peak_gflops={odd: 9.0}, benchmarks=[row])
    page = Page(report.render(evidence.Evidence(run)))
    assert "script" not in page.tags
    assert f"{odd}: peak 9 GFLOP/s" in page.text
    assert f"commit {odd}" in page.text


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda values: values.update(format_version=2), "format_version is 2"),
        (lambda values: values.pop("cpu"), "lacks 'cpu'"),
        (lambda values: values["benchmarks"][0].update(seconds="1"), "seconds is '1'"),
        (lambda values: values["benchmarks"][0].update(seconds=0), "positive"),
    ],
)
def test_damaged_results_are_refused(tmp_path, damage, cause):
    values = json.loads(SAMPLE.read_text())
    damage(values)
    (tmp_path / "damaged").write_text(json.dumps(values))
    with pytest.raises(BenchError, match=cause):
        results.load(tmp_path / "damaged")


@pytest.mark.parametrize("seed", range(5))
def test_a_slowdown_stands_out_of_heavy_noise(seed):
    chance = random.Random(seed)

    def noisy(seconds):
        return seconds * chance.uniform(1, 1.06) * (1.55 if chance.random() < 0.03 else 1)

    def run_pass(names):
        return [(noisy(1), noisy({"slow": 1.15, "fast": 0.8}.get(name, 1))) for name in names]

    changes = compare.measure(run_pass, ["slow", "fast", *map(str, range(1000))], 1.08)
    verdicts = {change.name: change.verdict(1.08) for change in changes if change.verdict(1.08)}
    assert verdicts == {"slow": "**slower**", "fast": "faster"}


def scripted_bench(path, seconds):
    path.write_text(
        f"#!/bin/sh\ncase $* in *list_tests*) echo {' '.join(seconds)}; exit;; esac\n"
        "while read -r name; do case $name in "
        + "".join(f"{name}) echo {value};; " for name, value in seconds.items())
        + "esac; done\n"
    )
    path.chmod(0o755)
    return path


def test_compare_fails_on_a_regression_alone(tmp_path):
    old = scripted_bench(tmp_path / "old", {"a": 1e-4, "b": 1e-4, "gone": 1e-4})
    new = scripted_bench(tmp_path / "new", {"a": 1e-4, "b": 1.15e-4})
    slower = command("compare", old, new)
    assert slower.returncode == 1
    assert "| `b` | 100.00 | 115.00 | 1.150 | 1.150 to 1.150 | 21 | **slower** |" in slower.stdout
    assert "1 removed and 0 added" in slower.stdout
    assert command("compare", new, old).returncode == 0
    assert command("compare", old, new, "--threshold", "20").returncode == 0


def test_compare_talks_to_the_real_program():
    result = command("compare", BENCH, BENCH, "--filter", "f32_mean__scalar", "--threshold", "900")
    assert result.returncode == 0, result.stderr
    assert "| `f32_mean__scalar" in result.stdout
