"""The real, emulated and modelled CPUs that scripts/test isas runs on: a module to a platform.

Each is checked on the features that dispatch finds there, or on those that it models.
"""

import pkgutil
from importlib import import_module

from .machine import ROOT

__all__ = ["MACHINES", "ROOT"]

MACHINES = [
    machine
    for module in pkgutil.iter_modules(__path__)
    if module.name != "machine"
    for machine in import_module(f".{module.name}", __name__).machines()
]
