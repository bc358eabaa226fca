import pytest

from circuit.verification import deck


@pytest.fixture
def patient(monkeypatch):
    """So that on a busy machine the search for a repair does not end by the clock."""
    monkeypatch.setattr(deck, "_PATIENCE", 120.0)
