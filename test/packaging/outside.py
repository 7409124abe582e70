"""What the packaging tests do as a user would."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# One family, on scalar and one more ISA, keeps each build to seconds.
TINY = {"KILN_FAMILIES": "f32_scale", "KILN_ISAS": "sse2"}
UNOPTIMISED = {"CMAKE_BUILD_TYPE": "None"}


def run(*command, cwd=None, status=0, **environment):
    """The command's output; if it is to fail, its errors too."""
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    result = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr if status else result.stdout


def configure(source, folder, status=0, **variables):
    definitions = [f"-D{name}={value}" for name, value in variables.items()]
    return run("cmake", "-S", source, "-B", folder, "-G", "Ninja", *definitions, status=status)


def build(source, folder, **variables):
    configure(source, folder, **variables)
    run("cmake", "--build", folder)
    return folder


def kernels_of(cli, *filters):
    return json.loads(run(cli, "list", "--json", *filters))["kernels"]
