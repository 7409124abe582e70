"""Kiln as an execution provider of stock ONNX Runtime."""

import ctypes
import operator
import os
import re
import sys
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ._files import bundled

if TYPE_CHECKING:
    from onnxruntime import InferenceSession, SessionOptions

__all__ = ["PROVIDER", "library_path", "session"]

PROVIDER = "KilnExecutionProvider"
_CPU_PROVIDER = "CPUExecutionProvider"
_MOST_THREADS = 1024
_ALLOW_SPINNING = "session.intra_op.allow_spinning"
_STOP_SPINNING = "session.force_spinning_stop"
_registering = threading.Lock()


def library_path() -> str:
    """The plug-in, for `onnxruntime.register_execution_provider_library`."""
    if "onnxruntime" in sys.modules:
        _runtime()
    return bundled("lib/libkiln_onnxruntime.so")


def session(
    model: "str | bytes | os.PathLike[str]",
    threads: "int | SessionOptions | None" = None,
    *,
    sess_options: "SessionOptions | None" = None,
    providers: Sequence[object] | None = None,
    **options: object,
) -> "InferenceSession":
    """An ordinary `InferenceSession` with Kiln first, and ONNX Runtime for the nodes it leaves.

    `model` is a path or a serialised model. `threads` sizes ONNX Runtime's pool, which Kiln shares.
    The default is that of `sess_options`, or else the CPUs that affinity and the cgroup's quota
    allow. `sess_options` gains the provider, so it serves one session. The other keywords are
    provider options, such as `claim="all"`; True and False stand for "on" and "off".

    As with `InferenceSession`, the options may come second, and `providers` may name the CPU's.
    """
    runtime = _runtime()
    if isinstance(threads, runtime.SessionOptions) and sess_options is None:
        threads, sess_options = None, threads
    if others := [each for each in providers or () if each not in (PROVIDER, _CPU_PROVIDER)]:
        raise ValueError(f"providers may name only {PROVIDER} and {_CPU_PROVIDER}, not {others}")
    settings = runtime.SessionOptions() if sess_options is None else sess_options
    if settings.has_providers():
        raise ValueError("sess_options already has a provider: give each session new options")
    if threads is not None:
        settings.intra_op_num_threads = _thread_count(threads)
    elif settings.intra_op_num_threads <= 0:
        settings.intra_op_num_threads = _available_cpus()
    options["threads"] = min(settings.intra_op_num_threads, _MOST_THREADS)
    if not any(_entry(settings, name) for name in (_ALLOW_SPINNING, _STOP_SPINNING)):
        settings.add_session_config_entry(_STOP_SPINNING, "1")  # threads sleep between runs
    texts = {name: _text(value) for name, value in options.items() if value is not None}
    settings.add_provider_for_devices([_kiln_device(runtime)], texts)
    # ONNX Runtime warns of left nodes if it has to add its own provider.
    if _entry(settings, "session.disable_cpu_ep_fallback") != "1":
        settings.add_provider_for_devices([_device(runtime, _CPU_PROVIDER)], {})
    # With the fallback, an error would drop Kiln and leave a session that is merely slower.
    return runtime.InferenceSession(model, settings, enable_fallback=False)


def _runtime() -> Any:
    """Imported late, so that the rest of the package works without it."""
    advice = 'Kiln needs onnxruntime 1.23 or later: pip install --upgrade "onnxruntime>=1.23"'
    try:
        import onnxruntime
    except ImportError as error:
        raise ImportError(f"onnxruntime cannot be imported ({error}). {advice}") from error
    if [int(part) for part in re.findall(r"\d+", onnxruntime.__version__)[:2]] < [1, 23]:
        raise ImportError(f"onnxruntime {onnxruntime.__version__} is too old. {advice}")
    return onnxruntime


def _device(runtime: Any, provider: str) -> object:
    return next((each for each in runtime.get_ep_devices() if each.ep_name == provider), None)


def _kiln_device(runtime: Any) -> object:
    """Registers the plug-in, unless this module or the program already has."""
    with _registering:
        if _device(runtime, PROVIDER) is None:
            runtime.register_execution_provider_library(PROVIDER, library_path())
        if (device := _device(runtime, PROVIDER)) is None:
            raise RuntimeError(f"ONNX Runtime loaded {library_path()}, but found no CPU for it")
        return device


def _entry(settings: "SessionOptions", name: str) -> str | None:
    try:
        return str(settings.get_session_config_entry(name))
    except RuntimeError:  # it is not set
        return None


def _available_cpus() -> int:
    count = ctypes.CDLL(bundled("lib/libkiln.so.0.1")).kiln_available_cpus
    count.restype = ctypes.c_size_t
    return min(int(count()), _MOST_THREADS)


def _thread_count(threads: int) -> int:
    if isinstance(threads, bool) or not hasattr(threads, "__index__"):
        raise TypeError(f"threads must be a whole number or None, not {threads!r}")
    if not 1 <= threads <= _MOST_THREADS:
        raise ValueError(f"threads must be from 1 to {_MOST_THREADS}, not {threads}")
    return operator.index(threads)


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)
