"""Fetches debug files by build ID from the servers in DEBUGINFOD_URLS.

Files are kept where elfutils' client keeps them, so GDB and profgen share their downloads.
"""

import logging
import os
import tempfile
from http.client import HTTPException
from shutil import copyfileobj
from urllib.error import HTTPError
from urllib.request import urlopen

from profgen.base.errors import ProfgenError
from profgen.base.redaction import redacted
from symbolizer.elf.file import ElfFile
from symbolizer.elf.identity import identify

TIMEOUT_SECONDS = 90  # of silence; a server may have to unpack a large package first

log = logging.getLogger("profgen")


def servers() -> list[str]:
    words = os.environ.get("DEBUGINFOD_URLS", "").split()
    urls = [word.rstrip("/") for word in words if word.startswith(("http:", "https:", "file:"))]
    if not urls:
        raise ProfgenError("--debuginfod needs a server; put its URL into DEBUGINFOD_URLS")
    return urls


def fetch_debug_file(build_id: str) -> str | None:
    """The local path, or None if no server has it. What dwz has moved out of it is fetched too."""
    path = _fetch(build_id)
    if path and (shared := bytes(ElfFile(path).read(".gnu_debugaltlink")).partition(b"\0")[2]):
        _fetch(shared.hex())
    return path


def _cache() -> str:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("DEBUGINFOD_CACHE_PATH") or os.path.join(home, "debuginfod_client")


def _is_debug_file(path: str, build_id: str) -> bool:
    found = identify(path)
    return found is not None and found.build_id == build_id


def _fetch(build_id: str) -> str | None:
    path = os.path.join(_cache(), build_id, "debuginfo")
    if _is_debug_file(path, build_id):
        return path
    for server in servers():
        try:
            _download(f"{server}/buildid/{build_id}/debuginfo", path, build_id)
        except (OSError, HTTPException, ValueError) as error:
            if not (isinstance(error, HTTPError) and error.code == 404):
                # An error about the URL may repeat its password.
                reason = error if "@" not in server else type(error).__name__
                log.warning("%s: no debug file for %s: %s", redacted(server), build_id, reason)
        else:
            return path
    return None


def _download(url: str, path: str, build_id: str) -> None:
    """Only a whole file with the right build ID gets the name, since others share the cache."""
    with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with tempfile.TemporaryDirectory(dir=os.path.dirname(path)) as folder:
            partial = os.path.join(folder, "partial")
            with open(partial, "wb") as file:
                copyfileobj(response, file)
            if os.path.getsize(partial) < int(response.headers.get("Content-Length", 0)):
                raise ValueError("the download was cut short")
            if not _is_debug_file(partial, build_id):
                raise ValueError("the server sent another file")
            os.replace(partial, path)
