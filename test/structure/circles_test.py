"""No circle joins the C modules (x.c with its x.h), nor the folders of src.

One depends on another if it includes its header or names a function that it defines. The second
finds the circles that a shared or public header would hide.
"""

import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DEFINITION = re.compile(r"^(?!static|typedef)\w[\w *]*?\b(kiln_\w+)\([^;{}]*\)\s*\{", re.M)
INLINE = re.compile(r"^static inline [\w *]*?\b(\w+)\((.*?)\}$(?!\n )", re.M | re.S)
COMMENT_OR_STRING = re.compile(r'//.*|"(?:\\.|[^"\\\n])*"')


def dependencies(root):
    """By module, which is a path without its suffix."""
    sources = {
        path: path.read_text()
        for folder in ("src", "tools", "plugins")
        for path in (root / folder).rglob("*.[ch]")
        if "gen" not in path.relative_to(root).parts
    }

    def module(path):
        """A header's files for each operating system are one module with it."""
        return Path(re.sub(r"(_posix|_windows|_wasi)?\.[ch]$", "", str(path.relative_to(root))))

    homes = defaultdict(set)
    for path, text in sources.items():
        for function in DEFINITION.findall(text):
            homes[function].add(module(path))
    for header in (root / "include/kiln").glob("*.h"):
        for function, body in INLINE.findall(header.read_text()):
            homes[function] = {home for name in re.findall(r"\w+", body) for home in homes[name]}

    graph = defaultdict(set)
    for path, text in sources.items():
        used = graph[module(path)]
        for name in re.findall(r'^#include "(.*)"', text, re.M):
            used |= {module(p) for p in (path.parent / name, root / "src" / name) if p in sources}
        code = COMMENT_OR_STRING.sub("", text)
        if path.suffix == ".h":  # it may declare what others define
            code = " ".join(body for _, body in INLINE.findall(code))
        for name in set(re.findall(r"\bkiln_\w+", code)):
            used |= homes[name]
    return graph


def circle(graph, group=lambda module: module):
    """One circle among the groups of modules, in words; empty if there is none."""
    sorter = TopologicalSorter()
    for user, used in graph.items():
        sorter.add(group(user), *({group(module) for module in used} - {group(user)}))
    try:
        sorter.prepare()
    except CycleError as error:
        return " uses ".join(str(node) for node in reversed(error.args[1]))
    return ""


def layer(module):
    return Path(*module.parts[:2])


def test_no_circle_joins_modules():
    graph = dependencies(ROOT)
    assert Path("src/dispatch/profile") in graph[Path("src/dispatch/table_create")]
    assert circle(graph) == ""


def test_no_circle_joins_layers():
    assert circle(dependencies(ROOT), layer) == ""


@pytest.mark.parametrize(
    "way_back", ['#include "high/b.h"', "int x = kiln_b();", "int x = kiln_shortcut();"]
)
def test_a_planted_circle_is_found(tmp_path, way_back):
    files = {
        "include/kiln/all.h": "static inline int kiln_shortcut(void) {\n  return kiln_b();\n}\n",
        "src/high/b.h": "",
        "src/high/b.c": "int kiln_b(void) { return kiln_a(); }",
        "src/low/a.c": "int kiln_a(void) { return 0; }\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert circle(dependencies(tmp_path)) == ""
    (tmp_path / "src/low/a.c").write_text(files["src/low/a.c"] + way_back)
    assert "src/low uses src/high" in circle(dependencies(tmp_path), layer)
