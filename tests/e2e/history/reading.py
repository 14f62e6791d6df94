"""What the tests of history share."""

import json
import re

from support import proctally


def lines(*arguments):
    return json.loads(proctally("history", *arguments, "--job", "etl", "--format", "json").stdout)["lines"]


def points(key, *arguments):
    [line] = lines("--key", key, *arguments)
    return line["points"]


def highest(key, *arguments):
    return max(value for _, _, value in points(key, *arguments))


def cells(row):
    return re.split(r"  +", row.strip())


def row_of(key, text):
    """The cells of a series' row in the table, after its name."""
    [row] = [row for row in text.split("\n") if row.startswith(key + " ")]
    return cells(row)[1:]
