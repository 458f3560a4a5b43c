"""Recognizes the files that the analysis wrote, so that a derived output name replaces no other file."""

from collections.abc import Iterable
from pathlib import Path

from csrlm.errors import InputError

CREATOR = "csrlm-analyze"
FIGURE_METADATA = {"pdf": {"Creator": CREATOR}, "svg": {"Creator": CREATOR}, "png": {"Software": CREATOR}}
# By suffix: bytes that are near the start or the end of a file that the analysis wrote.
SIGNATURES = {
    ".pdf": f"/Creator ({CREATOR})".encode(),
    ".svg": f"<dc:title>{CREATOR}</dc:title>".encode(),
    ".png": f"Software\0{CREATOR}".encode(),
    ".csv": b"panel,title,curve,x_label,y_label,x,y,y_err,note\n",
    ".html": b'<link rel="icon" href="data:,">\n<title>csrlm: ',
}
HEAD_BYTES, TAIL_BYTES = 2**10, 2**20  # a PDF has its metadata before the index of its objects


def validate_derived_paths(paths: Iterable[Path]) -> None:
    """Raises InputError if any of these outputs, which the user did not name, would replace a user's file."""
    if conflicts := [str(path) for path in paths if path.exists() and not _is_replaceable(path)]:
        listing = ", ".join(conflicts[:5]) + ", ..." * (len(conflicts) > 5)
        raise InputError(
            f"the output would replace {listing}, which csrlm does not recognize as its own; "
            "move or remove that, or choose another output"
        )


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        content = file.read(HEAD_BYTES)
        if path.suffix == ".pdf":
            file.seek(max(0, path.stat().st_size - TAIL_BYTES))
            content = file.read()
    return not content or SIGNATURES[path.suffix] in content
