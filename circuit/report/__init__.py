"""The HTML report: one file that needs no network and no scripts."""

from pathlib import Path

from circuit.errors import InputError, quoted
from circuit.files.disk import PathLike, write_text
from circuit.report.page import render
from circuit.verification import Report

__all__ = ["require_html", "write_report"]


def require_html(path: PathLike) -> None:
    """Refuse a name that `write_report` would, before any work is done."""
    if (suffix := Path(path).suffix).lower() not in (".html", ".htm"):
        got = f"the suffix {quoted(suffix)}" if suffix else "no suffix"
        raise InputError(f"{path}: got {got}; expected .html or .htm")


def write_report(report: Report, path: PathLike) -> None:
    """Write what `verify` found as a page, whole or not at all."""
    if not isinstance(report, Report):
        raise InputError(f"got {quoted(report)}; expected the Report that verify returns")
    require_html(path)
    write_text(path, render(report))
