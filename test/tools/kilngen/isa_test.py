"""Features and packing in the generator."""

import shutil

import pytest
from kilngen_test import ROOT, Project

from kilngen.cli import main
from kilngen.isa import add_outside_features, load_isas

FEATURE = '[own]\nbase = "avx2"\ndetect = "true"\nrank = 310\n'


@pytest.fixture
def project(tmp_path, capsys):
    return Project(tmp_path, capsys)


def declare(project, text):
    templates = project.family.parent
    (templates / "simd").mkdir(exist_ok=True)
    (templates / "simd/own.h").write_text("#include <kiln/simd/avx2.h>\n")
    (templates / "isa.toml").write_text(text)
    return templates


def test_an_entry_in_kilns_own_list_changes_no_kernel(tmp_path):
    def kernels(entry):
        (templates / "isa.toml").write_text((ROOT / "templates/isa.toml").read_text() + entry)
        output = tmp_path / "gen"
        assert (
            main(["generate", "--module=kiln", f"--templates={templates}", f"--output={output}"])
            == 0
        )
        return {path.name: path.read_text() for path in output.glob("f32_scale/*.c")}

    templates = tmp_path / "templates"
    shutil.copytree(ROOT / "templates/f32_scale", templates / "f32_scale")
    before = kernels("")
    assert kernels(FEATURE) == before
    after = kernels(FEATURE + 'only = ["f32_scale"]\n')
    assert "f32_scale_nchw__own_" in after.pop("own.c")
    assert after == before


def test_a_feature_inherits_from_its_base_and_its_needs(project):
    templates = declare(project, FEATURE + 'needs = ["avxvnni"]\nflags = ["-mf16c"]\n')
    own = add_outside_features(load_isas(ROOT / "templates/isa.toml"), templates)[-1]
    assert [f for f in own.flags if f[1] == "m"] == ["-mavx2", "-mfma", "-mavxvnni", "-mf16c"]
    assert (own.lanes, own.registers, own.traits) == (8, 16, ["fused"])
    assert own.target == "defined(__x86_64__)"


def test_a_feature_may_drop_a_trait_of_its_base(project):
    templates = declare(project, FEATURE + 'traits = ["masked", "-fused"]\n')
    own = add_outside_features(load_isas(ROOT / "templates/isa.toml"), templates)[-1]
    assert own.traits == ["masked"]


def test_a_feature_with_lanes_of_its_own_has_every_float32_family():
    isas = {isa.name: isa for isa in load_isas(ROOT / "templates/isa.toml")}
    wider = [isa for isa in isas.values() if isa.lanes != isas[isa.base].lanes]
    families = {folder.name for folder in ROOT.glob("templates/f32_*")}
    assert wider
    for isa in wider:
        assert families - set(isa.only) == set(), isa.name


def test_without_cpuinfo_a_feature_that_asks_it_is_absent(tmp_path):
    path = tmp_path / "isa.toml"
    entry = FEATURE.replace("true", "cpuinfo_has_x86_f16c()")
    path.write_text((ROOT / "templates/isa.toml").read_text() + entry)
    assert load_isas(path)[-1].fallback == "false"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("rank = 310", "", "missing key 'rank'"),
        ('detect = "true"', "", "missing key 'detect'"),
        ("true", "cpuinfo_has_x86_f16c()", "has no cpuinfo"),
        ("avx2", "avxvnni", "unknown base ISA 'avxvnni'; valid: scalar"),
        ("rank", 'needs = ["avx512vnni"]\nrank', "feature of avx2 or below 'avx512vnni'"),
        ("rank", 'traits = ["-masked"]\nrank', "unknown inherited trait 'masked'"),
        ("base", "parent", "adds only features"),
        ("[own]", "[sse2]", "adds only features"),
        ("[own]", "[other]", "simd/other.h, does not exist"),
        ("[own]", f"[{'o' * 24}]", "limit of 23"),
    ],
)
def test_a_wrong_feature_is_refused(project, old, new, cause):
    declare(project, FEATURE.replace(old, new))
    project.assert_refused("isa.toml", cause)


def test_packing_reaches_the_row(project):
    packing = 'packing = { type = "i8", panel = "2 * lanes", k_group = "4" }\n'
    project.edit(project.manifest, "variants =", packing + "variants =")
    assert project.generate() == 0
    row = (project.output / "f32_copy/avx2.c").read_text()
    assert ".panel = 16, .k_group = 4, .weight_type = KILN_I8" in row
    project.edit(project.manifest, '"4"', '"0"')
    project.assert_refused("k_group gives 0")
    project.edit(project.manifest, '"i8"', '"int8"')
    project.assert_refused("unknown type 'int8'; valid: f32, i8")
