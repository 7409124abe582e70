"""What the commands share."""

import argparse
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "build/bench"
AVX2_CEILING = {
    "KILN_MAX_ISA": "avx2",
    "KILN_DISABLE": "avxvnni",  # as oneDNN's ceiling does
    "ONEDNN_MAX_CPU_ISA": "AVX2",  # which caps OpenVINO too
    "OPENCV_CPU_DISABLE": "AVX512-SKX",
}


class BenchError(Exception):
    """Shown as one message without a traceback."""


def add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--isa", default="", metavar="NAME", help="only this ISA")
    parser.add_argument("--filter", default=".", metavar="RE", help="only names that match")
    parser.add_argument("--brief", action="store_true", help="default kernels, on one shape each")


def selection(options: argparse.Namespace) -> list[str]:
    """The arguments that make kiln_bench run what the options select."""
    brief = ["--brief"] if options.brief else []
    return [f"--isa={options.isa}", f"--benchmark_filter={options.filter}", *brief]


def call(*command: str | Path) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise BenchError(f"{command[0]} ended with status {done.returncode}")
    return done.stdout


def commit() -> str:
    describe = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--abbrev=12"]
    return subprocess.run(describe, capture_output=True, text=True).stdout.strip() or "unknown"


def list_names(program: Path, options: argparse.Namespace) -> list[str]:
    names = call(program, *selection(options), "--benchmark_list_tests").split()
    return [name for name in names if not name.startswith("peak_")]


def pin_to_one_core() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def write_whole(path: Path, text: str) -> None:
    """A failure leaves the old file as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        staged.write_text(text, encoding="utf-8")
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def run_main(main: Callable[[], int]) -> None:
    """Exits with main's status, or with 2 and a message."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except (BenchError, OSError, KeyboardInterrupt) as error:
        print(f"bench: error: {str(error) or 'interrupted'}", file=sys.stderr)
        sys.exit(2)
