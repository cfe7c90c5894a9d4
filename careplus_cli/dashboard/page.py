"""Puts the page together. Data travels only as compressed JSON, so no value from the lake is ever parsed as HTML."""

import base64
import gzip
import hashlib
import json
from importlib.resources import files
from string import Template
from typing import Any

_SCRIPTS = ("figures.js", "formats.js", "widgets.js", "charts.js", "tickets.js", "system.js", "start.js")


def render_page(data: dict[str, Any]) -> str:
    here = files(__package__)
    library = files("plotly").joinpath("package_data", "plotly.min.js").read_text(encoding="utf-8")
    script = "\n".join(here.joinpath(name).read_text(encoding="utf-8") for name in _SCRIPTS)
    return Template(here.joinpath("page.html").read_text(encoding="utf-8")).substitute(
        style=here.joinpath("page.css").read_text(encoding="utf-8"),
        data=_packed(json.dumps(data, separators=(",", ":"), default=str, allow_nan=False)),
        library=_packed(library),
        script=script,
        allowed_scripts=" ".join(map(_script_source, (library, script))),
    )


def _packed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def _script_source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
