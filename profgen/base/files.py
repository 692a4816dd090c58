"""Opening inputs, and writing outputs without ever leaving half of one."""

from __future__ import annotations

import errno
import io
import logging
import os
import signal
import stat
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import BinaryIO

from profgen.base.compression import Errors, codec_by_content, codec_by_name, open_codec
from profgen.base.errors import ProfgenError
from profgen.base.urls import is_url as is_url
from profgen.base.urls import open_url, plain_name
from profgen.base.used_files import STANDARD_STREAM as STANDARD_STREAM
from profgen.base.used_files import check_unused

PathLike = str | os.PathLike[str]

STANDARD_OUTPUT_NAMES = (STANDARD_STREAM, "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")
_STANDARD_INPUT_NAMES = (STANDARD_STREAM, "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0")
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGXCPU)

log = logging.getLogger("profgen")

_partials: set[str] = set()  # the unfinished outputs of this process
_failed_streams: list[object] = []  # what `print_aside` has given up on


@contextmanager
def open_input(path: PathLike) -> Iterator[BinaryIO]:
    """The bytes of a file, pipe, fsspec URL or `-`, with gzip, bzip2, xz or zstd undone.

    A failure to read, also inside the `with` block, becomes a ProfgenError.
    """
    name, codec = os.fspath(path), None
    failures: Errors = (OSError, EOFError)
    try:
        with ExitStack() as stack:
            stream: BinaryIO
            stream = stored = stack.enter_context(_open_stored(plain_name(name)))
            if codec := codec_by_content(stored):
                stream, damage = open_codec(codec, stored, "rb")
                failures += damage
                stack.enter_context(stream)
            yield stream
    except BrokenPipeError:
        raise  # only a write can fail so
    except failures as error:
        number = getattr(error, "errno", None)
        if number == errno.ENOMEM:
            raise MemoryError from error
        if number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            problem = f"no room for a temporary copy ({_reason(error)}); set TMPDIR"
        elif codec and number is None:
            problem = f"damaged compressed data ({error}); copy it again"
        else:
            problem = f"cannot read: {_reason(error)}; check the path"
        raise ProfgenError(f"{name}: {problem}") from error


def _open_stored(name: str) -> io.BufferedReader:
    if name in _STANDARD_INPUT_NAMES and (sys.stdin is None or sys.stdin.closed):
        raise ProfgenError(f"{name}: standard input is closed; name a file, or pipe one in")
    if name == STANDARD_STREAM:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    return open_url(name) if is_url(name) else open(name, "rb")


def read_input(path: PathLike) -> bytes:
    with open_input(path) as stream:
        # Without a size, `read` copies the whole file to put the peeked bytes in front of it.
        size = os.fstat(stream.fileno()).st_size if is_plain_file(stream) else 0
        return stream.read(size) + stream.read()


def is_plain_file(stream: BinaryIO) -> bool:
    """Whether it can be read again, and at any place."""
    return isinstance(getattr(stream, "raw", None), io.FileIO) and stream.seekable()


def check_output(path: PathLike, keep: Iterable[PathLike] = ()) -> None:
    """Fails now, rather than after the work, if `path` cannot be written or is a file to `keep`."""
    name = plain_name(os.fspath(path))
    check_unused(name, [os.fspath(file) for file in keep])
    with _writing(name):
        if name in STANDARD_OUTPUT_NAMES:
            _standard_output()
        elif os.path.isdir(name) or name.endswith(os.sep):
            raise OSError(errno.EISDIR, "it is a folder")
        elif _is_replaceable(name):
            with _partial_beside(name) as partial:
                open(partial, "xb").close()


@contextmanager
def open_output(path: PathLike) -> Iterator[BinaryIO]:
    """A regular file is replaced when the block succeeds; `-`, a pipe or a device is written to.

    A name that ends in .gz, .bz2, .xz or .zst is compressed accordingly.
    """
    with open_raw_output(path) as stored, _compressing(path, stored) as stream:
        yield stream


def write_output(path: PathLike, data: bytes | bytearray) -> None:
    write_outputs({path: data})


