"""Everything that an analysis found, and the files that hold it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import shapely

from geossf.core.dropped import quietly
from geossf.core.names import TIME_NAMES, decode
from geossf.landscape.extraction import extract
from geossf.models.results.fit import Fit
from geossf.models.results.model import source_of
from geossf.models.results.storage import write_model
from geossf.output.gis import write_layers, write_map
from geossf.output.maps import SelectionMap, write_maps
from geossf.output.tables import write_csv
from geossf.simulation.use import Change, SpaceUse

_SAMPLE_ROWS = 10_000  # of controls or available points, in results.gpkg
ALWAYS = ("coefficients.csv", "model.json", "results.gpkg", "report.html", "analysis.toml")


@dataclass
class Simulated:
    fixes: gpd.GeoDataFrame
    use: SpaceUse | None = None
    change: Change | None = None

    @property
    def checks(self) -> dict[str, Any]:
        found = {"space_use": self.use, "change": self.change}
        return {name: each for name, each in found.items() if each is not None}

    def write(self, draft: Path) -> None:
        track, xy = pd.factorize(self.fixes["id_"])[0], self.fixes.get_coordinates()
        lines = self.fixes.drop_duplicates("id_").drop(columns="t_")
        lines = lines.set_geometry(shapely.linestrings(xy, indices=track), crs=self.fixes.crs)
        layers = {"simulated_fixes": self.fixes, "simulated_tracks": lines}
        write_layers(layers, draft / "simulation.gpkg")
        if self.use is not None:
            write_csv(self.use.table(), draft / "space_use.csv")
            write_map(self.use.use, draft / "utilization.tif")
            write_map(self.use.corridors, draft / "corridor.tif")
        if self.change is not None:
            write_csv(self.change.table().assign(errors=self.change.errors), draft / "change.csv")
            write_map(self.change.use, draft / "change.tif")


@dataclass
class Results:
    fit: Fit
    track: gpd.GeoDataFrame | None
    """The fixes. A ready table has none."""
    steps: gpd.GeoDataFrame | None
    animals: Fit | None = None
    """A mixed or two-stage fit, which shows how the animals differ."""
    checks: dict[str, Any] = field(default_factory=dict)
    """By file name, things that have `table()` and `plot()`."""
    maps: list[SelectionMap] = field(default_factory=list)
    simulated: Simulated | None = None
    notes: list[str] = field(default_factory=list)
    """What was skipped or assumed on the way."""

    def write(self, draft: Path, folder: Path, *, centres: bool = False) -> None:
        """Write into `draft` the data files that will stand in `folder`."""
        tables = {"coefficients": self.fit.table()}
        curves = {"smooths": self.fit.smooths, "scales": self.fit.scales}
        tables |= {name: table for name, table in curves.items() if len(table)}
        with quietly():
            if self.fit.kernels:
                tables["movement"] = self.fit.movement()
            if self.fit.n_states > 1:
                tables["transitions"] = self.fit.transitions()
                tables["transition_coefficients"] = self.fit.transition_params
            if self.animals is not None:
                tables["individuals"] = self.animals.individuals
                tables["population"] = self.animals.population
            layers = self._gis_layers()
        for name, table in (tables | {k: each.table() for k, each in self.checks.items()}).items():
            write_csv(table, draft / f"{name}.csv")
        write_model(self.fit, draft / "model.json", folder, centres)
        if layers:
            write_layers(layers, draft / "results.gpkg")
        write_maps(self.maps, draft)
        if self.simulated is not None:
            self.simulated.write(draft)

    def _gis_layers(self) -> dict[str, gpd.GeoDataFrame]:
        if self.track is None:
            return {}
        choices = source_of(self.fit).choices
        if self.steps is not None:
            layers = {"fixes": self.track, "steps": self._with_covariates(self.steps)}
            if self.fit.n_states > 1:
                decoded = self.fit.states().filter(regex=r"^(id|t1|state|p\d)_$")
                steps = layers["steps"].drop(columns=decoded.columns[2:], errors="ignore")
                layers["steps"] = steps.merge(decoded, "left", ["id_", "t1_"]).astype(
                    {"state_": "Int64"}
                )
            some = choices.part(slice(None, None, -(-choices.size // _SAMPLE_ROWS))).drawn()
            controls = some.take(~some.case & ~some.excluded()).to_geodataframe()
            return layers | {"controls": self._with_covariates(controls)}
        layers = {"fixes": self._with_covariates(self.track)}
        if choices.sampling is not None:
            points = choices.sampling.choices(max(_SAMPLE_ROWS // len(choices.animals), 10))
            available = points.take(~points.case).to_geodataframe()[["id_", "weight_", "geometry"]]
            layers |= {"domains": choices.sampling.domains.polygons, "available": available}
        return layers

    def _with_covariates(self, table: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        land = self.fit.landscape
        names = dict.fromkeys(decode(name).stem for name in self.fit.design.covariates)
        known = [name for name in names if name in TIME_NAMES or (land and land.resolve(name))]
        return extract(table, land, known)
