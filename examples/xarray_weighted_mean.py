"""The area-weighted mean of each variable of an xarray dataset, over the cells that have data."""

import numpy as np
import xarray as xr

import axisfold as af

GRID = ["lat", "lon"]


def area_mean(values, areas):
    """`apply_ufunc` has moved the grid's dimensions to the end."""
    return af.average(values, axis=(-2, -1), weights=areas, where=~np.isnan(values))


lat = xr.DataArray(np.arange(-89.5, 90, dtype=np.float32), dims="lat")
lon = xr.DataArray(np.arange(360, dtype=np.float32), dims="lon")
year = xr.DataArray([2000, 2010, 2020], dims="year")

# A cell's area shrinks toward the poles, so a plain mean would make the world too cold.
areas = np.cos(np.deg2rad(lat)).broadcast_like(lon)
air = (-20 + 45 * areas + 0.02 * (year - 2000)).astype(np.float32)
is_sea = (abs(lat) < 60) & (lon > 100)
climate = xr.Dataset({"air": air, "sea": air.where(is_sea)}, {"lat": lat, "lon": lon, "year": year})

means = xr.apply_ufunc(area_mean, climate, areas, input_core_dims=[GRID, GRID])

exact = climate.astype(np.float64).weighted(areas.astype(np.float64)).mean(GRID)
xr.testing.assert_allclose(means, exact)
for name, series in means.items():
    print(f"{name}:", *(f"{value:.1f}" for value in series.values))
