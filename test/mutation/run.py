"""The mutate suite: plants each fault in a scratch copy, and reports whether a test fails."""

import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import mutant
from faults import FAULTS

TEST_SECONDS = 600
HAS_AVX512 = "avx512_vnni" in Path("/proc/cpuinfo").read_text()


def program_of(fault):
    name = fault.test.split()[0]
    on_tiles = name.startswith("amx_")
    if on_tiles and HAS_AVX512:
        return f"test/amx_model/{name}_with_amx"
    modelled = (on_tiles or "avx512" in fault.test) and not HAS_AVX512
    return f"test/avx512_model/{name}_modelled" if modelled else f"test/{name}"


def first_failure(program, *patterns):
    """None if it passes. Otherwise the patterns that select the test in which it stopped."""
    command = [program, *(f"--gtest_filter={pattern}" for pattern in patterns)]
    environment = os.environ | {"GTEST_FAIL_FAST": "1"}
    result = subprocess.run(command, env=environment, capture_output=True, timeout=TEST_SECONDS)
    output = result.stdout.decode(errors="replace")
    if "[==========] 0 tests" in output:
        sys.exit(f"mutate: {patterns[0]} selects no test")
    if result.returncode == 0:
        return None
    failed = re.findall(r"\[  FAILED  \] ([\w/]+\.[\w/]+)", output)
    return failed[:1] or re.findall(r"\[ RUN      \] (\S+)", output)[-1:]


@cache
def prove_sound(program, *patterns):
    if first_failure(mutant.BUILD / program, *patterns) is not None:
        sys.exit(f"mutate: {' '.join([program, *patterns])} fails without any fault")


def is_caught(fault):
    program = program_of(fault)
    failure = first_failure(mutant.build(program, fault), *fault.test.split()[1:])
    if failure is not None:
        prove_sound(program, *failure)
    return failure is not None


def main(words):
    faults = [fault for fault in FAULTS if not words or any(word in str(fault) for word in words)]
    if not faults:
        sys.exit(f"mutate: no fault's file or name holds {' or '.join(words)}")
    if stale := [str(fault) for fault in faults if not fault.place()]:
        sys.exit("\n  ".join(["mutate: these no longer match their source exactly once:", *stale]))
    mutant.copy_tree()
    mutant.output_of("ninja", *{program_of(fault) for fault in faults})
    caught = 0
    for fault in faults:
        result = is_caught(fault)
        caught += result
        print(f"{'caught' if result else 'SURVIVED':9} {fault} ({fault.test})", flush=True)
    print(f"mutate: {caught} of {len(faults)} faults were caught")
    return int(caught != len(faults))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
