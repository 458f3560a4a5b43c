"""The general model keys in jobs, in `sample`, and in the analysis."""

import numpy as np
import pytest

import csrlm
from csrlm_analysis import open_result

from support.commands import call_analyze, call_csrlm, call_run, read_analysis_json, read_table, run_job
from support.jobs import make_job_toml, write_job

POINT = {"T": 0.8, "q": 0.1, "count": 3}


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ("coupling=[[1,0],[0]]", "model.coupling[1] = [0]: expected a list of 2"),
        ("coupling=[[1,nan],[0,1]]", "model.coupling[0][1] = nan"),
        ("field=1,2,3", "because K = 2"),
        ("field=[true,0]", "model.field[0] = true"),
        ("distance_weights=[]", "0 entries"),
        ("distance_weights=1 s=0.9", "omit model.s"),
        ("growth_matrix=[[[1,0],[0,0]],[[0.5,0],[0,0.4]]]", "model.growth_matrix[1] sums to 0.9"),
        ("growth_matrix=[[[1,0],[0,0]],[[1.5,0],[-0.5,0]]]", "model.growth_matrix[1][1][0] = -0.5"),
        ("growth_matrix=[[[1,0],[0,0]],[[0,0],[0,1]]] rule=XX", "omit model.rule"),
        ("initial_sentence=0,2", "model.initial_sentence[1] = 2"),
        ("initial_sentence={letter=0,length=16}", "shorter than every"),
        ("initial_sentence={letter=0}", "letter = 0, length = 64"),
        ("acceptance=heat", '"metropolis" or "glauber"'),
        ("coupling=[[1,2],[0,1]]", "[0][1] differs from [1][0]"),
    ],
)
def test_an_invalid_entry_is_named(options, expected_text):
    settings = [x for option in options.split() for x in ("--set", f"model.{option}")]
    status, _, err = call_run(*write_job(make_job_toml(1.0, [0, 0.1], 16, 8), "run.h5"), *settings)
    assert status == 2 and expected_text in err


def test_defaults_and_equal_spellings_give_the_same_sentences():
    defaults = {
        "coupling": np.eye(2),
        "field": [0, 0],
        "growth_matrix": np.full((2, 2, 2), 0.25),
        "acceptance": "Metropolis",
    }
    assert (csrlm.sample(50, **POINT, **defaults) == csrlm.sample(50, **POINT)).all()
    first, second = (
        csrlm.sample(50, **POINT, initial_sentence=x) for x in (np.ones(4, int), {"letter": 1, "length": 4})
    )
    assert (first == second).all()


def test_a_job_the_api_and_the_command_agree_at_several_lengths():
    model = {"J": -1, "field": [0.2, 0], "distance_weights": [1, -0.5], "initial_sentence": [0, 1], "t": 0.2}
    snapshots = csrlm.sample([12, 30], **POINT, **model)
    assert all((snapshots[N] == csrlm.sample(N, **POINT, **model)).all() for N in (12, 30))
    regrown = csrlm.regrow(run_job(make_job_toml(0.8, 0.1, [12, 30], 3, **model)), 0, count=3)
    with open_result("run.h5") as result:
        assert (regrown == snapshots[30]).all() and (
            result.samples()["sentences"] == regrown[regrown[:, -1] < 255]
        ).all()
    options = "--T 0.8 --q 0.1 --count 3 --N 12 30 --J -1 --field 0.2,0 --t 0.2"
    options += " --distance_weights 1,-0.5 --initial_sentence 0,1"
    assert call_csrlm("sample", *options.split(), "--output", "a.npz").status == 0
    assert all((np.load("a.npz")[str(N)] == snapshots[N]).all() for N in (12, 30))
    assert len(call_csrlm("sample", *options.split()).out.splitlines()) == 6


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ({"field": [0.05, 0]}, ["chi_connected", "decay_exponent"]),
        ({"initial_sentence": [0, 0, 1]}, ["chi_connected", "decay_exponent"]),
        ({"J": -1}, ["chi_staggered", "binder_staggered"]),
        (
            {"coupling": [[1, 0.2], [0.2, 1]]},
            ["chi", "chi_tilde", "M", "binder", "correlation_ratio", "decay_exponent"],
        ),
    ],
    ids=str,
)
def test_estimators_use_the_right_quantity_or_decline(model, expected):
    run_job(make_job_toml([0.4, 0.6, 0.8, 1.0, 1.2, 2.0], 0.05, [16, 64, 256], 256, **model))
    [series] = read_analysis_json("critical", "run.h5")["series"]
    assert [x["quantity"] for x in series["estimates"]] == expected
    assert bool(read_analysis_json("diagnose", "run.h5")["readings"]) == ("chi" in expected)
    assert ("locates no transition" in call_analyze("collapse", "run.h5", "--quantity", "binder").err) != (
        "chi" in expected
    )
    assert call_analyze("report", "run.h5").status == 0


def test_a_field_alone_orders_nothing():
    """χ̃ grows as N and m persists, but only through their means."""
    run_job(make_job_toml([0.3, 0.6, 1.0, 2.0], 0.3, [64, 256, 1024], 2000, J=0, field=[1, 0]))
    [series] = read_analysis_json("critical", "run.h5")["series"]
    assert [x["T_low"] for x in series["estimates"]] == [None, None]
    assert call_analyze("plot", "run.h5", "--kind", "FREQ-T", "CONNECTED-T").out.count(".pdf") == 2
    assert all(row["chi_connected"] < 1.1 < row["chi_tilde"] for row in read_table("run.h5"))


def test_the_staggered_quantities_equal_those_of_the_equivalent_ferromagnet():
    """Flipping every second letter maps weights of alternating sign to positive ones."""
    weights, T = [d**-1.5 for d in range(1, 17)], [1.0, 1.6]
    alternating = [w * (-1) ** k for k, w in enumerate(weights)]
    expected = read_table(run_job(make_job_toml(T, 0, 32, 1024, distance_weights=weights), "plain.h5"))
    rows = read_table(run_job(make_job_toml(T, 0, 32, 1024, J=-1, distance_weights=alternating)))
    for row, plain in zip(rows, expected, strict=True):
        for name, other in {
            "M_staggered": "M",
            "binder_staggered": "binder",
            "chi_staggered": "chi_tilde",
        }.items():
            assert abs(row[name] - plain[other]) < 4 * np.hypot(row[f"{name}_err"], plain[f"{other}_err"])
        assert abs(row["M"] - plain["M"]) > 4 * np.hypot(row["M_err"], plain["M_err"])
