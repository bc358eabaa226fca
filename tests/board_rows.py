"""Lists of decks with the verdict and the culprit that each should get."""

import json
from dataclasses import dataclass
from pathlib import Path

import circuit
from tests.boards import blamed
from tests.paths import ROOT

BLIND = ROOT / "tests" / "cases" / "blind"


@dataclass
class Row:
    deck: Path
    design: Path | None
    verdicts: list
    culprits: set
    """Empty for a sound board, and where the part at fault is missing from the deck."""

    def __str__(self):
        return f"{self.deck.parent.name}/{self.deck.stem}"

    def verify(self):
        return circuit.verify(self.deck, self.design)

    def is_named_in(self, report):
        """A missing part counts as named if the repair is to put one in."""
        if self.culprits:
            return bool(self.culprits & blamed(report))
        return any(finding.repair and (finding.parts or "is missing" in finding.repair) for finding in report.findings)


def rows_in(path):
    rows = []
    for row in json.loads(path.read_text(encoding="utf-8")):
        deck, *options = (path.parent / row["folder"] / word for word in row["verify"])
        rows.append(Row(deck, options[-1] if options else None, row["verdict"], set(row.get("blames", ()))))
    return rows
