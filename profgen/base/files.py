"""Opening inputs, and writing outputs without ever leaving half of one."""

from __future__ import annotations

import errno
import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

from profgen.base.errors import ProfgenError

PathLike = str | os.PathLike[str]

STANDARD_STREAM = "-"


def is_url(path: str) -> bool:
    return "://" in path


@contextmanager
def open_input(path: PathLike) -> Iterator[BinaryIO]:
    """The bytes of a file, pipe, fsspec URL or `-`, with gzip, bzip2, xz or zstd undone.

    A failure to read, also inside the `with` block, becomes a ProfgenError.
    """
    import lzma
    import zlib

    from xopen import xopen

    from profgen.base import zstd

    name = os.fspath(path)
    try:
        with ExitStack() as stack:
            yield stack.enter_context(xopen(_open_raw(name, stack), "rb", threads=0))
    except (EOFError, lzma.LZMAError, zlib.error, zstd.ZstdError) as error:
        raise ProfgenError(f"{name}: damaged compressed data ({error}); copy it again") from error
    except OSError as error:
        raise ProfgenError(f"{name}: cannot read: {_reason(error)}; check the path") from error


def _open_raw(name: str, stack: ExitStack) -> BinaryIO:
    if name == STANDARD_STREAM:
        return stack.enter_context(open(sys.stdin.fileno(), "rb", closefd=False))
    if not is_url(name):
        return stack.enter_context(open(name, "rb"))
    import fsspec

    try:
        return io.BufferedReader(stack.enter_context(fsspec.open(name, "rb")))
    except Exception as error:  # each back end has exceptions of its own
        cause = f"{type(error).__name__} {error}"
        raise ProfgenError(f"{name}: {cause}; check the URL and its fsspec back end") from error


def read_input(path: PathLike) -> bytes:
    with open_input(path) as stream:
        return stream.read()


def check_output(path: PathLike, keep: Iterable[PathLike] = ()) -> None:
    """Fails now, rather than after the work, if `path` cannot be written or is a file to `keep`."""
    name = os.fspath(path)
    if _is_replaceable(name) and os.path.realpath(name) in map(os.path.realpath, keep):
        raise ProfgenError(f"{name}: this run uses it for something else; choose another output")
    with _writing(name):
        if os.path.isdir(name) or name.endswith(os.sep):
            raise OSError(errno.EISDIR, "it is a folder")
        if _is_replaceable(name):
            partial = _partial_name(name)
            open(partial, "xb").close()
            os.unlink(partial)


@contextmanager
def open_output(path: PathLike) -> Iterator[BinaryIO]:
    """A regular file is replaced when the block succeeds; `-`, a pipe or a device is written to."""
    name = os.fspath(path)
    with _writing(name):
        if name in (STANDARD_STREAM, "/dev/stdout"):
            sys.stdout.flush()
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif not _is_replaceable(name):
            with open(name, "ab") as stream:
                yield stream
        else:
            partial, target = _partial_name(name), os.path.realpath(name)
            try:
                with open(partial, "xb") as stream:
                    if os.path.exists(target):
                        os.chmod(partial, stat.S_IMODE(os.stat(target).st_mode))
                    yield stream
                os.replace(partial, target)
            finally:
                if os.path.exists(partial):
                    os.unlink(partial)


def write_output(path: PathLike, data: bytes) -> None:
    with open_output(path) as stream:
        stream.write(data)


def _is_replaceable(name: str) -> bool:
    if name == STANDARD_STREAM or name.startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/")):
        return False  # these may lead to a regular file that the shell holds open
    return os.path.isfile(name) or not os.path.exists(name)


def _partial_name(name: str) -> str:
    folder = os.path.dirname(os.path.realpath(name))
    return os.path.join(folder, f".profgen-{os.urandom(6).hex()}.partial")


@contextmanager
def _writing(name: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader left, as `head` does: not worth a message
    except OSError as error:
        remedy = "create its folder" if error.errno == errno.ENOENT else "choose another output"
        raise ProfgenError(f"{name}: cannot write: {_reason(error)}; {remedy}") from error


def _reason(error: OSError) -> str:
    return error.strerror or f"{type(error).__name__} {error}"
