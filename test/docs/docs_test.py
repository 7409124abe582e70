"""Compiles each ```c and ```cpp block of the manual against the public headers.

A block that defines no function is taken as the body of one, with the usual headers included.
"""

import re
import subprocess
from pathlib import Path

import pytest

from kilngen.cli import main as kilngen

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")])
BLOCK = re.compile(r"^```(c|cpp)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FUNCTION = re.compile(r"^\w[\w *]* \**\w+\([^;{]*\) \{", re.MULTILINE)
HEADERS = ["kiln/kiln.h", "math.h", "stdio.h", "stdlib.h"]
COMPILERS = {"c": ["cc", "-xc", "-std=c11"], "cpp": ["c++", "-xc++", "-std=c++20"]}


def blocks():
    for page in PAGES:
        text = page.read_text()
        for found in BLOCK.finditer(text):
            line = text.count("\n", 0, found.start()) + 2
            yield pytest.param(*found.groups(), id=f"{page.relative_to(ROOT)}:{line}")


@pytest.fixture(scope="module")
def include_folders(tmp_path_factory):
    example = tmp_path_factory.mktemp("acme")
    templates = ROOT / "examples/own_kernels/templates"
    kilngen(["generate", "--module=acme", f"--templates={templates}", f"--output={example}"])
    public = [f"-I{folder}/include" for folder in (ROOT, ROOT / "src/gen", example)]
    return [*public, f"-I{ROOT}/src"]  # for the page on writing operators


@pytest.mark.parametrize(("language", "code"), list(blocks()))
def test_code_compiles(language, code, include_folders):
    if not FUNCTION.search(code):
        includes = [f"#include <{header}>" for header in HEADERS]
        includes += re.findall(r"(?m)^#include.*", code)
        code = "\n".join([*includes, "int main(void) {", code, "}"])
    flags = ["-fsyntax-only", "-fopenmp", "-Wall", "-Wno-unused", "-Werror", *include_folders]
    command = [*COMPILERS[language], *flags, "-"]
    result = subprocess.run(command, input=code, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_paths_and_suites_exist(page):
    text = page.read_text()
    folders = "bench|cmake|examples|include|plugins|python|scripts|src|test|tools"
    paths = re.findall(rf"`((?:{folders})/[a-z0-9_./-]*)[` ]", text)
    paths += [f"scripts/suites/{name}" for name in re.findall(r"scripts/test ([a-z]+)", text)]
    # A script that is a link only keeps a released name working.
    assert [
        path for path in paths if not (ROOT / path).exists() or (ROOT / path).is_symlink()
    ] == []
