"""Where Kiln's own templates and headers are: inside an installed package, or in the checkout."""

import re
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_TREE = _PACKAGE / "tree" if (_PACKAGE / "tree").is_dir() else _PACKAGE.parents[1]

BUILTIN_TEMPLATES = _TREE / "templates"
INCLUDE_FOLDERS = [_TREE / "include", _TREE / "src/gen/include"]
STARTER = _PACKAGE / "starter"


def element_types() -> list[str]:
    """The constants of kiln_type, as manifests spell them: f32 for KILN_F32."""
    header = (_TREE / "include/kiln/types.h").read_text()
    constants = header.partition("typedef enum")[2].partition("kiln_type;")[0]
    return [name.lower() for name in re.findall(r"\bKILN_(\w+)", constants)]
