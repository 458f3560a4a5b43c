"""`csrlm sample`: prints or saves sentences."""

import argparse
import string
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import fields
from numpy.typing import NDArray

import csrlm
from csrlm.config.arguments import parse_input_path
from csrlm.config.job_file import parse_option_value, parse_output_path
from csrlm.config.schema import Model
from csrlm.errors import InputError
from csrlm.storage.layout import PADDING_VALUE

MODEL_KEYS = [field.name for field in fields(Model)]


def add_sample_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--q", type=float, help="the probability of growth")
    parser.add_argument("--T", type=float, help="the temperature")
    parser.add_argument("--N", type=parse_option_value, nargs="+", help="one or more lengths")
    parser.add_argument("--count", type=int, default=1, help="the number of sentences (default 1)")
    parser.add_argument("--replica", type=int, default=0, help="the index of the first (default 0)")
    parser.add_argument("--seed", help="default 1")
    parser.add_argument("--from", dest="file", type=Path, help="regrow replicas of this result file")
    parser.add_argument("--output", help="a new .npy, .npz or text file, in place of stdout")
    parser.add_argument("--kernel", default="tuned", help="as in the run command; cuda uses a GPU")
    for key in MODEL_KEYS:
        parser.add_argument(f"--{key}", metavar="X", type=parse_option_value, help=f"model.{key}")
    parser.set_defaults(command=write_sentences)


def write_sentences(options: argparse.Namespace) -> None:
    specified = {key: x for key in [*MODEL_KEYS, "seed"] if (x := getattr(options, key)) is not None}
    lengths = options.N and [N for item in options.N for N in (item if isinstance(item, list) else [item])]
    point = {"q": options.q, "T": options.T, "N": lengths, "count": options.count}
    output = None if options.output is None else parse_output_path(options.output, "--output")
    if output and output.exists():
        raise InputError(f"{output} exists; choose another --output")
    if output and output.suffix == ".npy" and lengths and (len(lengths) > 1 or ":" in str(lengths[0])):
        raise InputError(f"{output} holds one length; for several, choose a name ending in .npz")
    if options.file:
        from csrlm.storage.reader import ResultFile

        if specified:
            raise InputError(f"--from takes the model and the seed from the file; omit --{min(specified)}")
        letters = csrlm.regrow(options.file, options.replica, kernel=options.kernel, **point)
        with ResultFile(parse_input_path("--from", options.file)) as source:
            K = source.job.model.K
    elif missing := [key for key, value in point.items() if value is None]:
        raise InputError(f"--{missing[0]} is missing, as in: csrlm sample --q 0.01 --T 0.76 --N 64")
    else:
        letters = csrlm.sample(first=options.replica, kernel=options.kernel, **point, **specified)
        K = int(float(specified.get("K", Model().K)))

    snapshots = letters if isinstance(letters, dict) else {letters.shape[1]: letters}
    lines = (line for array in snapshots.values() for line in _format_sentences(array, K))
    if output is None:
        sys.stdout.writelines(lines)
    elif output.suffix == ".npz":
        np.savez(output, allow_pickle=False, **{str(N): array for N, array in snapshots.items()})
    elif output.suffix == ".npy":
        np.save(output, *snapshots.values())
    else:
        with output.open("x") as file:
            file.writelines(lines)


def _format_sentences(letters: NDArray[np.uint8], K: int) -> Iterator[str]:
    """Yields a line for each sentence: A to Z, or numbers above K = 26."""
    alphabet = string.ascii_uppercase.encode().ljust(256)
    for padded in letters:
        row = padded[padded != PADDING_VALUE]
        text = row.tobytes().translate(alphabet).decode() if K <= 26 else " ".join(map(str, row.tolist()))
        yield text + "\n"
