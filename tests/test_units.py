import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from circuit import InputError
from circuit.units import AMPERE, FARAD, OHM, SECOND, SIEMENS, VOLT, parse, show


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("10nF", FARAD, 1e-8),
        (" 10 nf ", FARAD, 1e-8),
        ("10NF", FARAD, 1e-8),
        ("1F", FARAD, 1.0),
        ("1fF", FARAD, 1e-15),
        ("3f", FARAD, 3e-15),
        ("2n2", FARAD, 2.2e-9),
        ("10\u00b5F", FARAD, 1e-5),
        ("10\u03bcF", FARAD, 1e-5),
        ("1M", OHM, 1e6),
        ("1meg", OHM, 1e6),
        ("1 MegOhm", OHM, 1e6),
        ("1m", OHM, 1e-3),
        ("4k7", OHM, 4700),
        ("4K7\u2126", OHM, 4700),
        ("4R7", OHM, 4.7),
        ("2,2k", OHM, 2200),
        ("1e3k\u03a9", OHM, 1e6),
        ("inf", OHM, math.inf),
        ("\u2212100uS", SIEMENS, -1e-4),
        ("2ms", SECOND, 2e-3),
        ("3V3", VOLT, 3.3),
        ("1a", AMPERE, 1.0),
        (".5", VOLT, 0.5),
    ],
)
def test_values_as_engineers_type_them(text, unit, value):
    assert parse(text, unit) == value


@pytest.mark.parametrize(
    ("value", "unit", "words"),
    [
        ("10nV", FARAD, "in volts; expected farads"),
        ("100us", SIEMENS, "in seconds"),
        ("2mS", SECOND, "in siemens"),
        ("-10k", SIEMENS, "looks like ohms.* -100 µS"),
        ("47kΩ", SIEMENS, "in ohms.* 21.2766 µS"),
        ("1,234", OHM, "thousands or decimals"),
        ("nan", VOLT, "expected a number"),
        (math.nan, VOLT, "expected a number"),
        (True, VOLT, "expected a number"),
        ("10kk", OHM, "expected a number"),
        ("", OHM, "expected a number"),
        (10**400, OHM, "expected a number"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused(value, unit, words):
    with pytest.raises(InputError, match=words):
        parse(value, unit)


@given(st.floats(1e-20, 1e20), st.sampled_from([VOLT, OHM, FARAD, SIEMENS, SECOND, AMPERE]))
def test_what_is_shown_reads_back(value, unit):
    assert parse(show(value, unit), unit) == pytest.approx(value, rel=5.1e-4, abs=0)


def test_rounding_carries_into_the_next_prefix():
    assert show(999.99, OHM) == "1 kΩ"
