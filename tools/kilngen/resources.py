"""Where Kiln's own templates and headers are: inside an installed package, or in the checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_TREE = _PACKAGE / "tree" if (_PACKAGE / "tree").is_dir() else _PACKAGE.parents[1]

BUILTIN_TEMPLATES = _TREE / "templates"
INCLUDE_FOLDERS = [_TREE / "include", _TREE / "src/gen/include"]
STARTER = _PACKAGE / "starter"
