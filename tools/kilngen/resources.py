"""Where Kiln's own templates are."""

from pathlib import Path

BUILTIN_TEMPLATES = Path(__file__).resolve().parents[2] / "templates"
