"""The argument types that the Python API accepts, and its errors."""

import re
import shutil

import h5py
import numpy as np
import pytest
from matplotlib.figure import Figure

import csrlm
from csrlm.errors import InputError
from csrlm_analysis import open_result, plot

from support.commands import call_analyze, call_csrlm, parse_csv, run_job
from support.jobs import make_job_toml
from support.result_files import read_datasets

POINT = {"N": 64, "T": 0.9, "q": 0.3, "count": 100, "first": 200, "s": 0.9, "J": 0.3}


@pytest.fixture
def result(small_file):
    with open_result(small_file) as result:
        yield result


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("first", np.uint8(200)),
        ("first", 200.0),
        ("N", np.array(64)),
        ("q", np.float32(0.3)),
        ("T", np.float32(0.3) * 3),
        ("J", np.float32(0.3)),
        ("J", np.float16(0.3)),
        ("J", 0.1 + 0.2),
        ("s", 0.3 * 3),
        ("s", np.array(0.3) * 3),
    ],
)
def test_each_spelling_of_a_number_gives_the_same_sentences(name, value):
    np.testing.assert_array_equal(csrlm.sample(**POINT | {name: value}), csrlm.sample(**POINT))


def read_sentences(path):
    with open_result(path) as result:
        return result.samples()["sentences"]


@pytest.mark.parametrize("s", [1 / 3, 0.90000000001])
def test_a_long_decimal_keeps_the_stream_of_its_job(s):
    expected = read_sentences(run_job(make_job_toml(0.9, 0.3, 64, 8, s=s)))
    np.testing.assert_array_equal(csrlm.sample(64, T=0.9, q=0.3, count=8, s=s), expected)


def test_a_job_with_a_rounding_error_keeps_its_stream():
    job = make_job_toml(0.9, 0.3, 64, 64, s=0.3 * 3)
    expected = read_sentences(path := run_job(job))
    assert np.packbits(expected[0]).tobytes().hex() == "1f8402450e189193"  # stream version 1
    assert (expected != csrlm.sample(64, T=0.9, q=0.3, count=64, s=0.9)).any()
    np.testing.assert_array_equal(csrlm.regrow(path, 0, count=64), expected)

    with h5py.File(path, "r+") as file:
        file["growth/q=0.3/done"][0, 0] = 0
    np.testing.assert_array_equal(read_sentences(run_job(job)), expected)
    run_job(job, path, "--set", "replicas=128")
    shards = [run_job(job, f"{k}.h5", "--set", "replicas=128", "--shard", f"{k}/2") for k in (1, 2)]
    assert call_csrlm("merge", "merged.h5", *shards).status == 0
    assert read_datasets("merged.h5") == read_datasets(path)


def test_regrow_takes_numpy_scalars_and_the_home_directory(small_file, tmp_path, monkeypatch):
    expected = csrlm.sample(256, T=0.76, q=0.02, count=100, first=200)
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copy(small_file, "copy.h5")
    point = {"q": np.float32(0.02), "T": np.float32(0.76), "count": np.uint8(100)}
    for replica in (np.uint8(200), 200.0):
        np.testing.assert_array_equal(csrlm.regrow("~/copy.h5", replica, **point), expected)
    assert call_csrlm("sample", "--from=~/copy.h5", "--q", 0.02, "--T", 1).status == 0


def test_single_precision_values_select_grid_points(result):
    assert result.series(np.float32(0.02)) is result.series(0.02)
    figure = plot("M-N", result, q=np.float32(0.02), T=np.float32([0.76, 0.82]), axes=Figure().add_subplot())
    assert len(figure.axes[0].lines) == 2


@pytest.mark.parametrize("q", [0, 0.02])
def test_mean_averages_over_the_replica_axis(result, q):
    samples = result.samples(q, 1.0)
    values = np.random.default_rng(0).random((1024, 16))
    expected = np.transpose([samples.mean(column) for column in values.T])
    np.testing.assert_allclose(expected[0], values.mean(axis=0))
    for estimate in (samples.mean(values), samples.mean(values.T), samples.mean(values, axis=0)):
        np.testing.assert_allclose(estimate, expected)
    ratio = samples.mean(values, samples.M, then=np.divide)
    np.testing.assert_allclose(ratio.value, expected[0] / samples.M.mean())


def test_mean_refuses_an_ambiguous_axis():
    with open_result(run_job(make_job_toml(1.0, 0.1, 64, 64))) as result:
        samples = result.samples()
    with pytest.raises(InputError, match="ambiguous; pass axis"):
        samples.mean(letters := samples["sentences"])
    np.testing.assert_allclose(samples.mean(letters, axis=0).value, letters.mean(axis=0))

    with open_result(run_job(make_job_toml(1.0, 0.1, 100, 100), "stored.h5")) as result:
        samples = result.samples()
    with pytest.raises(InputError, match="ambiguous"):
        samples.mean(samples["sentences"])  # 64 stored replicas of 100 sites


