"""Build the backend's source once for each dispatch target."""

import os
import shutil
import sysconfig
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup

PLATFORM = sysconfig.get_platform()
# Contraction would fuse a multiplication and an addition, which changes results.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-wrapv"]
# The floating-point exception flags are never read, and they prevent vectorization.
FLAGS += ["-fno-trapping-math"]
# Cython declares every function of a .pxd file `inline`, even one that is `noinline`.
FLAGS += ["-Wno-attributes"]
LINK_FLAGS = []
TARGET_FLAGS = {"baseline": []}
if PLATFORM.endswith(("x86_64", "amd64")):
    TARGET_FLAGS["avx2"] = ["-mavx2", "-mfma"]
    TARGET_FLAGS["avx512"] = ["-mfma", "-mavx512dq", "-mavx512bw", "-mavx512vl"]
# `make quick` builds only one of them.
target_names = os.environ.get("PERCEPTRON_BUILD_ONLY", "").split() or TARGET_FLAGS
build_options = {"parallel": len(target_names)}

if PLATFORM.startswith("win"):
    if not shutil.which(os.environ.get("CC", "gcc")):
        raise SystemExit(
            "Building fast-perceptron on Windows needs MinGW-w64's gcc on the PATH, "
            "because MSVC lacks the vector types of its backend. Install a wheel, or "
            "get gcc from MSYS2 (mingw-w64-ucrt-x86_64-gcc) or winlibs.com."
        )
    build_options["compiler"] = "mingw32"
    # MinGW cannot align the stack for AVX, so the assembler must use unaligned moves.
    FLAGS += ["-Wa,-muse-unaligned-vector-move", "-DMS_WIN64"]
    LINK_FLAGS += ["-static"]  # Users have none of MinGW's own DLLs.

extensions = [
    Extension(
        f"perceptron._{name}",
        [f"src/_{name}.pyx"],
        include_dirs=["src"],
        depends=glob("src/*/*.h"),
        extra_compile_args=FLAGS + TARGET_FLAGS[name],
        extra_link_args=LINK_FLAGS,
    )
    for name in target_names
]
directives = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
}
setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build",
        include_path=["src"],
        compiler_directives=directives,
    ),
    options={"build_ext": build_options},
)
