"""`csrlm-analyze report`, and the number of reads that it and `diagnose` make."""

import gc
import re
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest

from csrlm.storage.reader import ResultFile
from csrlm_analysis.data.block import TemperatureBlock
from csrlm_analysis.figures import rendering

from support.commands import call_analyze, parse_csv, read_table, run_job
from support.jobs import make_job_toml
from support.result_files import read_done_flags

UNSAFE_NAME = "=<b>$x_$"


def test_a_report_escapes_the_job_name():
    path = run_job(make_job_toml([0.5, 1, 1.5], 0.3, [8, 16, 64], 200, K=3, t=0.3), f"{UNSAFE_NAME}.h5")
    assert call_analyze("report", path, "--output", "page.html").status == 0
    page = Path("page.html").read_text()
    assert "=&lt;b&gt;$x_$" in page and "<b>" not in page
    assert all(f'id="{kind}"' in page for kind in ("M-T", "LENGTHS", "REACHED", "U-MIN"))
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert read_table(path)[0]["name"] == "'" + UNSAFE_NAME
    assert call_analyze("plot", path, "--kind", "M-T", "--output", "M.png", "--csv").status == 0
    assert parse_csv(Path("M.csv").read_text())[0]["title"].startswith("'" + UNSAFE_NAME)


@pytest.mark.parametrize("done_fraction", [0, 0.5])
def test_an_unfinished_run_is_analysed_with_a_warning(done_fraction):
    path = run_job(make_job_toml([0.8, 1, 1.2], [0, 0.1], [16, 32, 64], 320, K=3))
    with h5py.File(path, "r+") as file:
        for group in (group for ensemble in file.values() for group in ensemble.values()):
            group["done"][:] = np.random.default_rng(1).random(group["done"].shape) < done_fraction
    assert np.mean(read_done_flags(path)) < 1
    for command in ("table", "critical", "diagnose", "report"):
        status, _, err = call_analyze(command, path)
        assert status == 0 and "unfinished" in err
    assert "unfinished" in Path("run.html").read_text()


@pytest.mark.parametrize(
    "arguments", [["report"], ["diagnose"], ["diagnose", "--N", "32:", "--figures", "out"]]
)
@pytest.mark.parametrize(("q", "t", "group_count"), [([0, 0.3], 0, 4), (0.3, 0.2, 1)])
def test_each_block_is_read_once_and_released(arguments, q, t, group_count, monkeypatch):
    temperatures = [k / 10 for k in range(5, 29)]  # more than a panel draws
    path = run_job(make_job_toml(temperatures, q, [16, 32, 64], 256, K=3, t=t))
    read_counts, read_ranges, live_block_counts = Counter(), ResultFile.read_ranges, []

    def count_and_read_ranges(file, group, temperature_index, *arguments):
        read_counts[group.name, temperature_index] += 1
        if temperature_index == len(temperatures) - 1:
            live_block_counts.append(sum(type(x) is TemperatureBlock for x in gc.get_objects()))
        return read_ranges(file, group, temperature_index, *arguments)

    gc.collect()  # blocks of earlier tests may be in reference cycles
    monkeypatch.setattr(ResultFile, "read_ranges", count_and_read_ranges)
    monkeypatch.setattr(rendering, "save_figure", lambda *_: None)
    assert call_analyze(arguments[0], path, *arguments[1:]).status == 0
    assert list(read_counts.values()) == [1] * group_count * len(temperatures)
    assert max(live_block_counts) < group_count  # only the other blocks of the same temperature