def test_a_histogram_is_drawn_with_as_many_replicas_as_bins():
    with open_result(run_job(make_job_toml(1.0, 0.1, 16, 50))) as result:
        figure = plot("HIST", result, axes=Figure().add_subplot())
    heights = figure.axes[0].patches[0].get_data().values
    assert len(heights) == 50 and heights.min() == 0 < heights.max()


def test_arithmetic_on_stored_integers_does_not_wrap(result):
    samples = result.samples(0.02, 0.3)
    counts, spins = samples["counts"], 2 * samples["sentences"] - 1
    np.testing.assert_array_equal(abs(counts[:, 0] - counts[:, 1]), (256 * samples.M).round())
    np.testing.assert_array_equal(spins.sum(axis=1), (counts[:, 1] - counts[:, 0])[:64])
    assert (counts**4).max() == 256**4


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("FSS", {"Tc": 0.96, "nu": 2.5, "gamma": 2.05}),
        ("FSS", {"Tc": 0.96, "nu": 2.5, "exponent": 0, "quantity": "binder"}),
        ("M-N", {"T": 1.0, "fit": "10:100"}),
        ("RANK", {"T": 1.0, "M": ":0.5"}),
    ],
)
def test_plot_takes_the_options_of_the_command(result, small_file, tmp_path, kind, options):
    arguments = [f"--{name}={value}" for name, value in options.items()]
    call_analyze("plot", small_file, "--kind", kind, "--q", 0.02, *arguments, "--output", "a.png", "--csv")
    figure = plot(kind, result, q=0.02, axes=Figure().add_subplot(), **options)
    expected = [(row["x"], row["y"]) for row in parse_csv((tmp_path / "a.csv").read_text())]
    assert [tuple(point) for line in figure.axes[0].lines for point in line.get_xydata()] == expected


@pytest.mark.parametrize(
    ("call", "expected_message"),
    [
        (lambda _: csrlm.sample(16, T=1, q=0.5, first=1.5), "first = 1.5"),
        (lambda _: csrlm.sample(16, T=1, q=0.5, count=0), "count = 0"),
        (lambda _: csrlm.regrow(None, 0), "file = None"),
        (lambda x: csrlm.regrow(x.file.path, "3", q=0.02, T=1), "replica = '3'"),
        (lambda x: csrlm.regrow(x.file.path, 3, q=[0.02], T=1), "q = [0.02]"),
        (lambda _: open_result(3), "path = 3"),
        (lambda x: x.series("low"), "q = 'low'"),
        (lambda x: x.series(0.02)["U"], "no column 'U'; choose from reached"),
        (lambda x: x.samples(0.02, 1)["energy"], "dataset 'energy'; choose from counts"),
        (lambda x: x.samples(0.02, 1)["moments"], "dataset 'moments'"),
        (lambda x: x.samples(0.02, 1).jackknife("M"), "formula = 'M'"),
        (lambda x: x.samples(0.02, 1).jackknife(lambda m: m.M.mean()), "formula returned"),
        (lambda x: x.samples(0.02, 1).mean(np.ones(10)), "all 1024 replicas"),
        (lambda x: x.samples(0.02, 1).mean(np.ones((1024, 2)), axis=1), "axis = 1"),
        (lambda x: x.samples(0.02, 1).mean("M"), "values of type str"),
        (lambda x: x.samples(0.02, 1).mean(np.ones(1024), np.ones(1024)), "`then`"),
        (lambda x: x.samples(0.02, 1).mean(np.ones((1024, 2)), then=lambda m: m.sum(-1)), "then returned"),
        (lambda x: plot("M-N", x, fit="10"), "fit = '10'"),
        (lambda x: plot("M-N", x, fit=(100, 10)), "fit = (100, 10)"),
        (lambda x: plot("RANK", x, M=0.9), "M = 0.9"),
        (lambda x: plot("M-T", x, against="T"), "against = 'T'"),
        (lambda x: plot("FSS", x, quantity="U"), "quantity = 'U'"),
        (lambda x: plot("FSS", x, Tc="high"), "Tc = 'high'"),
        (lambda x: plot("CONF", x, letters=0), "letters = 0"),
        (lambda x: plot("M-T", x, log_y="no"), "log_y = 'no'"),
        (lambda x: plot("M-T", x, logy=True), "no option 'logy'"),
        (lambda x: plot("M-T", x, q=0.02, axes=Figure()), "axes = "),
        (lambda x: plot(x, x), "plot takes a kind"),
    ],
)
def test_an_invalid_argument_is_named(result, call, expected_message):
    with pytest.raises(InputError, match=re.escape(expected_message)):
        call(result)


def test_a_closed_result_keeps_its_estimates_and_refuses_reads(small_file):
    with open_result(small_file) as result:
        expected = result.series(0.02)["M"].value.copy()
    np.testing.assert_array_equal(result.series(0.02)["M"].value, expected)
    for read in (
        lambda: result.series(0.7),
        lambda: result.samples(0.02, 1.0),
        lambda: plot("HIST", result, q=0.02),
    ):
        with pytest.raises(InputError, match="is closed"):
            read()
