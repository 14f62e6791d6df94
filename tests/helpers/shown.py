"""Figures as the views print them, read back into numbers."""

import re

SCALES = {
    "": 1, "%": 0.01, "B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "us": 1e3, "ms": 1e6, "s": 1e9,
}


def assert_shows(text, expected):
    """`text` is `expected`, in bytes or nanoseconds, rounded to the last digit that it has."""
    number, decimals, unit = re.fullmatch(r"~?(\d+(?:\.(\d+))?) ?([a-zA-Z%]*)(?:/s)?", text).groups("")
    half_a_digit = 0.5001 * 10 ** -len(decimals)
    assert abs(float(number) - expected / SCALES[unit]) <= half_a_digit, f"{text} is not {expected}"
