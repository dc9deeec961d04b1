"""What is read from a model with behavioural states: each state alone, and the steps in each."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geossf.core.arguments import whole_number
from geossf.core.errors import InputError
from geossf.models.estimators.estimates import Estimates
from geossf.models.estimators.state_estimates import StateEstimates
from geossf.models.formula.expressions import names_in
from geossf.models.results import movement
from geossf.models.results.model import Model, source_of


def state_estimates(model: Model, wanted: str) -> StateEstimates:
    if not isinstance(model.estimates, StateEstimates):
        raise InputError(
            f"{wanted} is for a model with behavioural states: fit_issa(..., states=2)."
        )
    return model.estimates


def state_index(model: Model, state: int | None) -> int | None:
    """The place of a state, which users count from 1, in the arrays of the estimates."""
    if state is None:
        return None
    return whole_number(state, "state", 1, state_estimates(model, "state=").states) - 1


def in_state(model: Model, state: int | None) -> Model:
    """One state, as a model with no others. A model with one state is itself, given None."""
    if (index := state_index(model, state)) is None:
        if model.n_states > 1:
            raise InputError(
                f"Each of the {model.n_states} states has its own selection. Say which, as in "
                f"state={model.n_states}."
            )
        return model
    whole = state_estimates(model, "state=")
    own, animals = whole.index.beta[index], len(model.study.animals)
    block = np.ix_(own, own)
    kernel_dof = whole.dof[own][model.design.kernel_columns].min(initial=np.inf)
    covariances, home = np.tile(whole.covariance[block], (animals, 1, 1)), whole.own[own]
    if whole.by_animal_covariance.size:  # each animal's attraction to home has its own errors
        home = model.design.home_columns
        unknown = np.isnan(covariances)
        covariances[:, home], covariances[:, :, home] = 0, 0
        covariances[np.ix_(np.ones(animals, bool), home, home)] = whole.by_animal_covariance
        covariances[unknown] = np.nan
    estimates = Estimates(
        route="pooled",
        params=whole.params[own],
        covariance=whole.covariance[block],
        model_covariance=whole.model_covariance[block],
        dof=whole.dof[own],
        own=home,
        by_animal=np.where(np.isnan(whole.params[own]), np.nan, whole.by_animal[:, own]),
        by_animal_covariance=covariances,
        by_animal_dof=np.full(animals, kernel_dof),
        loglik=whole.loglik,
        parameters=whole.parameters,
        cov=whole.cov,
        clusters=whole.clusters,
        jackknives=tuple(each.of(own) for each in whole.jackknives),
    )
    return replace(model, estimates=estimates, design=replace(model.design, transitions=()))


def each_state(model: Model) -> dict[int | None, Model]:
    """By the value of `state=` that gives it. A model with one state is under None."""
    if model.n_states == 1:
        return {None: model}
    return {state: in_state(model, state) for state in range(1, model.n_states + 1)}


def selecting(model: Model, state: int | None) -> Model:
    """`in_state`, unless that state has no estimate of selection at all."""
    one = in_state(model, state)
    habitat = np.array([one.design.reads_habitat(tree) for tree in one.design.trees])
    if state is not None and habitat.any() and np.isnan(one.estimates.params[habitat]).all():
        why = " ".join(note for note in model.notes if note.startswith(f"State {state} "))
        raise InputError(f"The selection of state {state} is not identified. {why}")
    return one


def movement_table(model: Model, state: int | None, values: Mapping[str, Any]) -> pd.DataFrame:
    """The kernels of one state or all. Animals share them, unless a term tells them apart."""
    if model.n_states == 1:
        return movement.corrected_table(in_state(model, state), values)
    covariates, tables = model.design.covariates, []
    moving = (tree for tree in model.design.trees if not model.design.reads_habitat(tree))
    personal = any(covariates[name].by_animal for name in names_in(*moving))
    for number in each_state(model) if state is None else [state]:
        table = movement.corrected_table(in_state(model, number), values)
        if not personal and len(table) > 1:
            table = table.head(1).assign(id_="all")
        table.insert(0, "state", number)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def decoded_steps(model: Model) -> gpd.GeoDataFrame:
    decoded, source = state_estimates(model, "states()").decoded, source_of(model)
    assert decoded is not None
    steps = source.choices.strata[source.used].reset_index(drop=True)
    chances = {f"p{k}_": each for k, each in enumerate(decoded.probability.T, 1)}
    steps = steps.assign(state_=decoded.likeliest + 1, **chances)
    lines = shapely.linestrings(steps[["x1_", "y1_", "x2_", "y2_"]].to_numpy().reshape(-1, 2, 2))
    return gpd.GeoDataFrame(steps, geometry=lines, crs=source.choices.crs)
