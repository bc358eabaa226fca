"""Filling in the template."""

import re
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from circuit.report import pictures
from circuit.report.neurons import neuron_rows
from circuit.verification.findings import Severity
from circuit.verification.report import Report, percent

_FOLDERS = re.compile(r"""(?<![^\s*"'(=])(?:[A-Za-z]:[\\/]|\\\\|~?/)[^<>|"]*[\\/](?=[^\\/<>|"]+\.[A-Za-z])""")
"""Those of a full path in a title. LTspice and KiCad title a deck with its schematic's."""


def render(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("circuit.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=percent,
        file_name=lambda path: Path(path).name,
        without_folders=lambda title: _FOLDERS.sub("", title[:300]).lstrip("* "),
    )
    findings = report.findings
    page = environment.get_template("page.html").render(
        report=report,
        findings=findings,
        culprits=list(dict.fromkeys(part for f in findings if f.severity is Severity.FAIL for part in f.parts)),
        neurons=neuron_rows(report),
        weights=pictures.of_weights(report),
        amplifiers=pictures.of_amplifiers(report),
        runs=[(run, pictures.of_run(run)) for run in report.overlays],
    )
    return page.encode(errors="replace").decode()  # a file's name need not be valid Unicode
