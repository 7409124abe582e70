"""The sweep, on a copy of the scale family with a slow default and a wrong variant planted."""

import re
import shutil
from pathlib import Path

import pytest

from kilngen.cli import main as kilngen

ROOT = Path(__file__).parents[3]
PLANTED = """
% if vectors == 5
void {{ name }}(const kiln_f32_scale_kernel_args* args) { (void)args; }
% elif vectors == 7
% include "honest.c.j2"
% else
% with name = name ~ "_once"
% include "honest.c.j2"
% endwith
void {{ name }}(const kiln_f32_scale_kernel_args* args) {
  for (volatile int i = 0; i < 40 * (int)args->length; i++) continue;
  {{ name }}_once(args);
}
% endif
"""


@pytest.fixture
def templates(tmp_path):
    folder = tmp_path / "templates"
    family = shutil.copytree(ROOT / "templates/f32_scale", folder / "f32_scale")
    shutil.copy(ROOT / "templates/isa.toml", folder)
    (family / "scale.c.j2").rename(family / "honest.c.j2")
    (family / "scale.c.j2").write_text(PLANTED)
    manifest = (family / "family.toml").read_text()
    manifest = re.sub(r"samples = \[\[.*?\]\]", "samples = [[2, 300]]", manifest)
    claim = '  { vectors = 3, best = ["beyond_cache"] },\n]\n'  # which needs no second line
    (family / "family.toml").write_text(manifest.rstrip().removesuffix("]") + claim)
    return folder


def sweep(templates, *arguments):
    places = [f"--source={ROOT}", f"--templates={templates}", f"--output={templates.parent}/sweep"]
    return kilngen(["sweep", *arguments, *places])


def test_the_printed_lines_make_the_fastest_right_variant_the_default(templates, capsys):
    grid = ["f32_scale", "vectors=5..7", "stream=false", "--isa=scalar", "--operation=nchw"]
    assert sweep(templates, *grid) == 1
    printed = capsys.readouterr().out
    assert "rejected f32_scale_nchw__scalar_5: " in printed
    lines = "".join(re.findall(r"(?m)^  \{.*\n", printed))

    manifest = templates / "f32_scale/family.toml"
    manifest.write_text(manifest.read_text().rstrip().removesuffix("]") + f"{lines}]\n")
    assert sweep(templates, "f32_scale", "--shipped", "--isa=scalar", "--operation=nchw") == 0
    printed = capsys.readouterr().out
    assert re.search(r"scalar_7 +default +1.000", printed)
    assert "every default is within the tolerance" in printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["f32_scalp", "--isa=scalar"], "valid: f32_scale"),
        (["f32_scale", "--isa=mmx"], "unknown ISA 'mmx'"),
        (["f32_scale", "rows=1", "--isa=scalar"], "unknown parameter 'rows'"),
        (["f32_scale", "vectors=0..2", "--isa=scalar"], "unknown value of vectors '0'"),
        (["f32_scale", "--isa=scalar", "--operation=none"], "the grid has 0 kernels"),
    ],
)
def test_a_wrong_call_names_its_cause(templates, capsys, arguments, cause):
    assert sweep(templates, *arguments) == 1
    assert cause in capsys.readouterr().err
