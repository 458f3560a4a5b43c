"""Job files as users write them."""

from pathlib import Path

import pytest

from csrlm.config.job_file import read_job_file
from csrlm.errors import InputError

VALID_JOB = """seed = 1
replicas = 10000
[model]
rule = "YZ"
J = 1.0
[grid]
temperatures = [0.1, 0.2, 0.3]
q = [0.1]
lengths = [8, 16]
"""


def parse_text(text, *overrides):
    Path("job.toml").write_bytes(text.encode())
    return read_job_file(Path("job.toml"), overrides).jobs[0]


@pytest.mark.parametrize(
    ("original", "variant"),
    [
        ("seed", "\ufeffseed"),
        ("\n", "\r\n"),
        ('"YZ"', '"yz"'),
        ("J = 1.0", "J = 1"),
        ("10000", "1e4"),
        ("[0.1, 0.2, 0.3]", "[0.3, 0.1, 0.2, 0.1]"),
        ("[0.1, 0.2, 0.3]", "{ start = 0.1, stop = 0.3, step = 0.1 }"),
        ("[0.1, 0.2, 0.3]", "[0.30000000000000004, { start = 0.3, stop = 0.1, step = -0.1 }]"),
        ("q = [0.1]", "q = 0.1"),
        ("[8, 16]", "[16.0, 8]"),
        ("[8, 16]", "{ start = 8, stop = 20, factor = 2 }"),
        ("[8, 16]", "{ start = 16, stop = 8, factor = 0.5 }"),
        ("[0.1, 0.2, 0.3]", '"0.1:0.3:0.1"'),
        ("[grid]", "[[grid]]"),
        ("[grid]", "[grid]\nreplicas = 10000"),
    ],
)
def test_equivalent_spellings_give_the_same_job(original, variant):
    assert repr(parse_text(VALID_JOB.replace(original, variant))) == repr(parse_text(VALID_JOB))


def test_overrides_need_no_quotes_or_brackets():
    job = parse_text(VALID_JOB, "model.s=0.7", "model.rule=xx", "grid.q=0.2,0.1", "replicas=5")
    assert (job.model.s, job.model.rule, job.grid.q, job.replicas) == (0.7, "XX", (0.1, 0.2), 5)


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("temperatures=0.1:0.5:0.2", (0.1, 0.3, 0.5)),
        ("temperatures=10:20:05", (10, 15, 20)),
        ("temperatures=0.05, 1:2:0.5,3", (0.05, 1, 1.5, 2, 3)),
        ("temperatures=[1:2:1]", (1, 2)),
        ("lengths=16:256:x4", (16, 64, 256)),
        ("lengths=10:30:*1.5", (10, 15, 22)),
        ("q=1e-3:0.1:x10", (0.001, 0.01, 0.1)),
    ],
)
def test_overrides_take_ranges(override, expected):
    grid = parse_text(VALID_JOB, f"grid.{override}").grid
    assert getattr(grid, override.partition("=")[0]) == expected


SCAN = """replicas = 10
[scan]
K = [2, 3]
s = { start = 0.6, stop = 1.2, step = 0.3 }
[[grid]]
temperatures = [1, 2]
q = 0.1
lengths = 16
[[grid]]
temperatures = 1.5
q = 0.1
lengths = 16
replicas = 99
model = { K = 2, s = 0.9 }
"""


def test_a_scan_has_a_job_for_each_model():
    Path("scan.toml").write_text(SCAN)
    jobs, keys, output, *_ = read_job_file(Path("scan.toml"))
    assert (keys, output) == (("K", "s"), Path("results/scan"))
    assert [(job.model.K, job.model.s) for job in jobs] == [(K, s) for K in (2, 3) for s in (0.6, 0.9, 1.2)]
    assert [job.replicas for job in jobs] == [10, 99, 10, 10, 10, 10]
    assert [job.model.K for job in read_job_file(Path("scan.toml"), ["model.s=0.9"]).jobs] == [2, 3]


@pytest.mark.parametrize(
    ("original", "variant", "expected_text"),
    [
        ("s = 0.9 }", "s = 0.8 }", "grid.model.s = 0.8 is not in scan.s"),
        ("s = 0.9 }", "J = 1 }", "keys under"),
        ("[2, 3]", "[2, 1]", "scan.K = 1: expected"),
        ("[2, 3]", "[]", "scan.K = \\[\\] is empty"),
        ("[2, 3]", "{ start = 2, stop = 255, step = 1 }", "762 models"),
        ("[scan]", "[model]\nK = 2\n[scan]", "both"),
        ("[scan]", "[scan]\nq = [0.1]", "misplaced"),
        ("[scan]", '[scan]\nrule = ["YZ", "XX"]\np_copy = 0.5', "in the scan at rule = XX"),
        ("[[grid]]", "[grid]", "each is headed"),
        ("replicas = 10", 'replicas = 10\noutput = "a.h5"', "expected a directory"),
        ("[1, 2]", '"1:2"', "start:stop:step"),
        ("[1, 2]", "{ start = 0, stop = 2, factor = 2 }", "above 0"),
        ("[1, 2]", "{ start = 1, stop = 2, factor = 1 }", "leads from start to stop"),
    ],
)
def test_an_invalid_scan_names_its_entry(original, variant, expected_text):
    with pytest.raises(InputError, match=expected_text):
        parse_text(SCAN.replace(original, variant))
