"""`python -m kiln`, and the `kiln` command of the wheel."""

import os
import signal
import sys
from typing import NoReturn

from .._files import bundled


def main() -> None:
    if sys.argv[1:2] in (["info"], ["list"], ["check"], ["--version"]):
        _run_native()
    from . import arguments, compare, tune  # only these need numpy
    from .sessions import CommandError

    options = arguments.parse()
    try:
        {"compare": compare.run, "tune": tune.run}[options.command](options)
        sys.stdout.flush()
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)
    except (CommandError, ImportError, OSError) as error:
        sys.exit(f"kiln: {error}")
    except MemoryError as error:
        sys.exit(f"kiln: out of memory. {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def program() -> None:
    """The same `kiln` as CMake installs, which here can also take a model."""
    has_model = any(word.endswith(".onnx") for word in sys.argv[2:])
    if sys.argv[1:2] == ["compare"] or (sys.argv[1:2] == ["tune"] and has_model):
        main()
    else:
        _run_native()


def _run_native() -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and a program inherits that
    try:
        os.execv(bundled("bin/kiln"), ["kiln", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"kiln: {error}")
