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

import record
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
    def __init__(self, message, output=""):
        super().__init__(message)
        self.output = output  # of the program that failed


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
        ending = f"{' '.join(command)} ended with {result.returncode}"
        raise Failure("\n".join([ending, *shown]), result.stdout)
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
    """Returns the output of `kiln check`."""
    listed = json.loads(run(machine, KILN, "list", "--json", "--isa", isa))["kernels"]
    wanted = ISAS[isa].get("only", [] if "base" in ISAS[isa] else FAMILIES)
    if missing := set(wanted) & FAMILIES - {kernel["family"] for kernel in listed}:
        raise Failure(f"no kernels of {', '.join(sorted(missing))}")
    output = run(machine, KILN, "check", "--json", "--isa", isa)
    if (passed := json.loads(output)["passed"]) != len(listed):
        raise Failure(f"only {passed} of {len(listed)} kernels were checked", output)
    return output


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
        if machine.variants:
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
            raise Failure("the build failed")

    make([KILN])  # which finds the features that the plan depends on
    make(program for _, _, program, _ in plan(machine))


def attempt(machine, isa, column, check):
    """Returns what the check does, or its Failure, and the seconds taken."""
    start = time.monotonic()
    try:
        outcome = check()
    except Failure as failure:
        print(f"FAILED: {isa} {column} on {machine.name}: {failure}", flush=True)
        outcome = failure
    return outcome, time.monotonic() - start


def note(entry, column, outcome):
    failed = isinstance(outcome, Failure)
    if column == "kernels":
        output = outcome.output if failed else outcome  # which a crash may have cut short
        for name, result in re.findall(r'"name": "(\w+)".*"result": "(passed|failed)"', output):
            getattr(entry, result).append(name)
    if failed and not (column == "kernels" and entry.failed):
        summary = str(outcome).splitlines()[0].replace(f"{ROOT}/", "")
        entry.faults.append(f"{column}: {summary}")
    elif column == "operators":
        entry.operator_tests += outcome


def report(machine, build_seconds, results):
    """Prints a line for each ISA, and yields its entry."""
    for isa in dict.fromkeys(name for name, *_ in results):
        entry, seconds = record.entry_for(machine, isa), 0
        for name, column, outcome, taken in results:
            if name == isa:
                note(entry, column, outcome)
                seconds += taken
        verdict = "FAILED" if entry.failed or entry.faults else "ok"
        print(
            f"{isa:10} {machine.how:9} {machine.target:8} {machine.name:19} {len(entry.passed):8} "
            f"{entry.operator_tests:14} {build_seconds:6.0f} s {seconds:4.0f} s  {verdict}"
        )
        build_seconds = 0
        yield entry


def main(targets):
    if not OPERATOR_TESTS:
        sys.exit("test-isas: found no operator tests")
    machines = [machine for machine in MACHINES if not targets or machine.target in targets]
    builds = {m: attempt(m, m.target, "build", partial(build, m)) for m in machines}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        started = {
            machine: [
                (isa, column, pool.submit(attempt, machine, isa, column, check))
                for isa, column, _, check in plan(machine)
            ]
            for machine, (failure, _) in builds.items()
            if not failure
        }

    print(f"{'ISA':10} {'HOW':9} {'TARGET':8} {'CPU':19} VARIANTS OPERATOR TESTS    BUILD    RUN")
    entries = []
    for machine, (failure, seconds) in builds.items():
        if failure:
            isas = (machine.models or machine.checks or machine.chooses).split()
            results = [(isa, "build", failure, 0) for isa in isas]
        else:
            results = [(isa, column, *job.result()) for isa, column, job in started[machine]]
        entries += report(machine, seconds, results)
    record.write(entries)
    failed = any(entry.failed or entry.faults for entry in entries)

    checked = {isa for machine in started for isa in checked_on(machine)}
    if unchecked := [isa for isa in ISAS if isa not in checked]:
        print(f"NOT CHECKED: {' '.join(unchecked)}")
        # No emulator has every feature, so one that the host lacks is reported and no more.
        failed |= not targets and any("base" not in ISAS[isa] for isa in unchecked)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
