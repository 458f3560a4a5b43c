"""The shipped job files and batch scripts; `csrlm jobs DIR` copies them out."""
