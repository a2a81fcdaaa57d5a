"""Inputs that come through a pipe. Preparing reads each input more than once, so it keeps them in files meanwhile."""

import logging
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.text import STANDARD_INPUT, is_stream, source_name

_log = logging.getLogger(__name__)


@contextmanager
def as_file(path: Path, name: str) -> Iterator[Path]:
    """`path`, or if that is a pipe, a temporary file called `name`. Errors name the pipe."""
    if not is_stream(path):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="rnnlm-pipe-") as folder:
        copy = Path(folder) / name
        try:
            source = nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb")
            with source as pipe, copy.open("wb") as file:
                shutil.copyfileobj(pipe, file)
        except OSError as error:
            raise RnnlmError(
                f"{source_name(path)}: it could not be copied to {folder} ({error.strerror}); "
                "give a file, or set TMPDIR to a folder with room for it."
            ) from None
        _log.info("%s is kept in %s while preparing.", source_name(path), copy)
        try:
            yield copy
        except RnnlmError as error:
            raise RnnlmError(str(error).replace(str(copy), source_name(path))) from None
