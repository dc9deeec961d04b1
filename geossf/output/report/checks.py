"""A check's printed text as paragraphs and tables, which fit a page of any width."""

import re
from collections.abc import Iterator
from itertools import groupby, zip_longest

Rows = list[list[str]]

# By the name of a check: its heading, and the caption of its figure.
TITLES = {
    "comparison": ("Candidate models", "The shorter the bar, the better the model."),
    "stability": ("Stability", "Each coefficient in the other fits. The filled dot is this one."),
    "cross_validate": (
        "Cross-validation",
        "A model that predicts well has skill above 0, and use that rises with rank.",
    ),
    "calibration": (
        "Calibration",
        "Held-out use (black) should stay within what the model predicts (blue).",
    ),
    "check_simulation": (
        "Simulation from the model",
        "The observed tracks should stay within the grey envelope of the simulated ones.",
    ),
    "space_use": ("Simulated space use", "Where simulated animals stay, and where they travel."),
    "change": ("Change under the scenario", "Green gains use, and brown loses it."),
}


def blocks(printed: str) -> Iterator[str | Rows]:
    r"""Each paragraph as one line, and each table as its rows.

    >>> [*blocks("Title\nR-hat 1\n  Term    p\n  a b   0.1\n  SD\n\n- One\n  note.\n- Two.")]
    ['Title', 'R-hat 1', [['Term', 'p'], ['a b', '0.1'], ['SD', '']], 'One note.', 'Two.']
    """
    for part in printed.split("\n\n"):
        if part.startswith("- "):
            yield from map(_unwrapped, part[2:].split("\n- "))
            continue
        ranking = part.startswith("Model  ")  # the only table that is not indented
        for tabular, run in groupby(part.splitlines(), lambda line: line.startswith("  ")):
            lines = list(run)
            if (tabular or ranking) and lines[1:]:
                yield _rows(lines)
            else:  # a short line was not wrapped, so it ends a paragraph
                yield from map(_unwrapped, re.split(r"(?<!.{70})\n", "\n".join(lines)))


def _unwrapped(text: str) -> str:
    r"""The text on one line.

    >>> _unwrapped("the held-\n  out\n  steps")
    'the held-out steps'
    """
    return " ".join(re.sub(r"(?<=\w-)\n *", "", text).split())


def _rows(lines: list[str]) -> Rows:
    """Cut lines wherever all of them have two spaces."""
    ink = "".join(" " if {*each} == {" "} else "x" for each in zip_longest(*lines, fillvalue=" "))
    spans = [found.span() for found in re.finditer("x+( x+)*", ink)]
    return [[line[start:stop].strip() for start, stop in spans] for line in lines]
