"""The sample profile that the library hands out."""

from __future__ import annotations

import logging
import os
from typing import Any

from profgen.errors import as_profgen_error
from profgen.files import PathLike, read_input, write_output
from profgen.readers.sample import read_sample_profile
from writers.formats import encode
from writers.model import SampleProfile

log = logging.getLogger("profgen")


class Profile:
    """An AutoFDO sample profile. Get one from `profgen.generate` or `profgen.load`."""

    def __init__(self, model: SampleProfile, run_summary: dict[str, Any] | None = None) -> None:
        self._model = model
        self.run_summary = run_summary
        """What `generate` read, used and dropped; None for a profile from elsewhere."""

    def write(
        self,
        path: PathLike,
        format: str = "extbinary",
        *,
        use_md5: bool = False,
        compress: bool = False,
        vtables: bool = False,
    ) -> None:
        """Saves the profile as "extbinary", "binary" or "text". The path `-` is standard output.

        Only extbinary can store names as hashes (`use_md5`), compress its sections, and keep
        vtable counts on request (`vtables`; LLVM before 22 cannot read them).
        """
        with as_profgen_error():
            data = encode(self._model, format, use_md5=use_md5, compress=compress, vtables=vtables)
        if format != "extbinary" and (use_md5 or compress):
            wish = "MD5 names" if use_md5 else "compression"
            log.warning("the %s format is written without %s; use extbinary", format, wish)
        if format == "text" and self._model.md5_names:
            log.warning("compilers cannot match MD5 names in a text profile; use extbinary")
        write_output(path, data)


def load(path: PathLike) -> Profile:
    """Opens an LLVM sample profile of any format and kind, from a file, a URL or `-`."""
    return Profile(read_sample_profile(read_input(path), os.fspath(path)))


def model_of(profile: Profile) -> SampleProfile:
    """For the rest of the package; the model is not public."""
    return profile._model
