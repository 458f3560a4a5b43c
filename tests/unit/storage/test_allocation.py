"""Any sequence of jobs and stops on one file: nothing finished is lost, and each job gets its samples."""

from pathlib import Path
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from csrlm.cli.outputs import RunOutputs
from csrlm_analysis import open_result

from support.commands import call_run

blocks = st.fixed_dictionaries(
    {
        "temperatures": st.lists(st.sampled_from([0.5, 1.0, 2.0]), min_size=1, max_size=2),
        "q": st.sampled_from([0.5, 0.5, 0.5, 0]),
        "lengths": st.lists(st.sampled_from([4, 9, 20_000]), min_size=1, max_size=2),
        "replicas": st.sampled_from([1, 20, 32, 50, 70]),
    }
).filter(lambda block: block["q"] or 20_000 not in block["lengths"])


def read_samples():
    """Returns each replica's magnetization in growth, and the number of samples of each row."""
    values, counts = {}, {}
    with open_result("run.h5") as result:
        for series in map(result.series, result.job.grid.q):
            for (i, T), (k, N) in ((x, y) for x in enumerate(series.T) for y in enumerate(series.N)):
                counts[series.q, T, N] = series.replicas[i, k]
                if series.q and series.replicas[i, k]:
                    samples = result.samples(series.q, T, N)
                    values |= {(T, N, r): M for r, M in zip(samples.replica, samples.M, strict=True)}
    return values, counts


@settings(max_examples=30)
@given(st.lists(st.tuples(st.lists(blocks, min_size=1, max_size=3), st.booleans()), min_size=2, max_size=4))
def test_runs_only_ever_add_samples(runs):
    Path("run.h5").unlink(missing_ok=True)
    values, counts, write_result = {}, {}, RunOutputs.write_result

    def write_and_stop(outputs, result):
        write_result(outputs, result)
        outputs._token.request_stop("a test")

    for job, is_stopped in runs:
        tables = ("[[grid]]\n" + "".join(f"{key} = {x}\n" for key, x in block.items()) for block in job)
        Path("run.toml").write_text('output = "run.h5"\n' + "".join(tables))
        with patch.object(RunOutputs, "write_result", write_and_stop if is_stopped else write_result):
            status, _, err = call_run("run.toml")
        assert status == 0 or (is_stopped and status == 75), err
        earlier_values, earlier_counts, (values, counts) = values, counts, read_samples()
        assert earlier_values.items() <= values.items()
        assert all(counts.get(row, 0) >= count for row, count in earlier_counts.items())
        if status == 0:
            for block in job:
                rows = [(block["q"], T, N) for T in block["temperatures"] for N in block["lengths"]]
                assert min(counts[row] for row in rows) >= block["replicas"]
            assert ", 0 new samples" in call_run("run.toml").out
