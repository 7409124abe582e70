"""The coverage suite: runs `kiln check` on kernels that count their lines, a family at a time.

The counting kernels are linked ahead of the everyday build's libraries, and so replace those in
them. A line of a family's header must be executed on some ISA; any other line belongs to one.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GENERATED = ROOT / "src/gen"
BUILD = ROOT / "build/release"
SCRATCH = ROOT / "build/coverage"
MODEL = ROOT / "test/avx512_model"
LIBRARIES = [BUILD / "tools/kiln/libkiln_cli.a", BUILD / "libkiln_harness.a", BUILD / "libkiln.a"]
# Without optimisation every line keeps its counter, and without inlining that is quick to compile.
COUNTING = [
    "--coverage",
    "-O0",
    "-Dalways_inline=unused",
    "-fprofile-exclude-files=include/kiln/;/test/",
]


def output_of(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"coverage: {command[0]} failed:\n{result.stdout[-4000:]}{result.stderr}")
    return result.stdout


@cache
def flags_of(isa):
    return shlex.split(output_of(sys.executable, "-m", "kilngen", "cflags", "--isa", isa))


def count_lines(sources, folder, modelled=False):
    """How often the checks execute each (file, line) of `sources`, which are FAMILY/ISA.c."""
    folder.mkdir(parents=True)
    objects = [folder / f"{source.stem}.o" for source in sources]
    model = [f"-I{MODEL}", *flags_of("avx2")] if modelled else []
    for source, compiled in zip(sources, objects, strict=True):
        output_of("gcc", *COUNTING, *(model or flags_of(source.stem)), "-c", source, "-o", compiled)
    main = [ROOT / "tools/kiln/main.c", *([GENERATED / "isas.c"] if modelled else [])]
    flags = [*(model or flags_of("scalar")), f"-I{ROOT}/src", "-o", folder / "kiln"]
    output_of("gcc", *flags, *main, *objects, *LIBRARIES, "-lgcov", "-lcpuinfo", "-lm")
    for source in sources:
        output_of(folder / "kiln", "check", "--family", source.parent.name, "--isa", source.stem)

    counts = Counter()
    for report in output_of("gcov", "--json-format", "--stdout", *objects).splitlines():
        for file in json.loads(report)["files"]:
            for line in file["lines"]:
                counts[Path(file["file"]).resolve(), line["line_number"]] += line["count"]
    return counts


def missed_lines(counts):
    return sorted(place for place, count in counts.items() if count == 0)


def prove_that_it_can_fail():
    """Plants a line that no check reaches in a copy of a kernel file."""
    planted = SCRATCH / "planted/f32_pack/scalar.c"
    shutil.copytree(GENERATED / "f32_pack", planted.parent)
    before, opening, after = planted.read_text().partition("_kernel_args* args) {\n")
    planted.write_text(f"{before}{opening}if (args->n == 987654)\n__builtin_trap();\n{after}")
    found = missed_lines(count_lines([planted], SCRATCH / "proof"))
    if (planted, before.count("\n") + 3) not in found:
        sys.exit(f"coverage: a planted line that is never executed went unnoticed; found {found}")


def cover_family(files, modelled, family):
    sources = [GENERATED / family / f"{isa}.c" for each, isa in files if each == family]
    return count_lines(sources, SCRATCH / family, modelled)


def add_lines_of_avx512(counts):
    """A header may have lines for AVX-512 alone. Its model shows whether the checks reach them."""
    for family in sorted({file.parent.name for file, _ in missed_lines(counts)}):
        source = GENERATED / family / "avx512.c"
        on_model = count_lines([source], SCRATCH / f"{family}_modelled", modelled=True)
        counts.update({place: on_model[place] for place in missed_lines(counts)})
        print(f"coverage: {family} was also run on the model of avx512")


def main(words):
    modelled = "--modelled" in words
    kernels = json.loads(output_of(BUILD / "bin/kiln", "list", "--json"))["kernels"]
    taken = [k for k in kernels if (k["isa"] == "avx512" if modelled else k["supported"])]
    files = sorted({(kernel["family"], kernel["isa"]) for kernel in taken})
    known = sorted({family for family, _ in files})
    families = [word for word in words if word != "--modelled"] or known
    if not families or set(families) - set(known):
        sys.exit(f"coverage: the families with kernels to run are: {' '.join(known)}")

    shutil.rmtree(SCRATCH, ignore_errors=True)
    prove_that_it_can_fail()
    counts = Counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for of_family in pool.map(partial(cover_family, files, modelled), families):
            counts.update(of_family)
    isas = {isa for _, isa in files}
    if "avx512" not in isas:
        add_lines_of_avx512(counts)

    missed = missed_lines(counts)
    for file, number in missed:
        text = file.read_text().splitlines()[number - 1].strip()
        print(f"{file.relative_to(ROOT)}:{number}: never executed: {text}")
    if skipped := {kernel["isa"] for kernel in kernels} - isas:
        print(f"coverage: not run: {' '.join(sorted(skipped))}")
    executed = len(counts) - len(missed)
    print(f"coverage: {executed} of {len(counts)} lines were executed, on {' '.join(sorted(isas))}")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
