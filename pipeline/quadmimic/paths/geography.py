"""Latitude and longitude as metres. x is east, y is north and z is up."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

EQUATORIAL_RADIUS, ECCENTRICITY_SQUARED = 6_378_137.0, 6.69437999014e-3  # m; of the WGS 84 ellipsoid
MAX_RANGE = 100_000.0  # m from the origin, within which a plane is true to 0.01%


class Place(NamedTuple):
    latitude: float  # degrees
    longitude: float  # degrees
    altitude: float  # m above mean sea level, or NaN where it is not known

    def offsets(self, latitude: ArrayLike, longitude: ArrayLike) -> np.ndarray:
        """[..., 2]: metres east and north of here, on the tangent plane. NaN for no place, or one out of range."""
        phi, turn = np.radians(self.latitude), np.radians(np.subtract(longitude, self.longitude))
        x, y, z = _earth_centred(np.radians(latitude), turn)
        here_x, _, here_z = _earth_centred(phi, 0.0)
        x, z = x - here_x, z - here_z
        valid = (np.abs(latitude) <= 90) & (np.abs(longitude) <= 360) & (np.sqrt(x * x + y * y + z * z) <= MAX_RANGE)
        return np.where(valid[..., None], np.stack([y, z * np.cos(phi) - x * np.sin(phi)], axis=-1), np.nan)


def _earth_centred(latitude: ArrayLike, longitude: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sine = np.sin(latitude)
    radius = EQUATORIAL_RADIUS / np.sqrt(1 - ECCENTRICITY_SQUARED * sine**2)  # of curvature, east to west
    across = radius * np.cos(latitude)
    return across * np.cos(longitude), across * np.sin(longitude), radius * (1 - ECCENTRICITY_SQUARED) * sine
