"""Reduces a --show-disassembly-only listing to what does not depend on the assembly syntax.

As a script, it filters standard input.
"""

import re
import sys

INSTRUCTION = re.compile(r" *([0-9a-f]+):(.*)")
# Frames such as `name:3.1`, joined by ` @ `. An operand such as `%fs:40` is none.
LOCATION = re.compile(r"(?<=\s)(?![%*])(\S+:\d+(\.\d+)?( @ |$))+$")


def reduced(lines):
    for line in lines:
        if instruction := INSTRUCTION.match(line):
            location = LOCATION.search(instruction[2])
            yield f"{instruction[1]} {location[0] if location else ''}".rstrip()
        elif (line and not line.startswith("Disassembly of ")) or " section " in line:
            yield line.rstrip()


if __name__ == "__main__":
    print(*reduced(sys.stdin.read().splitlines()), sep="\n")
