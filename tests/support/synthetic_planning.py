"""A growing model with a known decay exponent, whose replicas cost nothing to draw."""

from functools import partial

import numpy as np

from csrlm_analysis.fitting.crossing import find_crossing
from csrlm_analysis.fitting.decay_threshold import fit_decay_threshold
from csrlm_analysis.fitting.planning import Progress, Stage, plan_transition
from csrlm_analysis.fitting.transitions import Transition, get_estimators
from csrlm_analysis.stats.resampled import BootstrapGrid
from csrlm_analysis.stats.resampling import compute_bootstrap_totals

LENGTHS = np.array([2048, 4096])


class SyntheticModel:
    """b rises through ½ at `Tc` as steeply as in real runs, and m is Gaussian at both lengths."""

    def __init__(self, rng):
        self._rng, self.Tc, self._steepness = rng, rng.uniform(0.4, 1.8), rng.uniform(5, 16)
        self._curvature = rng.uniform(0.5, 4)  # of ln b against ln T
        self._products = {}  # by T: m′·m and m′², as [2, replica]

    @property
    def cost(self):
        return sum(x.shape[1] for x in self._products.values())

    def run_replicas(self, T, count):
        b = 0.5 * np.exp(self._steepness * np.arctan(self._curvature * np.log(T / self.Tc)) / self._curvature)
        a = 1 - 2 * b + np.log1p(np.exp(4 * min(2 * b - 1, 50))) / 2.4 * min(2 * b, 1) if b < 1.5 else 0
        earlier = self._products.get(T, np.empty((2, 0)))
        early, noise = self._rng.standard_normal((2, max(count - earlier.shape[1], 0)))
        late = 2**-b * early + np.sqrt(max(2 ** (min(a, 1 - b) - 1) - 4**-b, 2 ** (-1) - 4**-b, 1e-5)) * noise
        self._products[T] = np.hstack([earlier, [early * late, early**2]])

    def analyse(self):
        T = np.array(sorted(self._products))
        totals = np.array([compute_bootstrap_totals([x := self._products[t]], x.shape[1]) for t in T])
        margin = (np.sqrt(2) * totals[:, 0] / totals[:, 1] - 1).T
        grid = BootstrapGrid("growth", T, LENGTHS, {"decay_margin": np.stack([np.nan * margin, margin], -1)})
        counts = np.array([[self._products[t].shape[1]] * 2 for t in T])
        return Progress(grid, counts), Transition(
            get_estimators("growth")[-1],
            {(4096,): find_crossing(T, margin, fit_root=partial(fit_decay_threshold, np.log(2)))},
        )


def run_planned_trial(rng, target, first_temperatures=(0.1, 0.2, 0.4, 0.8, 1.6, 3.2), max_round_count=30):
    """Returns the final error in units of the stated one, the replicas, and the number of runs."""
    model = SyntheticModel(rng)
    for T in first_temperatures:
        model.run_replicas(T, 64)
    for round_count in range(1, max_round_count):
        progress, transition = model.analyse()
        if (proposal := plan_transition(progress, transition, target)).stage == Stage.MET:
            return (transition.T.value - model.Tc) / transition.T.error, model.cost, round_count
        for request in proposal.requests:
            for T in request.temperatures:
                model.run_replicas(T, request.replicas)
    raise AssertionError(f"{proposal} at Tc = {model.Tc}: {transition.T}")


def find_uniform_cost(seed, target, low=0.1, high=3.2):
    """Returns the replicas of the cheapest even grid that meets the target, chosen with hindsight."""
    costs = []
    for temperature_count in (12, 16, 24, 32, 48, 64, 96, 128, 192):
        model, count = SyntheticModel(np.random.default_rng(seed)), 16
        while temperature_count * count < min(costs, default=4e6):
            for T in np.linspace(low, high, temperature_count):
                model.run_replicas(T, count)
            if model.analyse()[1].T.error <= target:
                costs.append(model.cost)
            count = round(1.5 * count)
    return min(costs)
