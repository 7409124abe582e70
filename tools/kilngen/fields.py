"""Typed reading of TOML tables, with errors that name the file and the place."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")

MAX_FILE_BYTES = 1 << 20
_NAME = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")
_TYPE_NAMES = {
    str: "a string",
    int: "an integer",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


class GeneratorError(Exception):
    """A fault in the user's files, shown as one message without a traceback."""


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise GeneratorError(f"{path}: larger than the limit of {MAX_FILE_BYTES} bytes")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise GeneratorError(f"{path}: not UTF-8 text (byte {error.start})") from None


@dataclass(frozen=True)
class Table:
    """One TOML table, and where it stands."""

    values: dict[str, Any]
    path: Path
    place: str = ""

    @staticmethod
    def load(path: Path) -> Table:
        try:
            return Table(tomllib.loads(read_text(path)), path)
        except ValueError as error:
            raise GeneratorError(f"{path}: {error}") from None
        except RecursionError:
            raise GeneratorError(f"{path}: lists or tables are nested too deeply") from None

    @property
    def where(self) -> str:
        return f"{self.path}: {self.place or 'top level'}"

    def fail(self, problem: str) -> NoReturn:
        raise GeneratorError(f"{self.where}: {problem}")

    def check_known(self, what: str, names: Iterable[str], valid: Iterable[str]) -> None:
        choices = list(valid)
        for name in names:
            if name not in choices:
                self.fail(f"unknown {what} {name!r}; valid: {', '.join(choices)}")

    def allow(self, *keys: str) -> None:
        self.check_known("key", self.values, keys)

    def check_name(self, name: str) -> str:
        """Names become C identifiers, file names and JSON strings, so they stay plain."""
        if not _NAME.fullmatch(name):
            self.fail(f"{name!r} is not a name: use lower-case words joined by single underscores")
        return name

    def get(self, key: str, kind: type[T], default: T | None = None) -> T:
        value = self.values.get(key, default)
        if value is None:
            self.fail(f"missing key {key!r}")
        if type(value) is not kind:
            self.fail(f"{key} must be {_TYPE_NAMES[kind]}, not {value!r}")
        return value

    def get_list(self, key: str, kind: type[T]) -> list[T]:
        items = self.get(key, list, [])
        for item in items:
            if type(item) is not kind:
                self.fail(f"each item of {key} must be {_TYPE_NAMES[kind]}, not {item!r}")
        return items

    def child(self, key: str) -> Table:
        return Table(self.get(key, dict, {}), self.path, self._inner(key))

    def children(self) -> dict[str, Table]:
        return {self.check_name(key): self.child(key) for key in self.values}

    def entries(self, key: str) -> list[Table]:
        return [
            Table(values, self.path, f"{self._inner(key)}, entry {number}")
            for number, values in enumerate(self.get_list(key, dict), 1)
        ]

    def _inner(self, key: str) -> str:
        return f"{self.place}.{key}" if self.place else key
