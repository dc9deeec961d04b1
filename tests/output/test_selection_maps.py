"""The maps of selection that a results folder gets."""

import numpy as np

import geossf as gs
from geossf.output.maps import selection_maps


def test_each_season_is_mapped_at_each_time_of_day():
    track = gs.read_track("sample_rasters/collars.csv").query("id_ == 'F01'")
    seasons = gs.layers.seasons(early="01-01", late=f"{track['t_'].median():%m-%d}")
    land = gs.Landscape({**gs.Landscape("sample_rasters"), "season": seasons})
    fit = gs.fit_issa("forest*tod_ + elevation*season", gs.steps(track, every="4h"), land)
    maps = {each.level: each.values for each in selection_maps(fit, track)}
    times = fit.design.covariates["tod_end_"].levels
    assert {*maps} == {"", *(f"{tod}_{season}" for tod in times for season in ("early", "late"))}
    np.testing.assert_allclose(maps["night_late"], fit.predict(tod_="night", season="late"))
    assert not np.allclose(maps["night_late"], maps["night_early"], equal_nan=True)
