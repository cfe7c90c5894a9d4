"""Puts the page together. Data travels only as compressed JSON, so no value from the lake is ever parsed as HTML."""

import base64
import gzip
import hashlib
import json
import re
from graphlib import TopologicalSorter
from importlib.resources import files
from string import Template
from typing import Any

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


def render_page(data: dict[str, Any]) -> str:
    here = files(__package__)
    library = files("plotly").joinpath("package_data", "plotly.min.js").read_text(encoding="utf-8")
    script = _bundled()
    return Template(here.joinpath("page.html").read_text(encoding="utf-8")).substitute(
        style=here.joinpath("page.css").read_text(encoding="utf-8"),
        data=_packed(json.dumps(data, separators=(",", ":"), default=str, allow_nan=False)),
        library=_packed(library),
        script=script,
        allowed_scripts=" ".join(map(_script_source, (library, script))),
    )


def _bundled() -> str:
    """The modules as one script, each after those that it imports. So no two may define the same name."""
    found = files(__package__).joinpath("scripts").iterdir()
    modules = dict(sorted((it.name, it.read_text(encoding="utf-8")) for it in found if it.name.endswith(".js")))
    order = TopologicalSorter({name: _IMPORT.findall(text) for name, text in modules.items()}).static_order()
    return "\n".join(_EXPORT.sub("", _IMPORT.sub("", modules[name])) for name in order)


def _packed(text: str) -> str:
    """On a large page, the usual level takes four times as long as this one, to save a twelfth."""
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()


def _script_source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
