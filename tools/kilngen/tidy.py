"""Makes rendered C read as if a person had written it. Templates do their own indenting."""

import re

WIDTH = 100
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_PLUS_ZERO = re.compile(r" \+ 0(?: \* \w+)?(?=[,;)\]]| \+ )")
_TIMES_ONE = re.compile(r"(?<=\+ )1 \* | \* 1(?=[,;)\]])")
_BREAKS = re.compile(r"(?:,| =| \?| :| &&| \|\|| \+) ")


def tidy_c(text: str) -> str:
    # Not splitlines(), which would also end a comment at characters that C takes as text.
    return "\n".join(piece for line in text.split("\n") for piece in _tidy_line(line))


def _tidy_line(line: str) -> list[str]:
    if line.lstrip().startswith(("#", "//")) or line.endswith("\\"):
        return [line]
    if '"' not in line:
        line = _TIMES_ONE.sub("", _PLUS_ZERO.sub("", line))
    continuation = " " * (len(line) - len(line.lstrip()) + 4)
    pieces = []
    while len(line) > WIDTH and (cut := _best_break(line)):
        pieces.append(line[:cut].rstrip())
        line = continuation + line[cut:]
    return [*pieces, line]


def _best_break(line: str) -> int:
    """The last break inside the fewest brackets, past the first third of the line; 0 if none."""
    code = _STRING.sub(lambda string: "_" * len(string[0]), line).split("//")[0].rstrip()
    cuts = [found.end() for found in _BREAKS.finditer(code, WIDTH // 3, WIDTH + 1)]
    return max(
        cuts, key=lambda cut: (code.count(")", 0, cut) - code.count("(", 0, cut), cut), default=0
    )
