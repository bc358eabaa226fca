"""Guards for the binary formats, whose headers can claim any size and whose parsers can raise anything."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

from circuit import limits
from circuit.errors import InputError


@contextmanager
def parsing(expected: str) -> Iterator[None]:
    """Turn whatever another library raises on a damaged file into an InputError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"is damaged or of another kind; expected {expected}") from error


def open_zip(data: bytes, limit: int) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    members = archive.infolist()
    # zipfile stops inflating at the declared size, but bounds no other method of compression.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise zipfile.BadZipFile
    limits.require_within(sum(member.file_size for member in members), limit, "bytes when unpacked")
    return archive
