"""Finds the innermost loops in a compiler's assembly."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from kilninspect.targets import Architecture, frame_registers


@dataclass(frozen=True)
class Loop:
    function: str
    instructions: list[str]
    multiply_adds: int
    vector_stack: int  # instructions that move a vector or mask to or from the stack
    integer_stack: int
    moves: list[str]  # its other loads and stores
    vector_moves: int
    state: str  # sets what the instructions assume: Thumb's encoding, or RISC-V's vector type


@dataclass
class _Block:
    label: str
    instructions: list[str] = field(default_factory=list)


def inner_loops(assembly: str, architecture: Architecture) -> Iterator[Loop]:
    multiply_add = "|".join([*architecture.float_products, *architecture.integer_products])
    for name, text in re.findall(r"^(\w[\w.]*):(.*?)^\s*\.size", assembly, re.M | re.S):
        blocks = _blocks(text, architecture)
        stack = architecture.stack.replace("FRAME", frame_registers(text))
        bodies = {
            members: [line for index in sorted(members) for line in blocks[index].instructions]
            for members in _loops(_successors(blocks, architecture))
        }
        # A loop that only prefetches or copies must not hide the arithmetic around it.
        working = {m: body for m, body in bodies.items() if _count(multiply_add, body)}
        candidates = working or bodies
        for members, body in candidates.items():
            if any(other < members for other in candidates):
                continue
            on_stack = [line for line in body if re.search(stack, line)]
            vectors = _count(architecture.vector, on_stack)
            moves = [i for i in body if re.search(architecture.memory, i) and i not in on_stack]
            before = (line for block in blocks[: min(members)] for line in block.instructions)
            states = [architecture.state, *(i for i in before if re.match("vseti?vli", i))]
            counts = _count(multiply_add, body), vectors, len(on_stack) - vectors
            yield Loop(name, body, *counts, moves, _count(architecture.vector, moves), states[-1])


def _count(pattern: str, lines: list[str]) -> int:
    return sum(bool(re.search(pattern, line)) for line in lines)


def _blocks(text: str, architecture: Architecture) -> list[_Block]:
    blocks = [_Block("")]
    for raw in text.splitlines():
        line = " ".join(raw.split(architecture.comment)[0].split())
        if line.endswith(":"):
            blocks.append(_Block(line[:-1]))
        elif line and not line.startswith((".", "#")):
            blocks[-1].instructions.append(line)
            if re.search(f"{architecture.branch}|{architecture.jump}", line):
                blocks.append(_Block(""))
    return blocks


def _successors(blocks: list[_Block], architecture: Architecture) -> list[list[int]]:
    labels = {block.label: index for index, block in enumerate(blocks) if block.label}
    successors: list[list[int]] = [[] for _ in blocks]
    for index, block in enumerate(blocks):
        last = block.instructions[-1] if block.instructions else "nop"
        if re.search(architecture.branch, last) and last.split()[-1] in labels:
            successors[index].append(labels[last.split()[-1]])
        if not re.search(architecture.jump, last) and index + 1 < len(blocks):
            successors[index].append(index + 1)
    return successors


def _loops(successors: list[list[int]]) -> Iterator[frozenset[int]]:
    """An edge to a block on the depth-first path closes a loop: all that reaches it from there."""
    predecessors: list[list[int]] = [[] for _ in successors]
    closing: dict[int, list[int]] = {}
    seen, path = {0}, {0: iter(successors[0])}
    while path:
        block = next(reversed(path))
        successor = next(path[block], None)
        if successor is None:
            path.popitem()
            continue
        predecessors[successor].append(block)
        if successor in path:
            closing.setdefault(successor, []).append(block)
        elif successor not in seen:
            seen.add(successor)
            path[successor] = iter(successors[successor])

    for header, waiting in closing.items():
        members = {header}
        while waiting:
            if (block := waiting.pop()) not in members:
                members.add(block)
                waiting += predecessors[block]
        yield frozenset(members)
