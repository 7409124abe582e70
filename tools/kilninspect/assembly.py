"""Gets a kernel's assembly: from a compiler, or from a program that is built already."""

import re
import subprocess
from pathlib import Path

from kilninspect.kernels import ROOT, InspectError, Kernel
from kilninspect.targets import ARMV7, Architecture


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
    flags += ["-mthumb"] * (architecture is ARMV7)  # as Debian's gcc does unasked
    return output_of([*architecture.compiler(compiler), *flags, "-S", "-o-", "-xc", "-"], text)


def disassemble(program: Path, architecture: Architecture, kernels: list[Kernel]) -> dict[str, str]:
    """The assembly of each kernel that the program has, written as a compiler would."""
    files = _functions_by_file(program)
    owned = {kernel.name: _functions_of(kernel, files) for kernel in kernels}
    symbols = {symbol for functions in owned.values() for symbol in functions}
    if not symbols:
        return {}
    command = ["llvm-objdump-19", "--no-show-raw-insn", "--no-print-imm-hex", str(program)]
    command += [f"--mattr={feature}" for feature in architecture.features]
    # Asked for one function, it would stop at the first constants that armv7 keeps among the code.
    command += ["-d" if architecture is ARMV7 else f"--disassemble-symbols={','.join(symbols)}"]
    bodies = dict(re.findall(r"^(\w+) <.*>:\n((?:.+\n)*)", output_of(command), re.M))
    return {
        name: "".join(f"{s}:\n{_with_labels(bodies[at])}\n.size\n" for s, at in functions.items())
        for name, functions in owned.items()
    }


def _functions_by_file(program: Path) -> list[dict[str, str]]:
    """The addresses of each source file's static functions, whose names other files share."""
    symbols = output_of(["llvm-nm-19", "--debug-syms", "--no-sort", str(program)])
    files = re.split(r"^0+ a .*\n", symbols, flags=re.M)
    return [{s: at for at, s in re.findall(r"^(\w+) t (\w[\w.]*)$", f, re.M)} for f in files]


def _functions_of(kernel: Kernel, files: list[dict[str, str]]) -> dict[str, str]:
    """Those that its part of the source names. A compiler may add a suffix, such as .isra.0."""
    part = kernel.source.read_text().partition(f"// ---- {kernel.name}\n")[2]
    names = set(re.findall(r"\w+", part.partition(f"{kernel.name}_row")[0]))
    functions = next((file for file in files if kernel.name in file), {})
    return {symbol: at for symbol, at in functions.items() if symbol.split(".")[0] in names}


def _with_labels(listing: str) -> str:
    listing = re.sub(r"0x(\w+) <.*?>", r".L\1", listing)
    listing = re.sub(r" <.*>", "", listing)
    targets = set(re.findall(r"\.L(\w+)", listing))
    return "\n".join(
        f".L{address}:\n" * (address in targets) + instruction
        for address, instruction in re.findall(r"^ *(\w+): +\t(.*)", listing, re.M)
    )
