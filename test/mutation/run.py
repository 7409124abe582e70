"""The mutate suite: plants each fault in a scratch copy, and reports whether a test fails."""

import os
import shutil
import subprocess
import sys
from functools import cache

from faults import FAULTS, ROOT

TREE = ROOT / "build/mutate"
PARTS = ["CMakeLists.txt", "cmake", "include", "src", "templates", "test", "tools"]
# A vector header is part of every kernel of its ISA, so its faults get a build with few kernels.
BUILDS = {
    "simd": ["-DKILN_FAMILIES=f32_scale"],
    "avx512_model": ["-DKILN_ISAS=avx512"],
    "operators": ["-DKILN_ISAS=avx2"],
}
TEST_SECONDS = 600


def must(*command):
    result = subprocess.run(command, cwd=TREE, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"mutate: {command[0]} failed:\n{result.stdout[-4000:]}{result.stderr}")


def copy_tree():
    shutil.rmtree(TREE, ignore_errors=True)  # ccache makes the next build quick
    TREE.mkdir(parents=True)
    must("cp", "-r", *(ROOT / part for part in PARTS), ".")


@cache
def configured(name):
    launchers = [f"-DCMAKE_{language}_COMPILER_LAUNCHER=ccache" for language in ("C", "CXX")]
    options = ["-DKILN_BUILD_BENCHMARKS=OFF", "-DKILN_BUILD_EXAMPLES=OFF", *launchers]
    must("cmake", "-B", TREE / "build" / name, "-G", "Ninja", *options, *BUILDS[name])
    return TREE / "build" / name


def passes(test):
    program, *patterns = test.split()
    build = configured(program.rpartition("/")[0] or "operators")
    must("ninja", "-C", build, f"test/{program}")
    command = [build / "test" / program, *(f"--gtest_filter={pattern}" for pattern in patterns)]
    environment = os.environ | {"GTEST_FAIL_FAST": "1"}
    result = subprocess.run(command, env=environment, capture_output=True, timeout=TEST_SECONDS)
    if b"[==========] 0 tests" in result.stdout:
        sys.exit(f"mutate: {test} selects no test")
    return result.returncode == 0


def is_caught(fault):
    path = fault.place(TREE)
    original = path.read_text()
    path.write_text(original.replace(fault.old, fault.new))
    is_template = fault.file.startswith("templates/")
    if is_template:
        generated = {file: file.read_bytes() for file in (TREE / "src/gen").rglob("*.[ch]")}
        generate = ["generate", "--module=kiln", "--templates=templates", "--output=src/gen"]
        must(sys.executable, "-m", "kilngen", *generate)
    caught = not passes(fault.test)
    path.write_text(original)
    if is_template:
        for file, text in generated.items():
            if file.read_bytes() != text:
                file.write_bytes(text)
    return caught


def main(words):
    faults = [fault for fault in FAULTS if not words or any(word in str(fault) for word in words)]
    if not faults:
        sys.exit(f"mutate: no fault's file or name holds {' or '.join(words)}")
    if stale := [str(fault) for fault in faults if not fault.place()]:
        sys.exit("\n  ".join(["mutate: these no longer match their source exactly once:", *stale]))
    copy_tree()
    for test in dict.fromkeys(fault.test for fault in faults):
        if not passes(test):
            sys.exit(f"mutate: {test} fails without any fault")
    caught = 0
    for fault in faults:
        result = is_caught(fault)
        caught += result
        print(f"{'caught' if result else 'SURVIVED':9} {fault} ({fault.test})", flush=True)
    print(f"mutate: {caught} of {len(faults)} faults were caught")
    return int(caught != len(faults))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
