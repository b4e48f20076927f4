from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from podgate.core import quantity

VALID = {
    "1": 1000,
    "100m": 100,
    "0.1m": 1,
    "1n": 1,
    ".5": 500,
    "1.": 1000,
    "+1Ki": 1024_000,
    " 2 ": 2000,
    "0.1Gi": 107374182400,
    "1E": 10**21,
    "1E3": 10**6,
    "25e-2": 250,
    "1e30": 10**33,
    "9Ei": (2**63 - 1) * 1000,
    "9007199254740993": 9007199254740993_000,
    "-1500m": -1500,
    ".": 0,
    "Gi": 0,
    "1e-999999999": 1,
    0.5: 500,
    3: 3000,
}


@pytest.mark.parametrize(("text", "thousandths"), VALID.items())
def test_a_valid_quantity(text, thousandths):
    assert quantity.parse(text) == thousandths


@pytest.mark.parametrize(
    "text", ["", "1K", "1ki", "1KB", "1e", "1e1.5", "1e3m", "1 Gi", "1_000", "0x10", "NaN", "Inf", "٣", True]
)
def test_an_invalid_quantity_is_refused_with_the_mend(text):
    with pytest.raises(quantity.QuantityError, match="500m or 2Gi"):
        quantity.parse(text)


def test_a_huge_exponent_is_larger_than_any_quota_without_being_expanded():
    assert 10**100 <= quantity.parse("1e999999999") < 10**300


@pytest.mark.parametrize(
    ("text", "resource", "shown"),
    [("1.5Gi", "memory", "1536Mi"), ("129M", "memory", "129M"), ("2048", "pods", "2048"), ("1.5", "cpu", "1500m")],
)
def test_an_amount_is_shown_as_people_write_that_resource(text, resource, shown):
    assert quantity.show(quantity.parse(text), resource) == shown


@given(st.integers(0, 10**25), st.sampled_from(["cpu", "memory"]))
def test_what_is_shown_reads_back_the_same(amount, resource):
    assert quantity.parse(quantity.show(amount, resource)) == amount


SCALES = {"": 1, "n": Fraction(1, 10**9), "m": Fraction(1, 1000), "k": 1000, "e4": 10**4, "Ki": 1024, "Gi": 2**30}


@given(st.decimals(0, 10**6, places=6), st.sampled_from(sorted(SCALES)))
def test_parsing_is_exact_arithmetic_rounded_up(number, suffix):
    exact = Fraction(number) * SCALES[suffix] * 1000
    assert exact <= quantity.parse(f"{number:f}{suffix}") < exact + 1


ZEROS = "0" * 1_000_000
ODD = {
    "an exponent wraps to int32": ("64e-4294967296", 64_000),
    "from above too": ("5E4294967299", 5_000_000),
    "the lowest int64 wraps to zero": ("7e-9223372036854775808", 7000),
    "the highest wraps to minus one": ("7e9223372036854775807", 700),
    "a large exponent wraps to a small one": ("1e2147483649", 1),
    "zeros before the number": (f"{ZEROS}1", 1000),
    "zeros before the exponent": (f"2e+{ZEROS}3", 2_000_000),
    "zeros after the point": (f"1.{ZEROS}", 1000),
    "the last of many digits rounds up": (f"1.{ZEROS}1", 1001),
    "it rounds away from zero": (f"-1.{ZEROS}1Ki", -1024_001),
    "nines do not round up twice": ("0." + "9" * 5000 + "Ei", 2**60 * 1000),
    "digits make up for an exponent": (f"3{ZEROS}e-1000000", 3000),
    "an exponent makes up for digits": (f"0.{ZEROS}3e1000001", 3000),
    "nothing times a lot": ("0e2147483647", 0),
    "more than a quota can be spelt with": ("123e200", 123 * 10**203),
}


@pytest.mark.parametrize(("text", "thousandths"), ODD.values(), ids=ODD)
def test_an_odd_spelling_has_the_value_that_kubernetes_gives_it(text, thousandths):
    assert quantity.parse(text) == thousandths


HUGE = ["1e2147483647", "1e-2147483649", "1.5e-2147483648", "9" * 1_000_000, "9" * 900 + "E"]


@pytest.mark.parametrize("text", HUGE, ids=lambda text: text[-16:])
def test_a_huge_amount_exceeds_the_largest_cap_and_its_sums_can_be_shown(text):
    amount = quantity.parse(text)
    assert amount > quantity.parse("9" * 61 + "e99")
    total = amount * 10**12
    assert float(total) > 0
    assert quantity.parse(quantity.show(total, "memory")) == amount


@pytest.mark.parametrize(
    "text", ["1e9223372036854775808", "1e-9223372036854775809", "1e" + "9" * 5000, f"{ZEROS}x"], ids=len
)
def test_what_kubernetes_cannot_parse_is_refused_whatever_its_length(text):
    with pytest.raises(quantity.QuantityError, match="is not a quantity"):
        quantity.parse(text)
