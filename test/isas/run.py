"""Builds and runs the checks of each machine, and prints what ran where. See scripts/test isas."""

import json
import os
import re
import subprocess
import sys
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from machines import MACHINES, ROOT

ISAS = tomllib.loads((ROOT / "templates/isa.toml").read_text())
FAMILIES = {manifest.parent.name for manifest in ROOT.glob("templates/*/family.toml")}
# The programs that test operators, which are those that run under each ISA ceiling.
OPERATOR_TESTS = [
    f"test/{source.stem}"
    for source in sorted(ROOT.glob("test/**/*_test.cc"))
    if "FOR_EACH_CEILING" in source.read_text()
]
OVERFLOW_TEST = "test/refusals_test"  # its sizes overflow sooner on a 32-bit target
KILN = "bin/kiln"
# Large layers, which take an emulator or a model many seconds and try nothing of its own.
TOO_SLOW = ":Large*:*At512Channels:PinnedConvolution.*:Planner.TakesWinogradForBillions*"


class Failure(Exception):
    pass


def primitives_test(isa):
    return f"test/simd/simd_{isa}_test"


def run(machine, program, *arguments, small_samples=True):
    command = [*machine.launcher.split(), str(machine.build / machine.program(program)), *arguments]
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("KILN_", "GTEST_"))}
    if small_samples:
        environment["KILN_SMALL_SAMPLES"] = "1"  # the everyday suite runs the large ones, natively
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    if result.returncode != 0:
        lines = (result.stdout + result.stderr).splitlines()
        shown = [line for line in lines if '"result": "passed"' not in line][-40:]
        raise Failure("\n".join([f"{' '.join(command)} ended with {result.returncode}", *shown]))
    return result.stdout


@cache
def report_of(machine, command):
    return json.loads(run(machine, KILN, command, "--json"))


def features_of(machine):
    """Those that dispatch uses there, on the base levels that the machine stands for."""
    bases = [machine.chooses, *machine.checks.split()]
    features = report_of(machine, "info")["features"]
    names = [each["name"] for each in features if each["in_use"] and each["base"] in bases]
    return [name for name in names if not machine.models or name in machine.models.split()]


def checked_on(machine):
    return [*machine.checks.split(), *features_of(machine)]


def has_kernels(isa):
    return any(ROOT.glob(f"src/gen/*/{isa}.c"))


def check_choice(machine):
    chosen = report_of(machine, "info")["isa"]
    if chosen != machine.chooses:
        raise Failure(f"dispatch chose {chosen}, not {machine.chooses}")
    for feature in report_of(machine, "info")["features"]:
        contradicted = "none" if feature["found"] else "all"
        if feature["base"] == chosen and machine.features == contradicted:
            raise Failure(
                f"found is {feature['found']} for {feature['name']}; it has {contradicted}"
            )
        if feature["found"] and list(ISAS).index(feature["base"]) > list(ISAS).index(chosen):
            raise Failure(f"dispatch found {feature['name']} without its base")
    if faults := list(machine.dispatch_faults(machine, partial(report_of, command="info"))):
        raise Failure("; ".join(faults))
    return 1


def check_primitives(machine, isa):
    run(machine, primitives_test(isa))
    return 1


def check_kernels(machine, isa):
    listed = json.loads(run(machine, KILN, "list", "--json", "--isa", isa))["kernels"]
    wanted = ISAS[isa].get("only", [] if "base" in ISAS[isa] else FAMILIES)
    if missing := set(wanted) & FAMILIES - {kernel["family"] for kernel in listed}:
        raise Failure(f"no kernels of {', '.join(sorted(missing))}")
    passed = json.loads(run(machine, KILN, "check", "--json", "--isa", isa))["passed"]
    if passed != len(listed):
        raise Failure(f"only {passed} of {len(listed)} kernels were checked")
    return passed


def check_operators(machine, isa, program):
    """Runs the tests under this ceiling; under the highest, also those that take no ceiling."""
    others = ":".join(f"*/{other}" for other in ISAS if other != isa)
    others += TOO_SLOW * (machine.how != "native")
    wanted = f"-{others}" if isa == machine.chooses and not machine.brief else f"*/{isa}"
    output = run(machine, program, f"--gtest_filter={wanted}")
    passed = [line for line in output.splitlines() if line.startswith("[       OK ]")]
    if not any(f"/{isa} " in line for line in passed):
        raise Failure(f"{program} ran no test under {isa}")
    return len(passed)


