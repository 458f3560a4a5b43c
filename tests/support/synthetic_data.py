"""Data with known answers, in the forms that the fits take."""

import numpy as np

from csrlm_analysis.stats.resampled import BootstrapGrid, FitData
from csrlm_analysis.stats.resampling import RESAMPLE_COUNT


def copying_chi_tilde(K, q, N):
    """The exact χ̃ of XX at J = 0."""
    b = 2.0
    for n in range(2, N):
        b = (1 + 2 / n) * b * q / (1 - (1 - q) * (1 - 2 * K / (K - 1) / n)) + 2
    return 1 + b / N


def draw_resamples(rng, exact, error, correlation=0.0, axis=1):
    """[resample, T, N]: a measurement of exact[T, N], then resamples. Noise is shared along `axis`."""
    independent = rng.standard_normal((1 + RESAMPLE_COUNT, *exact.shape))
    shared = rng.standard_normal(independent.shape).take([0], axis + 1)
    noise = error * (np.sqrt(1 - correlation) * independent + np.sqrt(correlation) * shared)
    noise[1:] += noise[0]
    return exact + noise


def make_fit_data(T, N, y, error):
    sizes, temperatures = np.meshgrid(np.array(N, float), T)
    return FitData(sizes.ravel(), temperatures.ravel(), y.reshape(len(y), -1), (error + 0 * sizes).ravel())


# Tc, ν, exponent, sizes, the scaling function, and the noise's correlation with its axis
COLLAPSE_CASES = {
    "falling": (0.96, 2.5, 0.8, [64, 128, 256, 512, 1024], lambda x: 1 / (1 + np.exp(1.2 * x)) + 0.05, 0, 1),
    "rising": (2.3, 1.0, 0.0, [12, 20, 30, 50], lambda x: 1.2 + np.tanh(0.15 * x), 0, 1),
    "negative exponent": (0.44, 1.5, -0.125, [24, 48, 100, 200], lambda x: 1 - 0.5 * np.arctan(x), 0, 1),
    "correlated in N": (1.1, 3.0, 0.7, [64, 256, 1000, 4096], lambda x: np.exp(-np.arcsinh(x)), 0.7, 1),
    "correlated in T": (1.0, 2.0, 1.75, [30, 90, 270], lambda x: 1 / (1 + (x - 0.5) ** 2 / 4), 0.5, 0),
}


def make_collapse_data(rng, case, noise=0.01, reduced_T=None):
    Tc, nu, exponent, N, scaling_function, correlation, axis = COLLAPSE_CASES[case]
    T = Tc * (1 + np.linspace(-0.18, 0.18, 19) + rng.uniform(-0.03, 0.03) if reduced_T is None else reduced_T)
    exact = np.array(N, float) ** exponent * scaling_function((T[:, None] - Tc) * np.array(N) ** (1 / nu))
    data = make_fit_data(T, N, draw_resamples(rng, exact, noise * exact, correlation, axis), noise * exact)
    return data, {"Tc": Tc, "nu": nu, "exponent": exponent}


TRANSITION_CASES = {  # the ensemble, sizes, and the noise's correlation with its axis
    "critical point": ("equilibrium", [64, 256, 1024], 0.0, 0),
    "critical point, correlated in T": ("equilibrium", [50, 200, 800], 0.3, 0),
    "critical range": ("growth", [256, 1024, 4096], 0.0, 1),
    "critical range, correlated in N": ("growth", [100, 400, 1600], 0.5, 1),
}


def make_transition_grid(rng, case, noise=0.005, T=None):
    ensemble, N, correlation, axis = TRANSITION_CASES[case]
    T, N = np.arange(0.6, 1.5, 0.02) + rng.uniform(0, 0.02) if T is None else T, np.array(N)
    x = (T[:, None] - 1) * N**0.4
    curves = {"binder": 0.5 - 0.5 * np.tanh(x / 2), "correlation_ratio": 0.55 - 0.3 * np.arctan(x)}
    expected = dict.fromkeys(["chi", "chi_tilde", "M", *curves], 1.0)
    if ensemble == "equilibrium":
        u = np.arcsinh(x)  # χ̃ tends to N below Tc, and to a constant above it
        chi = N**0.8 * np.exp(-1.25 * u - 0.75 * np.hypot(u, 1))
        curves |= {"chi": chi / 3, "chi_tilde": chi, "M": 0.5 * np.sqrt(chi / N)}
    else:  # a constant plus a power of N, whose exponent passes through zero

        def compute_power_curve(Tc, sign):
            power = sign * 2.0 * np.tanh(2 * (Tc - T[:, None]))
            return 3 + ((N / N[0]) ** power - 1) / power

        curves |= {
            "chi": compute_power_curve(1.1, 1) / 3,
            "chi_tilde": compute_power_curve(1.1, 1),
            "M": compute_power_curve(0.9, -1) ** -0.5,
        }
        expected |= {"chi": 1.1, "chi_tilde": 1.1, "M": 0.9}
    errors = {
        name: noise * (2 if name in ("binder", "correlation_ratio") else y) for name, y in curves.items()
    }
    if ensemble == "growth":  # b passes ½ at 1.1, between sizes a factor of 4 apart
        curves["decay_margin"] = 4 ** (0.5 - 0.5 * (T[:, None] / 1.1) ** 4 + 0 * N) - 1
        errors["decay_margin"], expected["decay_exponent"] = 4 * noise, 1.1
    values = {name: draw_resamples(rng, y, errors[name], correlation, axis) for name, y in curves.items()}
    values["log_ratio"] = np.full(values["M"].shape, np.log(4))
    return BootstrapGrid(ensemble, T, N, values), expected


def make_scaling_data(rng, law, noise=0.005):
    """χ̃ = N^a F(N/ξ) above Tc = 1, with ν or b drawn anew for each set."""
    T, N = np.arange(1.02, 1.5, 0.02), 2 ** np.arange(6, 13)
    tau = T[:, None] - 1
    xi = tau ** -rng.uniform(1.5, 3) if law == "power law" else 0.05 * np.exp(rng.uniform(1.5, 3) / tau**0.5)
    exact = (N / (1 + (N / xi) ** 0.7) ** (1 / 0.7)) ** 0.85
    return make_fit_data(T, N, draw_resamples(rng, exact, noise * exact, 0.3), noise * exact)
