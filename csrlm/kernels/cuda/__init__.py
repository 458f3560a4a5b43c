"""The CUDA back end: one GPU thread grows one sentence. docs/gpu.md explains it."""
