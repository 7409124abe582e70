"""Jinja2 as Kiln's templates use it, with faults reported by file and line."""

import re
import runpy
import textwrap
import traceback
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from kilngen.fields import GeneratorError, Table, read_text

_WORD = re.compile(r"\w+")


def c_string(text: str) -> str:
    plain = [chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in text.encode()]
    return f'"{"".join(plain)}"'


def comment(text: str) -> str:
    """Wrapped line comments. A backslash, or its trigraph, at the end would swallow the code."""
    paragraphs = text.strip().replace("\\", "/").replace("??/", "?/").split("\n\n")
    wrapped = ["\n".join(f"// {line}" for line in textwrap.wrap(p, 97)) for p in paragraphs]
    return "\n//\n".join(wrapped)


def _describe(error: Exception) -> str:
    plain = isinstance(error, jinja2.TemplateError | ValueError)
    return str(error) if plain else f"{type(error).__name__}: {error}"


class Renderer:
    """Renders the templates of one folder. Functions in its derive.py are theirs to call."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.environment = jinja2.Environment(
            loader=jinja2.FunctionLoader(self._load),
            undefined=jinja2.StrictUndefined,
            line_statement_prefix="%",
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        self.environment.filters.update(c_string=c_string, comment=comment, words=_WORD.findall)
        self._compile = cache(self.environment.compile_expression)
        self._from_string = cache(self.environment.from_string)
        derive = folder / "derive.py"
        if derive.is_file():
            try:
                names = runpy.run_path(str(derive))
            except Exception as error:
                raise self._located(error, derive) from None
            self.environment.globals.update({n: v for n, v in names.items() if n[0] != "_"})

    def _load(self, name: str) -> tuple[str, str, None]:
        # Jinja swallows the blank lines after a line statement; an empty expression keeps them.
        text = re.sub(r"(?m)^([ \t]*%.*\n)\n", r"\1{{ '' }}\n", read_text(self.folder / name))
        return text, str(self.folder / name), None

    def _located(self, error: Exception, path: Path, subject: str = "") -> GeneratorError:
        place = str(path)
        if isinstance(error, jinja2.TemplateSyntaxError | SyntaxError):
            place = f"{error.filename}:{error.lineno}"
        else:
            for frame in traceback.extract_tb(error.__traceback__):
                if Path(frame.filename).parent == self.folder:
                    place = f"{frame.filename}:{frame.lineno}"
        return GeneratorError(f"{place}: {_describe(error)}{subject}")

    def render(self, name: str, values: Mapping[str, Any]) -> str:
        try:
            text = self.environment.get_template(name).render(values)
        except GeneratorError:
            raise
        except Exception as error:
            subject = f" (while making {values['name']})" if "name" in values else ""
            raise self._located(error, self.folder / name, subject) from None
        return re.sub(r"\n{3,}", "\n\n", re.sub(r"[ \t]+\n", "\n", text)).strip() + "\n"

    def evaluate(self, table: Table, expression: str, values: Mapping[str, Any]) -> Any:
        try:
            result = self._compile(expression, False)(values)
            bool(result)  # raises for an undefined name
        except Exception as error:
            table.fail(f"in {expression!r}: {_describe(error)}")
        return result

    def format(self, table: Table, text: str, values: Mapping[str, Any]) -> str:
        try:
            return self._from_string(text).render(values)
        except Exception as error:
            table.fail(f"in {text!r}: {_describe(error)}")
