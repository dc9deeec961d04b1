"""Distributions of turning angle, in radians."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import special

from geossf.numerics.compiled import Floats

_CIRCLE = np.linspace(-np.pi, np.pi, 4097)
_MIDDLE_COSINES = np.cos((_CIRCLE[1:] + _CIRCLE[:-1]) / 2)


@dataclass(frozen=True)
class VonMises:
    """log density = kappa cos(ta - mu) + constant.

    `kappa` is signed: below zero, the animal tends to turn back. So `mu` is within ±90°.
    """

    kappa: float
    mu: float = 0.0
    variable: ClassVar[str] = "ta_"
    terms: ClassVar[tuple[str, ...]] = ("cos(ta_)",)

    @classmethod
    def fit(cls, values: Floats) -> Self:
        # Solves I1(kappa) / I0(kappa) = mean cosine by Newton's method, with mu held at 0.
        target = float(np.clip(np.cos(values).mean(), -1 + 1e-6, 1 - 1e-6))
        kappa = target * (2 - target**2) / (1 - target**2)
        for _ in range(5 if kappa else 0):
            ratio = special.i1e(kappa) / special.i0e(kappa)
            kappa -= (ratio - target) / (1 - ratio / kappa - ratio**2)
        return cls(float(kappa))

    def pdf(self, values: Floats) -> Floats:
        height = np.exp(self.kappa * np.cos(values - self.mu) - abs(self.kappa))
        return height / (2 * np.pi * special.i0e(self.kappa))

    def cdf(self, values: Floats) -> Floats:
        from_mode = (values - self._mode + np.pi) % (2 * np.pi)
        return np.interp(from_mode - np.pi, _CIRCLE, self._cumulative())

    def ppf(self, quantiles: Floats) -> Floats:
        return self._mode + np.interp(quantiles, self._cumulative(), _CIRCLE)

    def natural(self) -> dict[str, float]:
        cos, sin = math.cos(self.mu), math.sin(self.mu)
        return {"cos(ta_)": self.kappa * cos, "sin(ta_)": self.kappa * sin}

    def update(self, natural: Mapping[str, float]) -> "VonMises":
        ahead, left = natural["cos(ta_)"], natural["sin(ta_)"]
        sign = -1 if ahead < 0 else 1
        return VonMises(sign * math.hypot(ahead, left), math.atan2(sign * left, abs(ahead)) + 0.0)

    def describe(self) -> dict[str, float]:
        return {"kappa": self.kappa, "mu": self.mu}

    @property
    def _mode(self) -> float:
        return self.mu + (np.pi if self.kappa < 0 else 0.0)

    def _cumulative(self) -> Floats:
        """The CDF from opposite the mode, which puts the thin part of the circle in the tails."""
        mass = np.cumsum(np.exp(abs(self.kappa) * (_MIDDLE_COSINES - 1)))
        return np.concatenate([[0.0], mass / mass[-1]])


@dataclass(frozen=True)
class Uniform(VonMises):
    """A von Mises whose kappa is 0, unless the formula has `cos(ta_)`."""

    kappa: float = 0.0
    terms: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def fit(cls, values: Floats) -> Self:
        return cls()
