"""The checks of `matrix.py` that cross-compile on Linux for other platforms."""

import shutil
import sys

from project import (
    build_in_place,
    build_wheel,
    copy_source,
    create_conda_env,
    run_command,
    run_pip,
    run_test_suite,
)

# The stored models were trained on x86-64, so they also compare architectures.
EMULATED_TESTS = [
    *(
        "tutorial/test_tutorials.py",
        "integration/test_serialization.py",
        "backend/test_ties.py",
    ),
    *("-k", "not (reference or quantized_rows or screened_rows or shape2)"),
]
WINDOWS_RUNTIME = (
    "ucrt vc14_runtime bzip2 libexpat libffi liblzma libmpdec libsqlite libzlib openssl"
)
# Neither a newer NumPy nor polars loads under Wine 8.
WINDOWS_LIBRARIES = (
    "numpy<2.3 scikit-learn pandas pyarrow dask[dataframe] distributed nltk "
    "matplotlib tqdm pytest pytest-xdist hypothesis colorama tzdata pip"
)
WINDOWS_PYTEST_OPTIONS = [
    *("-n2", "--capture=sys", "-o", "faulthandler_timeout=200"),
    # A Dask cluster hangs under Wine, waiting for the clock to advance.
    *("-k", "not (losing_a_worker or out_of_the_graph)"),
]
# Under Wine, Python starts only if its streams are pipes or a terminal.
WINE_COMMAND = "bash", "-o", "pipefail", "-c", 'true | wine "$@" 2>&1 | cat', "wine"


def install_for_platforms(site_packages, version, platforms, packages):
    options = [f"--python-version={version}", *(f"--platform={p}" for p in platforms)]
    run_pip(
        sys.executable,
        "install",
        "--only-binary=:all:",
        "-t",
        site_packages,
        *options,
        *packages,
    )


def check_aarch64(directory):
    """Run `EMULATED_TESTS` on Debian's arm64 Python under QEMU."""
    sysroot = directory / "sysroot"
    site_packages = directory / "site"
    run_command(
        *("mmdebstrap", "--quiet", "--variant=extract", "--architectures=arm64"),
        *("--include=python3,libpython3-dev,libstdc++6", "bookworm", sysroot),
    )
    platforms = "manylinux_2_28_aarch64", "manylinux2014_aarch64"
    packages = "scikit-learn", "pandas", "nltk", "pytest", "hypothesis"
    install_for_platforms(site_packages, "3.11", platforms, packages)
    source = copy_source(directory / "source")
    include_directory = sysroot / "usr/include"
    include_flags = f"-I{include_directory}/python3.11 -idirafter {include_directory}"
    build_in_place(
        source,
        _PYTHON_HOST_PLATFORM="linux-aarch64",
        CC=f"aarch64-linux-gnu-gcc {include_flags}",
        LDSHARED="aarch64-linux-gnu-gcc -shared",
        SETUPTOOLS_EXT_SUFFIX=".so",
    )
    shutil.copytree(source / "perceptron", site_packages / "perceptron")
    python = "qemu-aarch64", "-L", sysroot, sysroot / "usr/bin/python3.11"
    run_test_suite(
        directory, *python, arguments=EMULATED_TESTS, env={"PYTHONPATH": site_packages}
    )


def build_windows_wheel(directory, python_prefix, version):
    """Build with setup.py's Windows flags, against the Python in `python_prefix`."""
    version_tag = version.replace(".", "")
    (directory / "build.cfg").write_text(
        "[build_ext]\n"
        f"include_dirs={python_prefix}/include\n"
        f"library_dirs={python_prefix}/libs\n"
        f"libraries=python{version_tag}\n"
    )
    wheel = build_wheel(
        copy_source(directory / "source"),
        sys.executable,
        directory,
        _PYTHON_HOST_PLATFORM="win-amd64",
        CC="x86_64-w64-mingw32-gcc",
        SETUPTOOLS_EXT_SUFFIX=".pyd",
        DIST_EXTRA_CONFIG=directory / "build.cfg",
    )
    tags = f"--python-tag=cp{version_tag}", f"--abi-tag=cp{version_tag}"
    run_command(sys.executable, "-m", "wheel", "tags", "--remove", *tags, wheel)
    return next(directory.glob("*.whl"))


def check_windows(version, directory):
    """Install a wheel in conda-forge's Python for Windows, and test it under Wine."""
    python_prefix = directory / "python"
    site_packages = python_prefix / "Lib/site-packages"
    packages = f"python={version}", *WINDOWS_RUNTIME.split()
    create_conda_env(python_prefix, "--platform=win-64", "--no-deps", *packages)
    install_for_platforms(
        site_packages, version, ["win_amd64"], WINDOWS_LIBRARIES.split()
    )
    # Wine 8 lacks the APIs that `_wmi` and `CopyFile2` require.
    (python_prefix / "DLLs/_wmi.pyd").unlink(missing_ok=True)
    (site_packages / "wine.pth").write_text(
        "import _winapi; vars(_winapi).pop('CopyFile2', 0)"
    )
    env = {
        "WINEPREFIX": directory / "wine",
        "WINEPATH": python_prefix / "Library/bin",
        "WINEDLLOVERRIDES": "ucrtbase=n,b",
        "WINEDEBUG": "-all",
    }
    run_command("wine", "winecfg", "-v", "win10", env=env)
    python = *WINE_COMMAND, python_prefix / "python.exe"
    wheel = build_windows_wheel(directory, python_prefix, version)
    run_command(
        *python, "-m", "pip", "install", "--no-index", "--no-deps", wheel, env=env
    )
    run_command(*python, "-m", "perceptron", cwd=directory, env=env)
    run_test_suite(directory, *python, arguments=WINDOWS_PYTEST_OPTIONS, env=env)


def check_cross_compilation(directory):
    """Compile and link for macOS and musl with Zig's Clang, without running them."""
    run_pip(sys.executable, "install", "-t", directory, "ziglang")
    for target, platform, conda_platform in [
        ("x86_64-macos", "macosx-11.0-x86_64", "osx-64"),
        ("aarch64-macos", "macosx-11.0-arm64", "osx-arm64"),
        ("x86_64-linux-musl", "linux-x86_64", "linux-64"),
    ]:
        python_prefix = directory / f"python-{target}"
        create_conda_env(
            python_prefix, f"--platform={conda_platform}", "--no-deps", "python=3.11"
        )
        source = copy_source(directory / target)
        compiler = f"{directory}/ziglang/zig cc -target {target}"
        linker_flags = "-undefined dynamic_lookup" if "macos" in target else ""
        build_in_place(
            source,
            _PYTHON_HOST_PLATFORM=platform,
            CC=f"{compiler} -I{python_prefix}/include/python3.11",
            LDSHARED=f"{compiler} -shared {linker_flags}",
        )
        extension_names = sorted(
            path.name.split(".")[0] for path in source.glob("perceptron/*.so")
        )
        print(target, *extension_names, flush=True)
        assert len(extension_names) == (3 if "x86_64" in target else 1)
