"""Build the Cython modules. CSRLM_CHECKED=1 enables Cython's bounds checks."""

import os
import platform
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup

IS_CHECKED_BUILD = os.environ.get("CSRLM_CHECKED") == "1"

# Fused multiply-add would round differently in each SIMD variant.
COMMON_FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", "-fno-wrapv"]
AVX2_FLAGS = ["-mavx2", "-mbmi", "-mbmi2"]
AVX512_FLAGS = [*AVX2_FLAGS, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]

MODULE_FLAGS = {
    name: [] for name in ("batch", "cluster", "direct", "measure", "streams", "tuned_portable", "weights")
}
if platform.machine() == "x86_64":
    MODULE_FLAGS["tuned_portable"] = ["-mssse3"]  # NumPy needs it too
    MODULE_FLAGS |= {"tuned_avx2": AVX2_FLAGS, "tuned_avx512": AVX512_FLAGS}

extensions = [
    Extension(
        f"csrlm.kernels._{name}",
        [f"cython/{name}.pyx"],
        include_dirs=["cython"],
        depends=sorted(glob("cython/*.px[di]") + glob("cython/*.h") + glob("csrlm/kernels/*.pxd")),
        extra_compile_args=COMMON_FLAGS + flags + (["-g"] if IS_CHECKED_BUILD else []),
    )
    for name, flags in MODULE_FLAGS.items()
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/checked" if IS_CHECKED_BUILD else "build/cython",
        include_path=[".", "cython"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": IS_CHECKED_BUILD,
            "initializedcheck": IS_CHECKED_BUILD,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": min(os.cpu_count() or 1, 8)}},
)
