"""The report's table and its regressions, on a stored run that each test damages in one way."""

import json
from dataclasses import replace

import pytest
from bench_test import ROOT, SAMPLE, Page, command

from kilnbench import evidence, report
from kilnbench.matrix import matrix_of
from kilnbench.regressions import compare

STORED = ROOT / "test/formats/run_v1.json"
RUN = evidence.load(STORED)
DOT = "i8_gemm__neondot_6x16"


def with_entries(isa, **changes):
    """With no changes, the ISA's entries are left out."""
    entries = [
        replace(e, **changes) if e.isa == isa else e
        for e in RUN.checks.entries
        if changes or e.isa != isa
    ]
    return replace(RUN, checks=replace(RUN.checks, entries=entries))


def with_times(factor, **changes):
    rows = [replace(row, seconds=row.seconds * factor) for row in RUN.run.benchmarks]
    return replace(RUN, run=replace(RUN.run, benchmarks=rows, **changes))


def with_estimates(**changes):
    rows = [replace(row, **changes) for row in RUN.estimates.estimates]
    return replace(RUN, estimates=replace(RUN.estimates, estimates=rows))


def test_a_measured_share_is_of_its_own_type_and_isa():
    cell = matrix_of(RUN)["avxvnni"]["i8_gemm"]
    rates = {row.operation: row.gflops for row in RUN.run.benchmarks}
    peaks = RUN.run.peak_gops["avxvnni"]
    assert {speed.peak: speed.share for speed in cell.speeds} == {
        "i8": rates["u8_gemm"] / peaks["i8"],
        "i16": rates["i16_gemm"] / peaks["i16"],
    }
    assert (cell.state, cell.variants, cell.is_estimate) == ("hardware", 2, False)


def test_an_emulated_isa_has_only_an_estimate_and_is_marked_so():
    cell = matrix_of(RUN)["neondot"]["i8_gemm"]
    assert (cell.state, cell.is_estimate) == ("emulator", True)
    assert f"~{cell.share:.0%} of the i8 peak,\nestimated for neoverse-n1" in (
        Page(report.render(RUN)).text
    )


@pytest.mark.parametrize(
    ("changes", "state", "words"),
    [
        ({}, "unchecked", "checked all the variants of neondot"),
        ({"passed": []}, "unchecked", "checked all the variants of neondot"),
        ({"passed": [], "failed": [DOT]}, "failed", f"neoverse-n1: {DOT}"),
        ({"faults": ["operators: a crash"]}, "failed", "neoverse-n1: operators: a crash"),
    ],
)
def test_a_failed_or_missing_check_never_looks_passed(changes, state, words):
    run = with_entries("neondot", **changes)
    assert matrix_of(run)["neondot"]["i8_gemm"].state == state
    assert words in Page(report.render(run)).text
    assert words not in Page(report.render(RUN)).text


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (with_times(4), "times as long"),
        (with_estimates(share=0.5), f"the estimate of {DOT} fell"),
        (with_estimates(spills=3), "has 3 spills, up from 0"),
        (replace(RUN, estimates=evidence.Estimates()), "no longer estimated"),
        (with_entries("neondot"), "passes a check on aarch64 any more"),
        (replace(RUN, checks=None), "passes a check on x86-64 any more"),
        (with_entries("avxvnni", how="model"), "went from hardware to model"),
        (with_entries("avxvnni", passed=["u8_gemm__avxvnni_6x16"]), "x86-64: i16_gemm__avxvnni"),
    ],
)
def test_regressions_are_flagged(run, words):
    assert any(words in each.text for each in compare(run, RUN).regressions)
    assert words in Page(report.render(run, RUN)).text


def test_noise_is_no_regression():
    found = compare(with_times(1.2), RUN)
    assert (found.regressions, found.not_compared) == ([], [])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"cpu": "Another"}, "another CPU"),
        ({"peak_gflops": {"scalar": 10.0}}, "other ISAs"),
        ({"peak_gflops": dict.fromkeys(RUN.run.peak_gflops, 1.0)}, "other peaks"),
    ],
)
def test_times_of_another_cpu_are_not_compared(changes, words):
    run = with_times(4, **changes)
    assert not compare(run, RUN).regressions
    assert words in Page(report.render(run, RUN)).text


def test_released_results_open_as_either_run_and_a_stored_run_opens_again(tmp_path):
    page, kept = tmp_path / "page.html", tmp_path / "run.json"
    done = command("report", STORED, "--against", SAMPLE, "--output", page, "--store", kept)
    assert done.returncode == 0, done.stderr
    assert "Checks: the stored run has none" in page.read_text()
    assert evidence.load(kept) == RUN
    assert "Nothing was checked" in report.render(evidence.load(SAMPLE), RUN)


def test_damaged_checks_are_refused(tmp_path):
    checks = json.loads(STORED.read_text())["checks"] | {"format_version": 1}
    checks["entries"][0]["how"] = "hearsay"
    (tmp_path / "checks.json").write_text(json.dumps(checks))
    done = command("report", SAMPLE, "--checks", tmp_path, "--output", tmp_path / "page.html")
    assert done.returncode == 2
    assert "not a result of scripts/test isas: how is 'hearsay'" in done.stderr