def check_overflows(machine):
    return run(machine, OVERFLOW_TEST).count("[       OK ]")


def check_whole(machine, program):
    output = run(machine, program, small_samples=False)
    if "[  SKIPPED ]" in output or "[       OK ]" not in output:
        raise Failure(f"{program} skipped tests")
    return output.count("[       OK ]")


def plan(machine):
    """Yields (ISA, column of the report, program, check)."""
    yield machine.chooses, "choice", KILN, partial(check_choice, machine)
    if machine.target == "armv7" and not machine.brief:
        yield machine.chooses, "operators", OVERFLOW_TEST, partial(check_overflows, machine)
    for program in machine.others:
        yield (
            machine.models or machine.chooses,
            "operators",
            program,
            partial(check_whole, machine, program),
        )
    for isa in checked_on(machine):
        yield isa, "primitives", primitives_test(isa), partial(check_primitives, machine, isa)
        base = ISAS[isa].get("base", isa)
        if base != isa and not has_kernels(isa):
            continue
        yield isa, "kernels", KILN, partial(check_kernels, machine, isa)
        # The tests pin the kernels of a feature that has no defaults, under its own name.
        ceiling = base if "only" in ISAS[isa] else isa
        if ceiling != isa and base in machine.operators.split():
            continue  # the operators use the feature under its base's ceiling already
        if base == isa and isa not in machine.operators.split():
            continue
        for program in filter(partial(re.search, machine.programs), OPERATOR_TESTS):
            yield isa, "operators", program, partial(check_operators, machine, ceiling, program)


def build(machine):
    def make(programs):
        targets = sorted({machine.program(program) for program in programs})
        ninja = ["ninja", "--quiet", "-k", "0", "-C", machine.build, *targets]
        lock = ROOT / "build/locks" / machine.build.name  # as `alone` takes it in the scripts
        if subprocess.run(["flock", lock, *ninja]).returncode:
            sys.exit(f"test-isas: the build for {machine.name} failed")

    start = time.monotonic()
    make([KILN])  # which finds the features that the plan depends on
    try:
        make(program for _, _, program, _ in plan(machine))
    except Failure as failure:
        sys.exit(f"test-isas: on {machine.name}, {failure}")
    return time.monotonic() - start


def attempt(machine, isa, column, check):
    """Returns how many passed, or None for a failure, and the seconds taken."""
    start = time.monotonic()
    try:
        passed = check()
    except Failure as failure:
        print(f"FAILED: {isa} {column} on {machine.name}: {failure}", flush=True)
        passed = None
    return passed, time.monotonic() - start


def report(machine, build_seconds, results):
    for isa in dict.fromkeys([*checked_on(machine), machine.chooses]):
        own = [(column, *result) for name, column, result in results if name == isa]
        kernels, operators = (
            sum(passed or 0 for column, passed, _ in own if column == wanted)
            for wanted in ("kernels", "operators")
        )
        verdict = "FAILED" if any(passed is None for _, passed, _ in own) else "ok"
        print(
            f"{isa:10} {machine.how:9} {machine.target:8} {machine.name:19} {kernels:8} "
            f"{operators:14} {build_seconds:6.0f} s {sum(row[2] for row in own):4.0f} s  {verdict}"
        )
        build_seconds = 0


def main(targets):
    if not OPERATOR_TESTS:
        sys.exit("test-isas: found no operator tests")
    machines = [machine for machine in MACHINES if not targets or machine.target in targets]
    build_seconds = {machine: build(machine) for machine in machines}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        started = {
            machine: [
                (isa, column, pool.submit(attempt, machine, isa, column, check))
                for isa, column, _, check in plan(machine)
            ]
            for machine in machines
        }

    print(f"{'ISA':10} {'HOW':9} {'TARGET':8} {'CPU':19} VARIANTS OPERATOR TESTS    BUILD    RUN")
    failed = False
    for machine, jobs in started.items():
        results = [(isa, column, job.result()) for isa, column, job in jobs]
        report(machine, build_seconds[machine], results)
        failed |= any(passed is None for _, _, (passed, _) in results)

    checked = {isa for machine in machines for isa in checked_on(machine)}
    if unchecked := [isa for isa in ISAS if isa not in checked]:
        print(f"NOT CHECKED: {' '.join(unchecked)}")
        # No emulator has every feature, so one that the host lacks is reported and no more.
        failed |= not targets and any("base" not in ISAS[isa] for isa in unchecked)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
