"""Sizes past which input is refused. Each lies above real use; docs/limits.md lists them."""

from circuit.errors import InputError

FILE_BYTES = 1_000_000_000
DESIGN_BYTES = 50_000_000
UNPACKED_BYTES = 2_000_000_000
WORKBOOK_BYTES = 500_000_000
SHEET_ROWS = 1_048_576
SHEET_CELLS = 20_000_000
NEURONS = 2_000_000
DENSE_NEURONS = 10_000
SEARCHED_NEURONS = 32
DECK_SYNAPSES = 2_000_000


def require_within(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} is past the limit of {limit:,}")
