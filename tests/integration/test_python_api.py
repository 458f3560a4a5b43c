"""The functions that docs/python.md describes."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import csrlm
import csrlm_analysis
from csrlm.errors import InsufficientDataError

from support.commands import call_csrlm


def test_series_samples_and_plot_agree(small_file):
    with csrlm_analysis.open_result(small_file) as result:
        series, samples = result.series(0.02), result.samples(q=0.02, T=1.0)
        assert samples.jackknife(lambda m: 1.5 - 0.5 * m.M4 / m.M2**2) == pytest.approx(
            [x[6, -1] for x in series["binder"]]
        )
        assert samples.mean(samples.M) == pytest.approx([x[6, -1] for x in series["M"]])
        assert (samples["counts"].sum(axis=1) == 256).all()
        axes = Figure().add_subplot()
        csrlm_analysis.plot("M-T", result, q=0.02, N=256, axes=axes)
    assert (axes.lines[0].get_ydata() == series["M"].value[:, -1]).all()


@pytest.mark.parametrize("q", [0, 0.02])
def test_the_documented_moments_exist(small_file, q):
    with csrlm_analysis.open_result(small_file) as result:
        samples = result.samples(q=q, T=1.0)
    for name in ("reached", "M", "M2", "M4", "unequal", "structure", "E", "E_variance"):
        value, _ = samples.jackknife(lambda m, name=name: getattr(m, name) * m.K * m.T / m.N)
        assert np.isfinite(value) == (q == 0 or not name.startswith("E"))
    with pytest.raises(AttributeError, match="no moment 'M3'"):
        samples.jackknife(lambda m: m.M3)


def test_a_figure_without_data_raises_insufficient_data_error(small_file):
    with csrlm_analysis.open_result(small_file) as result, pytest.raises(InsufficientDataError, match="FSS"):
        csrlm_analysis.plot("FSS", result, q=0.7)


def test_every_public_name_resolves():
    assert [
        getattr(csrlm_analysis, name).__name__ for name in csrlm_analysis.__all__
    ] == csrlm_analysis.__all__


def test_a_stored_replica_is_regrown_by_its_index(small_file):
    with csrlm_analysis.open_result(small_file) as result:
        stored = result.samples(q=0.02, T=1.0)["sentences"][37]
    assert (csrlm.regrow(small_file, 37, q=0.02, T=1.0)[0] == stored).all()
    expected = "".join("AB"[letter] for letter in stored) + "\n"
    arguments = "sample", "--q", 0.02, "--T", 1, "--replica", 37
    assert call_csrlm(*arguments, "--from", small_file).out == expected
    assert call_csrlm(*arguments, "--N", 256, "--output", "one.npy").status == 0
    assert (np.load("one.npy")[0] == stored).all()
    assert call_csrlm(*arguments, "--N", 256, "--output", "one.npy").status == 2
