"""The finite-size scaling collapse, on data with known parameters."""

from dataclasses import replace

import numpy as np
import pytest

from csrlm.errors import InputError, InsufficientDataError
from csrlm_analysis.fitting.collapse import CollapseFailure, fit_collapse
from csrlm_analysis.fitting.collapse_model import FixedParameters
from csrlm_analysis.fitting.collapse_noise import NoiseModel

from support.synthetic_data import COLLAPSE_CASES, draw_resamples, make_collapse_data, make_fit_data


def test_collapse_finds_known_parameters():
    rng = np.random.default_rng(1)
    for case in COLLAPSE_CASES:
        data, expected = make_collapse_data(rng, case)
        fit = fit_collapse({"y": data})
        for name, value in expected.items():
            assert abs(fit[name].value - value) < 4 * fit[name].error, (case, name)


def test_fixed_parameters_are_kept_and_wrong_ones_do_not_collapse():
    data, expected = make_collapse_data(np.random.default_rng(2), "falling")
    fit = fit_collapse(
        {"y": data}, FixedParameters(Tc=expected["Tc"], gamma=expected["nu"] * expected["exponent"])
    )
    assert fit["Tc"] == (0.96, 0) and fit["gamma"].value == pytest.approx(2.0)
    assert fit.is_good_fit
    wrong_fit = fit_collapse({"y": data}, FixedParameters(0.96, 2.29, 0.8))
    assert not wrong_fit.is_good_fit and not wrong_fit.failure_reason


def test_corrections_to_scaling_are_not_a_good_fit():
    data, _ = make_collapse_data(np.random.default_rng(2), "falling")
    assert not fit_collapse({"y": replace(data, y=data.y * (1 + 20 / data.N))}).is_good_fit


def test_data_without_size_dependence_have_a_failure_reason():
    data, _ = make_collapse_data(np.random.default_rng(2), "falling")
    y = data.T + 0.01 * np.random.default_rng(2).standard_normal(data.y.shape)
    fit = fit_collapse(
        {"y": replace(data, y=y, error=np.full(len(data.T), 0.01))}, FixedParameters(Tc=1, exponent=0)
    )
    assert fit.failure_reason == CollapseFailure.NU_UNDETERMINED
    assert np.isnan(fit["nu"].error) and not fit.is_good_fit


def test_insufficient_data_are_distinguished_from_invalid_parameters():
    data, _ = make_collapse_data(np.random.default_rng(2), "falling")
    with pytest.raises(InsufficientDataError, match="only one size, 64"):
        fit_collapse({"y": data.select(data.N == 64)})
    with pytest.raises(InputError, match="nu = 0") as error:
        fit_collapse({"y": data}, FixedParameters(nu=0))
    assert error.type is InputError


def create_table(rng, T, N, compute_y, error, shared_axis=None):
    """Returns one measurement with stated errors. Its noise is constant along `shared_axis`."""
    exact = compute_y(np.array(T)[:, None], np.array(N, float))
    error = error(exact) if callable(error) else error
    y = draw_resamples(rng, exact, error, shared_axis is not None, shared_axis or 0)
    return make_fit_data(T, N, y[:1], error)


def fit_table(data, noise_model=NoiseModel.STATED_ERRORS, **fixed):
    return fit_collapse(
        data if isinstance(data, dict) else {"y": data}, FixedParameters(**fixed), noise_model
    )


def assert_close(estimate, expected, max_error):
    assert abs(estimate.value - expected) < 3.5 * estimate.error < 3.5 * max_error, estimate


def compute_binder(T, N):
    return 0.5 - 0.45 * np.tanh((T - 2.269) * N / 2)


def test_the_master_curve_follows_a_step_in_a_wide_scan():
    T = [*np.arange(1.5, 2.15, 0.1), *np.arange(2.2, 2.345, 0.012), *np.arange(2.4, 3.05, 0.1)]
    fit = fit_table(
        create_table(np.random.default_rng(1), T, [16, 32, 64, 128, 256], compute_binder, 0.002), exponent=0
    )
    assert fit.is_good_fit
    assert_close(fit["nu"], 1, 0.01)
    assert_close(fit["Tc"], 2.269, 1e-4)


def test_the_master_curve_follows_a_scan_over_decades():
    T, N = 1 - np.logspace(-1, -6, 21), 4 ** np.arange(7, 11)
    data = create_table(
        np.random.default_rng(1), T, N, lambda T, N: (1 + (1 - T) * N) ** -0.8, lambda y: 0.003 * y
    )
    fit = fit_table(data, Tc=1)
    assert fit.is_good_fit
    assert_close(fit["nu"], 1, 0.01)


def test_errors_allow_for_noise_that_is_common_to_a_size():
    rng, T, z_scores = np.random.default_rng(1), np.linspace(2.255, 2.283, 21), []
    for _ in range(8):
        fit = fit_table(
            create_table(rng, T, [16, 32, 64, 128], compute_binder, 0.002, shared_axis=0), exponent=0
        )
        assert fit.row_correlation > 0.5 and fit["Tc"].error < 5e-4
        z_scores.append((fit["Tc"].value - 2.269) / fit["Tc"].error)
    assert np.abs(z_scores).max() < 3.5  # independent rows would give errors √21 times smaller


@pytest.mark.parametrize("fixed", [{"correction": True}, {"omega": 0.8}])
def test_a_fitted_correction_to_scaling_recovers_the_true_parameters(fixed):
    def compute_y(T, N):
        return compute_binder(T, N / 8) * (1 + 0.4 * N**-0.8)

    data = create_table(
        np.random.default_rng(1), np.linspace(2.1, 2.44, 25), [16, 32, 64, 128, 256], compute_y, 3e-4
    )
    plain, fit = fit_table(data, exponent=0), fit_table(data, exponent=0, **fixed)
    assert abs(plain.values["Tc"] - 2.269) > 10 * plain.errors["Tc"].statistical and not plain.is_good_fit
    assert_close(plain["Tc"], 2.269, 0.01)  # the drift covers the bias
    assert fit.is_good_fit
    assert_close(fit["Tc"], 2.269, plain["Tc"].error / 2)
    assert_close(fit["nu"], 1, 0.02)


def test_a_joint_fit_shares_tc_and_nu():
    rng, T, N = np.random.default_rng(1), np.linspace(2.2, 2.34, 15), [16, 32, 64]
    datasets = {
        "U": create_table(rng, T, N, compute_binder, 0.002),
        "X": create_table(
            rng, T, N, lambda T, N: N**1.75 / (1 + ((T - 2.269) * N - 1) ** 2 / 9), lambda y: 0.01 * y
        ),
    }
    fit = fit_table(datasets, exponent=(0, None))
    assert fit["exponent"] == (0, 0)
    assert_close(fit["Tc"], 2.269, 3e-4)
    assert_close(fit["gamma_X"], 1.75, 0.05)
    with pytest.raises(InputError, match="one value for each quantity"):
        fit_table(datasets, exponent=0)


def test_data_without_errors_take_them_from_the_residuals():
    data = create_table(
        np.random.default_rng(1), np.linspace(2.2, 2.34, 15), [16, 32, 64], compute_binder, 0.002
    )
    fit = fit_table(replace(data, error=np.ones(len(data.T))), NoiseModel.NO_ERRORS, exponent=0)
    assert np.isnan(fit.p_value) and fit.data.error == pytest.approx(0.002, rel=0.4)
    assert_close(fit["Tc"], 2.269, 3e-4)
