"""An argument parser that takes LLVM's spellings, and the flags that commands share."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import Field, fields
from functools import partial
from typing import Any, NoReturn

from profgen.base.errors import ProfgenError
from profgen.base.files import STANDARD_STREAM, read_input, write_output
from profgen.base.used_files import protect
from profgen.options import DEBUG_INFO_OPTIONS, Options, flag_of, value_type

TRUTH = {"1": True, "true": True, "": True, "0": False, "false": False}


def with_response_files(arguments: Sequence[str]) -> list[str]:
    """`@FILE` stands for the words in that file, which may name more files, as in LLVM's tools."""
    words: list[str] = []
    # Each word, with the files that it came through.
    waiting: list[tuple[str, tuple[str, ...]]] = [(word, ()) for word in reversed(arguments)]
    while waiting and waiting[-1][0] != "--":
        word, files = waiting.pop()
        if not (word[:1] == "@" and os.path.isfile(path := word[1:])):
            words.append(word)
        elif (real := os.path.realpath(path)) in files:
            raise ProfgenError(f"{path}: this file of arguments includes itself; remove {word}")
        else:
            waiting += [(inner, (*files, real)) for inner in reversed(_words_in(path))]
    return words + [word for word, _ in reversed(waiting)]


def _words_in(path: str) -> list[str]:
    import shlex

    protect(path)
    try:
        return shlex.split(read_input(path).decode("utf-8-sig", "surrogateescape"))
    except ValueError as error:
        raise ProfgenError(f"{path}: {error}; quote it as for a shell") from error


class FlagParser(argparse.ArgumentParser):
    """Long flags take one dash or two, switches take `=0` or `=1`, and nothing is abbreviated."""

    def __init__(self, prog: str, **settings: Any) -> None:
        # Without a width, argparse imports shutil to ask the terminal. Only the help needs that.
        formatter = partial(argparse.RawDescriptionHelpFormatter, width=80)
        super().__init__(prog, allow_abbrev=False, formatter_class=formatter, **settings)

    def parse(self, arguments: Sequence[str]) -> argparse.Namespace:
        """Flags and positional arguments may be mixed; `--` ends the flags."""
        words: list[str] = []
        switched: dict[str, bool] = {}
        remaining = iter(with_response_files(arguments))
        for word in remaining:
            if word == "--":
                words += [word, *remaining]
            elif word == "-" or not word.startswith("-"):
                words.append(word)
            else:
                flag, equals, value = word.partition("=")
                action = self._action(flag)
                if action.nargs == 0 and action.const is True:
                    if value.lower() not in TRUTH:
                        self.error(f"{flag} takes =0 or =1, not {value!r}")
                    switched[action.dest] = TRUTH[value.lower()]
                elif action.nargs == 0:
                    words.append(action.option_strings[-1] + equals + value)
                else:
                    given = value if equals else next(remaining, None)
                    if given is None:
                        self.error(f"{flag} needs a value")
                    words.append(f"{action.option_strings[-1]}={given}")
        parsed = self.parse_args(words) if "--" in words else self.parse_intermixed_args(words)
        vars(parsed).update(switched)
        return parsed

    def given(self, flags: argparse.Namespace, names: Iterable[str]) -> dict[str, bool]:
        """Those of these flags, by name or by spelling, that do not have their default."""
        actions = (self._action(flag_of(name.lstrip("-"))) for name in names)
        changed = (each for each in actions if getattr(flags, each.dest) != each.default)
        return {each.option_strings[0]: True for each in changed}

    def _action(self, flag: str) -> argparse.Action:
        name = flag.removeprefix("-").removeprefix("-")
        known = self._option_string_actions
        action = known.get(f"--{name}") or known.get(f"-{name}")
        if action is None:
            import difflib

            close = difflib.get_close_matches(f"--{name}", known, n=1, cutoff=0.8)
            self.error(f"{flag} is not supported" + "".join(f" (there is {c})" for c in close))
        return action

    def print_help(self, file: object = None) -> None:
        self.formatter_class = argparse.RawDescriptionHelpFormatter
        write_output(STANDARD_STREAM, self.format_help().encode())  # argparse hides a failure

    def error(self, message: str) -> NoReturn:
        raise ProfgenError(f"{message}; see `{self.prog} --help`")


class LlvmParser(FlagParser):
    """Also takes the flags that every one of LLVM's tools has."""

    def __init__(self, prog: str, version: str, **settings: Any) -> None:
        super().__init__(prog, **settings)
        self.add_argument("--version", action="version", version=version)
        other_helps = "--help-hidden", "--help-list", "--help-list-hidden"
        self.add_argument(*other_helps, action="help", help=argparse.SUPPRESS)
        for flag in "--print-options", "--print-all-options":  # LLVM's profile tools print none
            self.add_argument(flag, action="store_true", help=argparse.SUPPRESS)


def add_option(group: Any, option: Field[Any]) -> None:
    """Adds the flag for a field of `Options`."""
    kind, default, rules = value_type(option.name), option.default, option.metadata
    add, flag = group.add_argument, flag_of(option.name)
    if kind is bool:
        text = rules["help"] + (" (on)" if default else "")
        add(flag, action="store_true", default=default, help=text)
    else:
        text = rules["help"] + ("" if default is None else f" ({default})")
        word = "FILE" if rules.get("is_path") else "NAME" if kind is str else "N"
        choices = rules.get("choices")
        metavar = None if choices else word
        add(flag, type=kind, default=default, choices=choices, metavar=metavar, help=text)


def add_debug_info_flags(group: Any) -> None:
    for option in fields(Options):
        if option.name in DEBUG_INFO_OPTIONS:
            add_option(group, option)


def debug_info_options(flags: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(flags, name) for name in DEBUG_INFO_OPTIONS}


def add_kind_flags(parser: FlagParser) -> None:
    kinds = parser.add_argument_group("kind of profile (default: the content tells)")
    for kind, text in (("sample", "sample profiles"), ("instr", "instrumentation profiles")):
        kinds.add_argument(f"--{kind}", dest="kind", action="store_const", const=kind, help=text)


def add_label_flag(group: Any, text: str) -> None:
    def label(text: str) -> tuple[str, str]:
        key, equals, value = text.partition("=")
        if not (key and equals):
            raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
        return key, value

    add = group.add_argument
    add("--label", type=label, action="append", default=[], metavar="KEY=VALUE", help=text)


def whole_number(text: str) -> int:
    with suppress(ValueError):
        if int(text) >= 0:
            return min(int(text), sys.maxsize)
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")


def fraction(text: str) -> float:
    """A share from 0 to 1, given so or with a percent sign."""
    return _share(text, 100 if text.endswith("%") else 1, "a share such as 0.9 or 90%")


def percentage(text: str) -> float:
    """A share from 0 to 1, given in percent."""
    return _share(text, 100, "a percentage from 0 to 100")


def _share(text: str, whole: int, wanted: str) -> float:
    with suppress(ValueError):
        if 0 <= (share := float(text.removesuffix("%")) / whole) <= 1:
            return share
    raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")
