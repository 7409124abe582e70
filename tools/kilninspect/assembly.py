"""Gets a kernel's assembly: from a compiler, or from a program that is built already."""

import re
import subprocess
from collections import defaultdict
from pathlib import Path

from kilninspect.kernels import ROOT, InspectError, Kernel
from kilninspect.targets import Architecture


def output_of(command: list[str], text: str = "") -> str:
    result = subprocess.run(command, input=text, capture_output=True, text=True)
    if result.returncode != 0:
        raise InspectError(f"{' '.join(command)[:400]} failed:\n{result.stderr}")
    return result.stdout


def compile_alone(kernel: Kernel, architecture: Architecture, compiler: str) -> str:
    """With the flags of a release build. Without the list of rows, the other kernels are unused."""
    text = kernel.source.read_text().partition("\nconst kiln_kernel* const ")[0]
    text += f"\nconst void* const kept = &{kernel.name}_row;\n"
    folders = ROOT / "include", ROOT / "src/gen/include", kernel.source.parents[1] / "include"
    flags = ["-std=c11", "-O2", "-fPIC", "-ffp-contract=off", *kernel.isa.flags]
    flags += [f"-I{folder}" for folder in (*folders, kernel.source.parent)]
    flags += ["-mthumb"] * (architecture.state == ".thumb")  # as Debian's gcc does unasked
    return output_of([*architecture.compiler(compiler), *flags, "-S", "-o-", "-xc", "-"], text)


def disassemble(
    program: Path, architecture: Architecture, wanted: set[str], known: set[str]
) -> dict[str, str]:
    """The assembly of each wanted kernel that the program has, written as a compiler would."""
    symbols = re.findall(r" [tT] (\w+__[\w.]+)", output_of(["llvm-nm-19", str(program)]))
    owners = {symbol: owner for symbol in symbols if (owner := _owner(symbol, known)) in wanted}
    command = ["llvm-objdump-19", "--no-show-raw-insn", "--no-print-imm-hex", str(program)]
    command += [f"--mattr={feature}" for feature in architecture.features]
    listing = output_of([*command, f"--disassemble-symbols={','.join(owners)}"])
    assembly: dict[str, str] = defaultdict(str)
    for symbol, body in re.findall(r"^\w+ <(.*)>:\n((?:.+\n)*)", listing, re.M):
        assembly[owners[symbol]] += f"{symbol}:\n{_with_labels(body)}\n.size\n"
    return assembly


def _owner(symbol: str, kernels: set[str]) -> str:
    """A kernel's functions start with its name, but so may another kernel's name."""
    while symbol and symbol not in kernels:
        symbol = re.sub(r"[._]?[^._]*$", "", symbol, count=1)
    return symbol


def _with_labels(listing: str) -> str:
    listing = re.sub(r"0x(\w+) <.*?>", r".L\1", listing)
    listing = re.sub(r" <.*>", "", listing)
    targets = set(re.findall(r"\.L(\w+)", listing))
    return "\n".join(
        f".L{address}:\n" * (address in targets) + instruction
        for address, instruction in re.findall(r"^ *(\w+): +\t(.*)", listing, re.M)
    )
