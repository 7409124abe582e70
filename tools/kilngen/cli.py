"""The kilngen command line."""

import argparse
import signal
import sys

from kilngen import __version__, cflags, generate, new, sweep
from kilngen.fields import GeneratorError

COMMANDS = {
    "generate": (generate, "expand manifests and templates into C"),
    "new": (new, "start a family that already generates, checks and benchmarks"),
    "cflags": (cflags, "print the compiler flags that find Kiln's headers"),
    "sweep": (sweep, "time a grid of tile parameters and print the manifest lines worth keeping"),
}


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="kilngen", description="Kiln's microkernel generator.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (command, summary) in COMMANDS.items():
        command.add_arguments(commands.add_parser(name, help=summary, description=summary))
    options = parser.parse_args(arguments)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that staged files are removed
    try:
        return int(COMMANDS[options.command][0].run(options))
    except GeneratorError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename or 'cannot write'}: {error.strerror}"
    except KeyboardInterrupt:
        message = "interrupted"
    print(f"kilngen: error: {message}", file=sys.stderr)
    return 1
