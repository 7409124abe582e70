"""Has llvm-mca estimate loops, as if all data were in L1 and every branch were foreseen."""

import json
import re
from dataclasses import dataclass

from kilninspect.assembly import output_of
from kilninspect.kernels import Isa, Kernel, nearest_type, product_type
from kilninspect.loops import Loop
from kilninspect.targets import Architecture

# RISC-V's instructions take their length and type from the last of these.
_VECTOR_TYPE = r"vseti?vli \w+, (\w+), e(\d+), m(f?)(\d)"


@dataclass(frozen=True)
class Estimate:
    loop: Loop
    cycles: float  # of one round
    share: float  # of the peak, from 0 to 1
    peak: str  # the type whose multiply-adds set it, or "memory"


@dataclass(frozen=True)
class Core:
    """A model of a CPU, running the instructions of one ISA."""

    name: str
    isa: Isa
    architecture: Architecture

    def against_arithmetic(self, loops: list[tuple[Loop, str]]) -> list[Estimate]:
        """Each loop's products of the given type, against the most that the ISA can make."""
        peaks = self._peaks()
        estimates = []
        for (loop, wanted), cycles in zip(loops, self._cycles([p[0] for p in loops]), strict=True):
            peak = nearest_type(wanted, set(peaks))
            share = self.products(loop, wanted) / cycles / peaks[peak]
            estimates.append(Estimate(loop, cycles, share, peak))
        return estimates

    def against_memory(self, loops: list[Loop]) -> list[Estimate]:
        """Each loop against the time that its loads and stores would take alone."""
        floors = self._simulate([(loop.state, _moves_alone(loop)) for loop in loops], 1)
        return [
            Estimate(loop, cycles, floor["BlockRThroughput"] / cycles, "memory")
            for loop, cycles, floor in zip(loops, self._cycles(loops, 8), floors, strict=True)
        ]

    def main_loops(self, kernel: Kernel, loops: list[Loop]) -> tuple[list[Loop], list[Loop]]:
        """Those that multiply most, and all that multiply in the same functions."""
        whole = kernel.whole_tiles({loop.function for loop in loops})
        loops = [loop for loop in loops if loop.function in whole]
        counts = [(loop, self.products(loop, product_type(kernel.name))) for loop in loops]
        most = max(count for _, count in counts)
        longest = [loop for loop, count in counts if count == most]
        functions = {loop.function for loop in longest}
        return longest, [p for p, n in counts if p.function in functions and (n or not most)]

    def products(self, loop: Loop, type_name: str) -> int:
        return self._products([loop.state, *loop.instructions], type_name)

    def _products(self, instructions: list[str], type_name: str) -> int:
        known = self.architecture
        patterns = known.integer_products if type_name[0] == "i" else known.float_products
        # After pmaddubsw, pmaddwd multiplies by ones: it only adds.
        if any("pmaddubsw" in line for line in instructions):
            instructions = [line for line in instructions if "pmaddwd" not in line]
        total, vector_bits = 0, 32 * self.isa.lanes
        for line in instructions:
            if setting := re.match(_VECTOR_TYPE, line):
                vector_bits = 32 * self._vector_length(*setting.groups())
            if each := _first_match(patterns, line):
                total += each * (_first_match(known.widths, line) or vector_bits) // 32
        return total

    def _vector_length(self, length: str, element: str, fraction: str, registers: str) -> int:
        bits = 32 * self.isa.lanes
        bits = bits // int(registers) if fraction else bits * int(registers)
        return int(length) if length.isdigit() else bits // int(element)

    def _peaks(self) -> dict[str, float]:
        """Products a cycle, for each type that the ISA has instructions for."""
        peaks = [p for p in self.architecture.peaks if p.flag in " ".join(self.isa.flags)]
        blocks = [peak.instructions.split("; ") for peak in peaks]
        # Repeats keep llvm-mca's rounding out of the rate.
        regions = [(b[0], b[1:] * 12) if "vset" in b[0] else ("", b * 12) for b in blocks]
        rates: dict[str, float] = {}
        for peak, block, summary in zip(peaks, blocks, self._simulate(regions, 1), strict=True):
            rate = 12 * self._products(block, peak.type) / summary["BlockRThroughput"]
            rates[peak.type] = max(rate, rates.get(peak.type, 0))
        return rates

    def _cycles(self, loops: list[Loop], rounds: int = 50) -> list[float]:
        """Of one round. Taking a short run from a longer leaves out the filling of the pipeline."""
        regions = [(loop.state, loop.instructions) for loop in loops]
        runs = zip(*(self._simulate(regions, n) for n in (rounds, 2 * rounds)), strict=True)
        return [(long["TotalCycles"] - short["TotalCycles"]) / rounds for short, long in runs]

    def _simulate(
        self, regions: list[tuple[str, list[str]]], rounds: int
    ) -> list[dict[str, float]]:
        """A region is a loop's state and instructions. One process takes them all."""
        lines = []
        for state, instructions in regions:
            lines += [*_directives(state), "# LLVM-MCA-BEGIN", *instructions, "# LLVM-MCA-END"]
        command = ["llvm-mca-19", f"-mtriple={self.architecture.triple}", f"-mcpu={self.name}"]
        command += [f"-mattr={feature}" for feature in self.architecture.features]
        command += [f"-iterations={rounds}", "-json", "-all-views=false", "-summary-view"]
        text = "".join(f"{line}\n" for line in lines)
        found = json.loads(output_of(command, text))["CodeRegions"] if regions else []
        return [region["SummaryView"] for region in found]


def _moves_alone(loop: Loop) -> list[str]:
    """On RISC-V, directives stand for the instructions that change their length."""
    lines = []
    for line in loop.instructions:
        if re.match(_VECTOR_TYPE, line):
            lines += _directives(line)
        elif line in loop.moves:
            lines.append(line)
    return lines


def _first_match(values: dict[str, int], line: str) -> int:
    return next((value for pattern, value in values.items() if re.search(pattern, line)), 0)


def _directives(state: str) -> list[str]:
    if setting := re.match(_VECTOR_TYPE, state):
        _, element, fraction, registers = setting.groups()
        group = f"M{fraction.upper()}{registers}"
        return [f"# LLVM-MCA-RISCV-LMUL {group}", f"# LLVM-MCA-RISCV-SEW E{element}"]
    return [state]
