"""Keys, strings and short lists, as LLVM writes them in YAML."""

import json
import re

from profgen.base.names import decode_name

WRAP_COLUMN = 80
PLAIN_STRING = re.compile(r"[\w^.](?:[\w^., \t-]*[\w^.,-])?", re.ASCII)
OTHER_SCALAR = re.compile(
    r"null|Null|NULL|true|True|TRUE|false|False|FALSE|\.(?:nan|NaN|NAN|inf|Inf|INF)"
    r"|0o[0-7]+|0x[0-9a-fA-F]+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
)


def key_text(name: str) -> str:
    return f"{name + ':':16} "


def flow_text(lead: str, brackets: str, *items: str) -> str:
    """A list or mapping on one line. It breaks before an item that would start too far right."""
    lines = [f"{lead}{brackets[0]} "]
    for number, item in enumerate(items):
        lines[-1] += ", " * (number > 0)
        if len(lines[-1]) > WRAP_COLUMN:
            lines.append(" " * (len(lead) + 2))
        lines[-1] += item
    return "\n".join(lines) + f" {brackets[1]}"


def string_text(name: bytes) -> str:
    text = decode_name(name)
    if PLAIN_STRING.fullmatch(text) and not OTHER_SCALAR.fullmatch(text):
        return text
    if text.isascii() and text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return json.dumps(text, ensure_ascii=False)
