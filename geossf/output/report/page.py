"""A report's sections, each a list of blocks, and the page that they fill."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from geossf.core.blocks import Notes, Table
from geossf.core.dropped import quietly
from geossf.core.errors import InputError
from geossf.core.files import without_home
from geossf.core.names import decode
from geossf.core.text import interval, number
from geossf.models.design.limits import COORDINATES
from geossf.models.formula.expressions import names_in
from geossf.models.results import state_summary, summary, wording
from geossf.models.results.fit import Fit
from geossf.output.report import findings, maps, methods
from geossf.output.report.habitat import habitat_of
from geossf.output.report.parts import Folded, Gallery, Heading, Picture
from geossf.output.results import Results
from geossf.plots.availability import used_and_available

_MOST_CURVES, _MOST_ROWS, _MOST_FINDINGS = 12, 14, 30
# By the name of a check: its heading, and the caption of its figure.
_CHECKS = {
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
}


def write_report(
    results: Results, path: Path, *, title: str | None = None, positions: bool = False
) -> None:
    """Write the page. Only with `positions` does it show where the animals were."""
    loader = PackageLoader(__package__, ".")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    fit = results.fit
    with quietly():
        sections = {name: list(blocks) for name, blocks in _sections(results, positions).items()}
    page = templates.get_template("report.html").render(
        title=title,
        kind=wording.TITLES[fit.kind],
        formula=fit.formula,
        study=fit.study,
        used=fit.nobs,
        sections={name: blocks for name, blocks in sections.items() if blocks},
    )
    path.write_text(page, encoding="utf-8")


def _sections(results: Results, positions: bool) -> dict[str, Any]:
    fit, design = results.fit, results.fit.design
    # Whatever is said of a term in x or y says where the animals were.
    secret = set() if positions else design.covariates.keys() & COORDINATES
    tables = {name: table for name, table in habitat_of(fit).items() if name not in secret}
    habitat = {name: each for name, each in tables.items() if design.reads_habitat(("var", name))}
    withheld = (
        f"Terms in {', '.join(sorted(secret))} would show where the animals were, so this page has "
        "no coefficients, differences among animals or checks. They are in the folder's tables, "
        "and here too with --positions."
    )
    return {
        "Findings": _findings(results, tables),
        "Coefficients": [withheld] if secret else _coefficients(fit),
        "Curves": [*_curves(fit, list(habitat)), *([] if secret else _smooths(fit))],
        **{heading: [] if secret else section(fit) for heading, section in summary.EXTRAS.items()},
        "Changes of state": [] if secret else _states(fit, positions),
        "Map": maps.of_selection(results, positions),
        "Movement": _movement(fit),
        "Each animal": [] if secret else _variation(results),
        "Data": _data(results),
        "Availability": _availability(fit, habitat),
        "Checks": [] if secret else _checks(results),
        "Simulation": [] if secret else maps.of_use(results, positions),
        "Methods": [*methods.describe(results), _provenance(fit)],
    }


def _findings(results: Results, tables: dict[str, pd.DataFrame]) -> Iterator[Any]:
    fit = results.fit
    used = {name: table.loc[table["used"] > 0, "value"] for name, table in tables.items()}
    found = list(findings.in_words(fit, used))
    yield from found[:_MOST_FINDINGS]
    if rest := found[_MOST_FINDINGS:]:
        yield Folded(f"{len(rest)} more", rest)
    others = "at their mean or reference class" if fit.estimator.absolute else "alike"
    yield (
        f"Each compares options that are equally available, with the other covariates {others}. "
        "A continuous covariate goes between quartiles of its used values, or across the range of "
        "its decay. Intervals are "
        f"{wording.interval_method(fit).text}."
    )
    yield Notes([without_home(note) for note in (*summary.notes(fit), *results.notes)])


def _coefficients(fit: Fit) -> Iterator[Any]:
    yield from summary.coefficients(fit, in_full=True)
    yield f"The fit has {summary.overview(fit).items['Fit']}."
    if not (
        summary.basis_columns(fit) | fit.design.smooth_columns | fit.design.kernel_columns
    ).all():
        caption = "Above zero, higher values of a habitat term are selected."
        yield Picture.of(fit.plot.coefficients(), caption)


def _curves(fit: Fit, names: list[str]) -> Iterator[Any]:
    curves = [Picture.of(fit.plot.rss(n), f"Selection along {n}") for n in names[:_MOST_CURVES]]
    if curves:
        which = "each covariate" if len(names) <= _MOST_CURVES else f"the first {_MOST_CURVES}"
        yield Gallery(curves, f"Selection over the used range of {which}.")


def _smooths(fit: Fit) -> Iterator[Any]:
    if fit.estimates.smooths:
        yield Picture.of(fit.plot.smooths(), "Each smooth term, with its 95% band.")
    if fit.estimates.scales:
        yield Picture.of(fit.plot.scales(), "How well each scale of effect fits the data.")


def _states(fit: Fit, positions: bool) -> Iterator[Any]:
    if fit.n_states == 1:
        return
    yield from state_summary.transitions(fit)
    names = names_in(*fit.design.transition_trees)[:_MOST_CURVES]
    for name in names:
        yield Picture.of(fit.plot.transitions(name), f"The states along {name}.")
    if not any(decode(name).layer == "hour_" for name in names):
        with suppress(InputError):  # times with no zone have no time of day
            yield Picture.of(fit.plot.transitions("hour_"), "The states through the day.")
    if positions:
        yield Picture.of(fit.plot.states(), "Each step in its likeliest state.")


def _movement(fit: Fit) -> Iterator[Any]:
    if fit.n_states > 1:
        caption = "Each state's kernel, corrected for selection, over the observed steps."
        yield from (Picture.of(fit.plot.kernels(), caption), *summary.kernels(fit))
    elif fit.kernels:
        yield (
            "Observed steps have been shaped by habitat already. The tentative kernel describes "
            "them as they were; the corrected one is how the animal would move where all habitat "
            "is alike."
        )
        yield Picture.of(fit.plot.kernels(), "Tentative and corrected kernels.")
        yield from map(_folded_if_long, summary.kernels(fit, in_full=True))


def _variation(results: Results) -> Iterator[Any]:
    fit = results.animals
    if fit is None or (population := fit.population.dropna(subset="sd")).empty:
        return
    caption = "Each animal's slopes in the mixed model, beside the population's."
    if fit.estimator.each_alone:
        caption = "Each animal fitted alone, beside their random-effects mean."
    yield Picture.of(fit.plot.animals(), caption)
    rows = []
    for row in population.itertuples():
        mean = [number(row.estimate, 3), interval(row.lower, row.upper)]
        rows.append([row.term, *mean, number(row.sd, 2), str(row.animals)])
    yield Table(["Term", "Population", "95% interval", "SD among animals", "Animals"], rows)
    if fit.kernels:
        yield "For parameters of step length, the SD is that of their logarithm."
    yield Notes([note for note in fit.notes if note not in results.fit.notes])


def _data(results: Results) -> Iterator[Any]:
    study, track = results.fit.study, results.track
    table = pd.DataFrame({f"{study.kind.used.capitalize()} in the model": study.animals})
    if track is not None:
        animals = track.groupby("id_")
        table = animals.size().to_frame("Fixes").join(table).fillna(0).astype(int)
    table = table.map("{:,}".format)
    if track is not None and "t_" in track:
        table.insert(0, "From", animals["t_"].min().dt.strftime("%Y-%m-%d"))
        table.insert(1, "To", animals["t_"].max().dt.strftime("%Y-%m-%d"))
    yield _folded_if_long(Table(["Animal", *table], list(table.itertuples(name=None))))
    yield summary.left_out(results.fit)


def _availability(fit: Fit, habitat: dict[str, pd.DataFrame]) -> Iterator[Any]:
    yield f"The model compares {wording.comparison(fit).text}."
    if habitat:
        caption = "The habitat that was used, beside what was available."
        yield Picture.of(used_and_available(habitat), caption)


def _checks(results: Results) -> Iterator[Any]:
    if not results.checks.keys() - {"comparison"}:
        yield "Stability and validation have not been run. To add them, use geossf validate."
    for name, check in results.checks.items():
        heading, caption = _CHECKS[name]
        yield from (Heading(heading), *check.blocks(), Picture.of(check.plot(), caption))


def _provenance(fit: Fit) -> Folded:
    versions = ", ".join(" ".join(each) for each in fit.provenance["versions"].items())
    rows = [
        [Path(name).name, f"{file['bytes']:,}", file.get("sha256", "")[:16]]
        for name, file in fit.provenance["inputs"].items()
    ]
    return Folded("Versions and inputs", [versions, Table(["File", "Bytes", "SHA-256"], rows)])


def _folded_if_long(block: Any) -> Any:
    long = isinstance(block, Table) and len(block.rows) > _MOST_ROWS
    return Folded(f"A table of {len(block.rows)} rows", [block]) if long else block
