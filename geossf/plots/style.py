"""One look for every figure."""

from typing import Any

from matplotlib.figure import Figure

ACCENT = "#1b6b8a"
MUTED = "#8a8f98"


def panels(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] = (5.0, 3.6)
) -> tuple[Figure, Any]:
    """A figure and its 2-D array of axes, each of `size` inches."""
    import matplotlib.pyplot as plt  # slow to import, and only figures need it

    figure, axes = plt.subplots(
        rows,
        columns,
        figsize=(size[0] * columns, size[1] * rows),
        layout="constrained",
        squeeze=False,
    )
    for each in axes.flat:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def literal(text: object) -> str:
    """A user's name as a label, which Matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")