def write_outputs(contents: Mapping[PathLike, bytes | bytearray]) -> None:
    """Replaces no file until all are written."""
    with ExitStack() as stack:
        for path, data in contents.items():
            stored = stack.enter_context(open_raw_output(path))
            with _compressing(path, stored) as stream:
                stream.write(data)
            stored.flush()


def _compressing(path: PathLike, stored: BinaryIO) -> AbstractContextManager[BinaryIO]:
    codec = codec_by_name(os.fspath(path))
    return open_codec(codec, stored, "wb")[0] if codec else nullcontext(stored)


@contextmanager
def open_raw_output(path: PathLike, mode: int | None = None) -> Iterator[BinaryIO]:
    """As `open_output`, but nothing is compressed. A regular file gets `mode`, or keeps its own."""
    name = plain_name(os.fspath(path))
    check_unused(name)
    with _writing(name):
        if name in STANDARD_OUTPUT_NAMES:
            with _open_standard_output() as stream:
                yield stream
                stream.flush()
        elif not _is_replaceable(name):
            with open(name, "ab") as stream:
                yield stream
        else:
            if mode is None and os.path.exists(name):
                mode = stat.S_IMODE(os.stat(name).st_mode)
            with _partial_beside(name) as partial:
                flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
                with open(os.open(partial, flags, mode or 0o666), "wb") as stream:
                    if mode is not None:  # whatever the umask
                        os.chmod(partial, mode)
                    yield stream
                os.replace(partial, os.path.realpath(name))


@contextmanager
def _partial_beside(name: str) -> Iterator[str]:
    """The path for an unfinished output. Neither an error nor a signal leaves that file behind."""
    if is_url(name) and not os.path.isdir(os.path.dirname(name)):
        raise ProfgenError(f"{name}: cannot write to a URL; write a local file, and upload it")
    folder = os.path.dirname(os.path.realpath(name))
    partial = os.path.join(folder, f".profgen-{os.urandom(6).hex()}.partial")
    # Handlers are set only for this long, since a Python handler waits for a running kernel.
    may_handle = threading.current_thread() is threading.main_thread()
    fatal = [n for n in _ENDING_SIGNALS if may_handle and signal.getsignal(n) is signal.SIG_DFL]
    _partials.add(partial)
    try:
        for number in fatal:
            signal.signal(number, _die_without_partials)
        yield partial
    finally:
        with suppress(OSError):
            os.unlink(partial)
        _partials.discard(partial)
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def _die_without_partials(number: int, _: object) -> None:
    for partial in list(_partials):
        with suppress(OSError):
            os.unlink(partial)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _is_replaceable(name: str) -> bool:
    if name.startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/")):
        return False  # these may lead to a regular file that the shell holds open
    return os.path.isfile(name) or not os.path.exists(name)


def _standard_output() -> BinaryIO:
    if sys.stdout is None or sys.stdout.closed:
        raise OSError(errno.EBADF, "standard output is closed")
    if not hasattr(sys.stdout, "buffer"):  # as in a notebook
        raise OSError(errno.EINVAL, "standard output takes only text here")
    return sys.stdout.buffer


def _open_standard_output() -> AbstractContextManager[BinaryIO]:
    """With PYTHONUNBUFFERED it is a raw stream, whose `write` may stop short without an error."""
    stream = _standard_output()
    sys.stdout.flush()
    is_raw = isinstance(stream, io.RawIOBase)
    return open(stream.fileno(), "wb", closefd=False) if is_raw else nullcontext(stream)


def flush_standard_output() -> None:
    with _writing(STANDARD_STREAM):
        if sys.stdout is not None:
            sys.stdout.flush()


def print_aside(text: str) -> None:
    """Prints a line that is not the result, so a full or closed stdout costs only a warning."""
    if sys.stdout in _failed_streams:
        return
    try:
        print(text, flush=True)
    except (OSError, ValueError) as error:
        _failed_streams.append(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            log.warning("cannot print to standard output: %s", _reason(error))


@contextmanager
def _writing(name: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader left, as `head` does: not worth a message
    except OSError as error:
        remedy = "create its folder" if error.errno == errno.ENOENT else "choose another output"
        raise ProfgenError(f"{name}: cannot write: {_reason(error)}; {remedy}") from error


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or f"{type(error).__name__} {error}"
