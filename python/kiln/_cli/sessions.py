"""Opens and runs a model with or without Kiln, and turns failures into plain messages."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from .. import onnxruntime as provider

Feed = dict[str, NDArray[Any]]


class CommandError(Exception):
    """Shown as one message without a traceback."""


@contextmanager
def _explained(failure: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors have no narrower base
        cause = re.sub(r".*\[ONNXRuntimeError\] : \d+ : \w+ : (Kiln: )?", "", str(error)).strip()
        raise CommandError(f"{failure}: {cause}") from None


@dataclass(frozen=True)
class Setup:
    """How to open a session. Unlike the session, it can be sent to another process."""

    model: Path
    threads: int = 1
    with_kiln: bool = False
    options: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return "Kiln" if self.with_kiln else "ONNX Runtime"


class Session:
    def __init__(self, setup: Setup, trace_prefix: Path | None = None) -> None:
        if not setup.model.is_file():
            problem = "it is not a file" if setup.model.exists() else "there is no such file"
            raise CommandError(f"cannot read {setup.model}: {problem}")
        runtime = provider._runtime()
        settings = runtime.SessionOptions()
        settings.intra_op_num_threads = setup.threads
        settings.log_severity_level = 4  # errors are raised too, and would be shown twice
        # Else one session's idle threads spin on the cores that the other is being timed on.
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        if trace_prefix:
            settings.enable_profiling, settings.profile_file_prefix = True, str(trace_prefix)
        self.setup = setup
        with _explained(f"{setup.name} cannot load {setup.model}"):
            if setup.with_kiln:
                self.inner = provider.session(
                    setup.model, setup.threads, sess_options=settings, **setup.options
                )
            else:
                self.inner = runtime.InferenceSession(
                    setup.model, settings, ["CPUExecutionProvider"], enable_fallback=False
                )

    def run(self, feed: Feed) -> list[Any]:
        with _explained(f"{self.setup.name} cannot run {self.setup.model} on these inputs"):
            return list(self.inner.run(None, feed))
