"""Winograd's coefficients follow from the manifest's points, and are exact."""

import random
import runpy
import shutil
import tomllib
from fractions import Fraction
from pathlib import Path

import pytest

from kilngen.cli import main

TEMPLATES = Path(__file__).parents[2] / "templates"
FAMILY = TEMPLATES / "f32_winograd"
POINTS = tomllib.loads((FAMILY / "family.toml").read_text())["constants"]["points"]
TILES = [(tile, kernel) for tile in range(2, 8) for kernel in range(2, 10 - tile)]


@pytest.fixture
def derive():
    return runpy.run_path(str(FAMILY / "derive.py"))["matrices"].__globals__


def times(matrix, vector):
    return [sum(a * b for a, b in zip(row, vector, strict=True)) for row in matrix]


def draw(count):
    return [Fraction(random.Random(count * 9 + i).randint(-99, 99)) for i in range(count)]


def run_code(code, inputs, outputs):
    """Evaluates the emitted C in fractions."""
    names = {f"x{i}": value for i, value in enumerate(inputs)} | {
        "vf32_add": lambda a, b: a + b,
        "vf32_sub": lambda a, b: a - b,
        "vf32_mul": lambda a, b: a * b,
        "vf32_fma": lambda a, b, c: a * b + c,
        "vf32_splat": Fraction,
    }
    exec(code.replace("const vf32 ", "").replace("f)", ")"), names)
    return [names[f"y{i}"] for i in range(outputs)]


@pytest.mark.parametrize(("tile", "kernel"), TILES)
def test_the_matrices_and_the_emitted_code_correlate_exactly(derive, tile, kernel):
    size = tile + kernel - 1
    bt, at, g = derive["matrices"](POINTS, tile, kernel)
    pixels, taps = draw(size), draw(kernel)
    products = [u * v for u, v in zip(times(g, taps), times(bt, pixels), strict=True)]
    answer = times([pixels[i : i + kernel] for i in range(tile)], taps)
    assert times(at, products) == answer
    assert run_code(derive["input_code"](POINTS, size), pixels, size) == times(bt, pixels)
    assert run_code(derive["output_code"](POINTS, tile, kernel), products, tile) == answer


def test_the_proof_catches_a_wrong_coefficient(derive):
    right = derive["_polynomial"]
    derive["_polynomial"] = lambda roots: [-right(roots)[0], *right(roots)[1:]]
    with pytest.raises(ValueError, match=r"F\(4, 3\) is not exact"):
        derive["matrices"](POINTS, 4, 3)


def generate_with(folder, old, new):
    shutil.copy(TEMPLATES / "isa.toml", folder)
    manifest = shutil.copytree(FAMILY, folder / FAMILY.name) / "family.toml"
    assert old in manifest.read_text()
    manifest.write_text(manifest.read_text().replace(old, new, 1))
    return main(["generate", "--module=kiln", f"--templates={folder}", f"--output={folder}/gen"])


def test_a_new_tile_is_one_manifest_line(tmp_path):
    last = '{ name = "f32_winograd_output_any" },'
    line = '{ name = "f32_winograd_output_m2r2", tile = 2, kernel = 2 },'
    assert generate_with(tmp_path, last, line + last) == 0
    assert "f32_winograd_output_m2r2__avx2_8(" in (tmp_path / "gen/f32_winograd/avx2.c").read_text()


@pytest.mark.parametrize("points", ['["0", "1", "1"]', '["0", "1"]', '["0", "1", "2/2"]'])
def test_points_that_cannot_work_are_refused(tmp_path, capsys, points):
    assert generate_with(tmp_path, '4 = ["0", "1", "-1"]', f"4 = {points}") == 1
    assert "needs 3 distinct points" in capsys.readouterr().err
