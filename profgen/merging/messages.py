"""Warnings that merges of both kinds give."""

import logging

log = logging.getLogger("profgen")


def likewise(functions: int) -> str:
    return f" ({functions} functions in all)" if functions > 1 else ""


def warn_of_overflow(function: str, name: str, functions: int) -> None:
    log.warning(
        "%s: counter overflow in %s%s: the sum stops at the largest count; "
        "lower the weights, or look for a damaged input",
        *(name, function, likewise(functions)),
    )
