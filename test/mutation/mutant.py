"""Makes a test program with one fault in it, out of the everyday build.

Only the sources that the fault reaches are compiled again, from a scratch copy of the tree. They
are linked ahead of the libraries, and so replace their namesakes in those.
"""

import re
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from faults import ROOT

from kilngen.isa import load_isas
from kilngen.manifest import load_families
from kilngen.render import BUILTIN_MODULE, Module

BUILD = ROOT / "build/release"
TREE = ROOT / "build/mutate"
PARTS = ["include", "src", "templates", "test"]
# Without optimisation or inlining even a file of kernels compiles in a second or two.
QUICKLY = ["-O0", "-Dalways_inline=unused", "-w"]


def output_of(*command):
    result = subprocess.run(command, cwd=BUILD, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"mutate: {command[0]} failed:\n{result.stdout[-4000:]}{result.stderr}")
    return result.stdout


def copy_tree():
    shutil.rmtree(TREE, ignore_errors=True)
    for part in PARTS:
        shutil.copytree(ROOT / part, TREE / part)


def generated_from(template):
    """What the template's family generates, or for isa.toml the list of ISAs."""
    folder = TREE / "templates"
    families = [f for f in load_families(folder, folder) if f.folder == template.parent]
    module = Module(BUILTIN_MODULE, families, load_isas(folder / "isa.toml"), lambda _: None)
    own = f"src/gen/{families[0].name}/*" if families else "src/gen/isas.c"
    return {path: text for path, text in module.files(TREE / "src/gen").items() if path.match(own)}


@contextmanager
def planted(fault):
    """Gives the files of the real tree whose copies now differ from them."""
    path = fault.place(TREE)
    path.write_text(path.read_text().replace(fault.old, fault.new))
    changed = [path]
    for file, text in generated_from(path).items() if fault.file.startswith("templates/") else []:
        if file.read_text() != text:
            file.write_text(text)
            changed.append(file)
    originals = {ROOT / file.relative_to(TREE): file for file in changed}
    yield set(originals)
    for original, file in originals.items():
        shutil.copyfile(original, file)


@cache
def recipe(program):
    """The command that compiles each object of C, by its path; and the command that links."""
    *steps, link = output_of("ninja", "-t", "commands", program).splitlines()
    compiles = [shlex.split(step) for step in steps if step.endswith(".c")]
    words = [word for word in shlex.split(link) if word not in (":", "&&")]
    return {step[step.index("-o") + 1]: step for step in compiles}, words


@cache
def files_read():
    """For each object, the files of the tree that went into it."""
    blocks = (block.splitlines() for block in output_of("ninja", "-t", "deps").split("\n\n"))
    resolve = cache(lambda line: (BUILD / line.strip()).resolve())
    return {
        lines[0].partition(":")[0]: {resolve(line) for line in lines[1:] if " /usr/" not in line}
        for lines in blocks
        if lines
    }


def objects_to_replace(program, changed, test):
    """The program's own, if the fault reaches any. Otherwise the library's, with kernels only for
    the ISAs that the test names, or else for two."""
    compiles, link = recipe(program)
    reached = [name for name in compiles if files_read()[name] & changed]
    if own := [name for name in reached if name in link]:
        return own
    known = [isa.name for isa in load_isas(ROOT / "templates/isa.toml")]
    unwanted = set(known) - ({isa for isa in known if isa in test} or {"scalar", "avx2"})
    of_library = [name for name in reached if name.startswith("CMakeFiles/kiln.dir/")]
    return [name for name in of_library if Path(name).name.removesuffix(".c.o") not in unwanted]


def build(program, fault):
    compiles, link = recipe(program)
    in_tree = re.compile(rf"{re.escape(str(ROOT))}(?=/({'|'.join(PARTS)})\b)")
    objects = []
    with planted(fault) as changed:
        replaced = objects_to_replace(program, changed, fault.test)
        for name in replaced:
            objects.append(TREE / f"{len(objects)}.o")
            words = [in_tree.sub(str(TREE), word) for word in compiles[name]]
            output_of(*words[: words.index("-MD")], *QUICKLY, "-o", objects[-1], "-c", words[-1])
    linker, *rest = [word for word in link if word not in replaced]
    rest[rest.index("-o") + 1] = TREE / "mutant"
    output_of(linker, *objects, *rest)
    return TREE / "mutant"
