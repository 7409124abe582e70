"""`python -m kiln tune`: finds a model's layers, and hands them to the kiln program's tuner."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from .._files import bundled
from .inputs import make_feed
from .measure import in_fresh_process
from .sessions import CommandError, Feed, Session, Setup

BAR_COLUMNS = 30
LAYER = re.compile(rb"(?m)^kiln: ([a-z]\d+_)?conv2d ")
PROGRESS = re.compile(r"(table|layer) (\d+)/(\d+)")


def _log_one_run(setup: Setup, feed: Feed, log: Path) -> None:
    """Call this in a fresh process: the library reads its variables once."""
    os.environ["KILN_LOG"] = "1"
    for variable in "KILN_PROFILE", "KILN_PIN":  # as in the tuner; the profile may not exist yet
        os.environ.pop(variable, None)
    with log.open("wb") as file:
        os.dup2(file.fileno(), sys.stderr.fileno())
    Session(setup).run(feed)


class Bar:
    """Redrawn in place on a terminal; elsewhere a line for each tenth."""

    def __init__(self) -> None:
        self.on_terminal = sys.stderr.isatty()
        self.stage, self.total, self.line = "", 0, ""

    def advance(self, stage: str, done: int, total: int) -> None:
        if stage != self.stage:
            self.finish_stage()
        self.stage, self.total = stage, total
        filled = "#" * (BAR_COLUMNS * done // total)
        self.line = f"{stage:6} [{filled:-<{BAR_COLUMNS}}] {done}/{total}"
        if self.on_terminal or 10 * done // total != 10 * (done - 1) // total:
            self._write(self.line, end="" if self.on_terminal else "\n")

    def finish_stage(self) -> None:
        if self.stage:
            self.advance(self.stage, self.total, self.total)
            print(end="\n" * self.on_terminal, file=sys.stderr)
        self.stage = self.line = ""

    def say(self, message: str) -> None:
        self._write(message, end="\n" + self.line * self.on_terminal)

    def _write(self, text: str, end: str) -> None:
        print("\r\033[K" * self.on_terminal + text, end=end, file=sys.stderr, flush=True)


def _run_tuner(arguments: list[str], changes: Path) -> None:
    bar = Bar()
    command = [bundled("bin/kiln"), "tune", *arguments]
    environment = {name: value for name, value in os.environ.items() if name != "KILN_LOG"}
    with (
        changes.open("wb") as output,
        subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, env=environment) as tuner,
    ):
        try:
            for raw in tuner.stderr or ():
                line = raw.decode(errors="replace").rstrip()
                if found := PROGRESS.fullmatch(line):
                    bar.advance(found[1], int(found[2]) - 1, int(found[3]))
                else:
                    bar.say(line)
        except KeyboardInterrupt:
            tuner.terminate()  # which leaves the old profile whole
            raise
    if tuner.returncode != 0:
        raise CommandError("tuning failed, and no profile was written")
    bar.finish_stage()
    print(changes.read_text(errors="replace"), end="")


def run(options: argparse.Namespace) -> None:
    feed, _ = make_feed(Session(Setup(options.model)), options.inputs, options.shape)
    profile = options.output or Path(options.model.name).with_suffix(".profile")
    arguments = [f"--output={profile}", "--progress"] + ["--no-table"] * options.no_table
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "layers.log")
        setup = Setup(options.model, with_kiln=True, options=dict(options.option))
        in_fresh_process(_log_one_run, setup, feed, log)
        if LAYER.search(log.read_bytes()):
            arguments.append(f"--layers={log}")
        elif options.no_table:
            raise CommandError(f"Kiln runs no convolution of {options.model}: nothing to tune")
        else:
            print("Kiln runs no convolution of this model: tuning kernels only.", file=sys.stderr)
        _run_tuner(arguments, Path(folder, "changes"))
