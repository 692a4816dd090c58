"""Puts the report's template, style, script and data into one file."""

from __future__ import annotations

import base64
import hashlib
import html
import json
from importlib.resources import files
from string import Template
from typing import Any


def asset(name: str) -> str:
    return files("profgen.views").joinpath("assets", name).read_text(encoding="utf-8")


def report_page(title: str, data: dict[str, Any]) -> bytes:
    """The page's policy allows its own script and nothing else, and no request at all."""
    script = "\n".join(map(asset, ("common.js", "chart.js", "details.js", "report.js")))
    page = Template(asset("report.html")).substitute(
        title=html.escape(title),
        style=asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Without `<`, no name can end the element that holds the data.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )
    return page.encode()
