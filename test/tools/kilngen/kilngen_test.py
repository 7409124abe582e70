"""The generator as its users call it: what it writes, what it refuses, and what a fault leaves."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from kilngen.cli import main
from kilngen.expand import MAX_KERNELS
from kilngen.fields import MAX_FILE_BYTES

ROOT = Path(__file__).parents[3]
MANIFEST = """\
summary = "Copies."

[signature.f32_copy]
summary = "output = input."
limits = "None."
template = "copy.c.j2"
arguments = "size_t length;"
shape = { length = [1, 9] }
kinds = [{ name = "general", samples = [[64]] }]
parameters = { vectors = [1, 32] }
tile = "{{ vectors * lanes }}"
registers = "vectors"
require = ["vectors != 7"]
variants = [
  { vectors = 1 },
]
"""
TEMPLATE = """\
// Copies {{ vectors }} vectors at a time.
static void {{ name }}(const own_f32_copy_kernel_args* args) { (void)args; }
"""
LINE = "{ vectors = 1 },"


class Project:
    """One small family, and the folder that is generated from it."""

    def __init__(self, folder, capsys):
        self.family = folder / "templates/f32_copy"
        self.manifest = self.family / "family.toml"
        self.template = self.family / "copy.c.j2"
        self.output = folder / "gen"
        self.capsys = capsys
        self.family.mkdir(parents=True)
        self.manifest.write_text(MANIFEST)
        self.template.write_text(TEMPLATE)
        (self.family / "harness.c").touch()
        self.arguments = ["generate", "--module=own", f"--templates={self.family.parent}"]
        self.arguments.append(f"--output={self.output}")

    def generate(self, *more):
        status = main([*self.arguments, *more])
        self.messages = self.capsys.readouterr().err
        return status

    def edit(self, path, old, new):
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))

    def files(self):
        return {path: path.read_bytes() for path in self.output.rglob("*") if path.is_file()}

    def assert_refused(self, *words):
        before = self.files()
        assert self.generate() == 1
        assert self.messages.startswith("kilngen: error: ")
        assert self.messages.count("\n") == 1
        assert [word for word in words if word not in self.messages] == [], self.messages
        assert self.files() == before


@pytest.fixture
def project(tmp_path, capsys):
    made = Project(tmp_path, capsys)
    assert (made.generate(), made.messages) == (0, "")
    return made


def run_apart(arguments, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tools"), "PYTHONHASHSEED": "random"}
    command = [sys.executable, "-B", "-m", "kilngen", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, **options)


def test_another_process_rebuilds_a_deleted_folder_to_the_byte(project):
    before = project.files()
    shutil.rmtree(project.output)
    assert run_apart(project.arguments).returncode == 0
    assert project.files() == before


def test_a_new_tile_is_one_line_and_rewrites_only_what_it_changes(project):
    for path in project.files():
        os.utime(path, (0, 0))
    project.edit(project.manifest, LINE, LINE + '{ vectors = 3, isa = ["avx2"] },')
    assert project.generate() == 0
    written = [path for path in project.files() if path.stat().st_mtime != 0]
    assert written == [project.output / "f32_copy/avx2.c"]
    assert '.name = "f32_copy__avx2_24"' in written[0].read_text()


def test_a_listed_header_is_copied_once_and_included(project):
    project.edit(project.manifest, "\n\n", '\nheaders = ["plain.h"]\n\n')
    project.assert_refused("unknown header 'plain.h'")
    (project.family / "plain.h").write_text("int pairs[1][2] = {{1, 2}};\n")
    assert project.generate() == 0
    assert (project.output / "f32_copy/plain.h").read_text().endswith("= {{1, 2}};\n")
    assert '#include "plain.h"' in (project.output / "f32_copy/avx2.c").read_text()


def test_orphans_are_removed_with_their_folder(project):
    project.family.rename(project.family.with_name("f32_move"))
    assert project.generate() == 0
    assert (project.output / "f32_move/scalar.c").exists()
    assert list(project.output.rglob("f32_copy*")) == []


def test_a_file_that_was_not_generated_is_never_removed(project):
    notes = project.output / "f32_copy/mine.c"
    notes.write_text("int mine;")
    assert (project.generate(), project.generate("--check")) == (0, 0)
    assert notes.exists()


@pytest.mark.parametrize("name", ["notes.txt", "registry.c"])
def test_a_folder_of_other_files_is_not_taken_over(project, name):
    shutil.rmtree(project.output)
    project.output.mkdir()
    (project.output / name).write_text("mine")
    project.assert_refused(name, "did not make this folder")


@pytest.mark.parametrize("drift", ["edited", "deleted", "orphan", "template"])
def test_check_fails_on_drift_and_writes_nothing(project, drift):
    assert project.generate("--check") == 0
    target = project.output / "f32_copy/scalar.c"
    if drift == "edited":
        project.edit(target, "Copies", "Moves")
    elif drift == "deleted":
        target.unlink()
    elif drift == "orphan":
        target = Path(shutil.copy(target, target.with_name("mmx.c")))
    else:
        project.edit(project.template, "Copies", "Moves")
    before = project.files()
    assert project.generate("--check") == 1
    assert str(target) in project.messages
    assert project.files() == before
    assert (project.generate(), project.generate("--check")) == (0, 0)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (LINE, "{ vectros = 1 },", ["entry 1", "unknown key 'vectros'", "valid: vectors"]),
        ("parameters = { ", "parameters = { lanes = [1, 2], ", ["parameter lanes would hide"]),
        ("limits", "limit", ["signature.f32_copy", "unknown key 'limit'"]),
        (LINE, LINE + '{ vectors = 2, isa = ["mmx"] },', ["entry 2", "'mmx'", "valid: scalar"]),
        (LINE, LINE + LINE, ["entry 2", "duplicate variant f32_copy__scalar_1"]),
        (LINE, "{ vectors = 33 },", ["entry 1", "impossible tile", "1 to 32"]),
        (LINE, "{ vectors = true },", ["entry 1", "impossible tile"]),
        (LINE, "{ vectors = 7 },", ["entry 1", "impossible tile", "vectors != 7"]),
        (LINE, '{ when = "lane > 1" },', ["entry 1", "'lane' is undefined"]),
        (LINE, '{ isa = ["avx2"] },', ["no scalar variant"]),
        (LINE, '{ isa = "avx2" },', ["entry 1", "isa must be a list"]),
        (LINE, '{ best = ["small"] },', ["entry 1", "unknown kind 'small'"]),
        (LINE, '{ label = "a\\"b" },', ["entry 1", "is not a name"]),
        (LINE, '{ label = "a", source = "none.c" },', ["entry 1", "'none.c' does not exist"]),
        (LINE, "", ["variants is empty"]),
        (LINE, "{ vectors = 1", ["line 15"]),
        ("vectors * lanes", "vector * lanes", ["signature.f32_copy", "'vector' is undefined"]),
        ('registers = "vectors"', 'registers = "vectors / 0"', ["ZeroDivisionError"]),
        ('registers = "vectors"', 'tile_rows = "vectors - 1"', ["tile_rows gives 0"]),
        ('registers = "vectors"', 'tile_rows = "true"', ["tile_rows gives True"]),
        ("[1, 9]", "[9, 1]", ["signature.f32_copy.shape", "[lowest, highest]"]),
        ("[[64]]", "[[64, 2]]", ["kinds, entry 1", "samples"]),
        ('"general"', '"a b"', ["kinds, entry 1", "is not a name"]),
        ('summary = "Copies."', "", ["missing key 'summary'"]),
        ("copy.c.j2", "gone.c.j2", ["signature.f32_copy", "'gone.c.j2'"]),
        pytest.param("[[64]]", "[" * 5000 + "]" * 5000, ["nested too deeply"], id="deep"),
        pytest.param("[[64]]", "9" * 5000, ["digits"], id="long number"),
        pytest.param("Copies.", "x" * MAX_FILE_BYTES, ["limit of 1048576 bytes"], id="large"),
        pytest.param(LINE, "{}," * (MAX_KERNELS + 1), ["limit of 4096 variants"], id="lines"),
        pytest.param(
            LINE,
            "".join(f'{{ label = "v{i}" }},' for i in range(MAX_KERNELS // 6)),
            ["limit of 4096 kernels"],
            id="kernels",
        ),
    ],
)
def test_a_bad_manifest_gets_one_message_with_the_place(project, old, new, words):
    project.edit(project.manifest, old, new)
    project.assert_refused(str(project.manifest), *words)


@pytest.mark.parametrize(
    ("line", "words"),
    [("{{ vector }}", "'vector' is undefined"), ("% fi", "'fi'"), ("{{ 1 // 0 }}", "by zero")],
)
def test_a_bad_template_gets_one_message_with_the_line(project, line, words):
    project.template.write_text(f"% if true\n\n% endif\n{line}\n{TEMPLATE}")
    project.assert_refused(f"{project.template}:4:", words)


def test_a_fault_in_derive_py_gets_one_message_with_the_line(project):
    derive = project.family / "derive.py"
    derive.write_text("def half(n):\n    raise ValueError('odd')\n")
    project.template.write_text("{{ half(3) }}")
    project.assert_refused(f"{derive}:2: odd")
    derive.write_text("\ndef (")
    project.assert_refused(f"{derive}:2:")


def test_a_tile_beyond_the_registers_is_made_with_a_warning(project):
    project.edit(project.manifest, LINE, LINE + '{ vectors = 17, isa = ["avx2", "avx512"] },')
    assert project.generate() == 0
    (warning,) = project.messages.splitlines()
    assert "entry 2: f32_copy__avx2_136 needs 17 registers, but avx2 has 16" in warning


def test_files_saved_on_windows_give_the_same_output(project):
    for path in (project.manifest, project.template):
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert project.generate("--check") == 0
    project.manifest.write_text(MANIFEST, encoding="utf-16")
    project.assert_refused(str(project.manifest), "not UTF-8")


@pytest.mark.parametrize(
    "text",
    ["*/ oops", "a\\\noops", "a??/\n\noops", '"; oops; "', "a\u2028oops", "a\x1coops", "a\\"],
)
def test_prose_stays_text_in_c(project, text):
    escaped = "".join(f"\\u{ord(character):04x}" for character in text)
    for prose in ("Copies.", "output = input.", "None."):
        project.edit(project.manifest, prose, escaped)
    assert project.generate() == 0
    includes = [f"-I{path}" for path in (ROOT / "include", project.output / "include")]
    compiler = ["cc", "-std=c11", "-Wall", "-Werror", "-fsyntax-only", *includes]
    assert subprocess.run([*compiler, project.output / "f32_copy/scalar.c"]).returncode == 0


@pytest.mark.parametrize("name", ['a"b.c', "${x}.c", "a;b.c", "a\nb.c", "a\\b.c"])
def test_a_path_that_cmake_or_c_would_misread_is_refused(project, name):
    (project.family / name).touch()
    line = f"{{ label = 'a', symbol = 'a', isa = ['avx2'], source = '''{name}''' }},"
    project.edit(project.manifest, LINE, LINE + line)
    project.assert_refused(repr(name)[1:-1], "rename it")


def test_a_full_disk_leaves_the_old_files_whole(project):
    before = project.files()
    project.edit(project.template, "Copies", "{{ 'Moves' * (9000 if isa == 'avx2' else 1) }}")
    result = run_apart(
        project.arguments,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000)),
    )
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "avx2.c: File too large" in result.stderr
    assert project.files() == before


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("during", ["write_bytes", "replace"])
def test_an_interrupt_leaves_all_old_files_or_all_new(project, monkeypatch, interrupt, during):
    before = project.files()
    project.edit(project.template, "Copies", "Moves")
    step = getattr(Path, during)

    def interrupted(*arguments):
        step(*arguments)
        signal.raise_signal(interrupt)

    with monkeypatch.context() as patch:
        patch.setattr(Path, during, interrupted)
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        assert (project.generate(), project.messages) == (1, "kilngen: error: interrupted\n")
        signal.signal(signal.SIGINT, handler)
    assert (project.files() == before) == (during == "write_bytes")
    assert (project.generate("--check") == 0) == (during == "replace")


def test_files_staged_by_a_killed_run_are_cleared(project):
    before = project.files()
    (project.output / "f32_copy/.avx2.c.new").touch()
    assert project.generate() == 0
    assert project.files() == before
