"""Importing the package, its version and the selection of the dispatch target."""

import os
import re
import shutil
import sys
import tomllib
from pathlib import Path
from pkgutil import resolve_name

from support import run_python

import perceptron
from perceptron._backend.dispatch import AVAILABLE_TARGETS


def run_show_config(isa):
    environment = os.environ | {"PERCEPTRON_ISA": isa}
    return run_python("import perceptron; perceptron.show_config()", env=environment)


def test_choice_of_instruction_set():
    assert f"instruction set: {AVAILABLE_TARGETS[0]}" in run_show_config("").stdout
    assert "instruction set: baseline" in run_show_config("baseline").stdout
    stderr = run_show_config("sse9").stderr
    assert re.search("ImportError: PERCEPTRON_ISA must be .* got 'sse9'", stderr)


def test_show_config_prints_version(capsys):
    perceptron.show_config()
    assert re.match(r"\d+\.\d+\.\d+", perceptron.__version__)
    assert f"fast-perceptron {perceptron.__version__}\n" in capsys.readouterr().out


def test_pyproject_reads_version_from_package():
    pyproject_path = Path(__file__).parents[2] / "pyproject.toml"
    pyproject = tomllib.loads(pyproject_path.read_text("utf-8"))
    assert "version" in pyproject["project"]["dynamic"]
    attribute = pyproject["tool"]["setuptools"]["dynamic"]["version"]["attr"]
    assert resolve_name(attribute) == perceptron.__version__


def test_missing_extension_error(tmp_path):
    ignored = shutil.ignore_patterns("*.so", "*.pyd")
    shutil.copytree(
        Path(perceptron.__file__).parent, tmp_path / "perceptron", ignore=ignored
    )
    # Without `site`, an editable install cannot supply the extension.
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    result = run_python(
        "import perceptron", "-S", cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths}
    )
    assert "ImportError: Cannot import the extension module" in result.stderr


def test_import_needs_only_numpy_and_preserves_subnormals():
    code = """
import sys, perceptron, perceptron.pure
print({"scipy", "sklearn", "pandas", "tqdm", "dask", "matplotlib"} & set(sys.modules))
print(sys.float_info.min / 2 > 0)
"""
    assert run_python(code).stdout == "set()\nTrue\n"


def test_old_sklearn_is_rejected():
    code = "import sklearn; sklearn.__version__ = '1.5.2'; import perceptron.sklearn"
    assert (
        "ImportError: fast-perceptron needs scikit-learn 1.6" in run_python(code).stderr
    )


def test_pure_classes_call_no_compiled_code():
    code = """
import sys, numpy as np, scipy.sparse
from perceptron._backend import dispatch
from perceptron import pure
from perceptron.pure.sklearn import Perceptron
for name, module in sys.modules.copy().items():
    if name in [f"perceptron._{isa}" for isa in dispatch.AVAILABLE_TARGETS]:
        vars(module).clear()
X, y = np.eye(4, 40_000), [0, 1, 0, 1]
for rows in X, scipy.sparse.csr_array(X):
    model = pure.Perceptron(40_000)
    model.train(rows, labels=y, iterations=2, lr=0.1)
    model._update_weights(X[0], 0, model.predict(X[0]), 0.1)
    estimator = Perceptron(average=True, n_iter_no_change=1).fit(rows, y)
    print(model.predict_many(rows), estimator.partial_fit(rows, y).predict(rows[:1]))
print(type(pure.Perceptron.train).__name__)
"""
    result = run_python(code)
    assert result.stdout == "[0 1 0 1] [0]\n" * 2 + "function\n", result.stderr


def test_main_module():
    result = run_python(
        "import runpy; runpy.run_module('perceptron', run_name='__main__')"
    )
    assert result.returncode == 0
    assert all(
        line in result.stdout for line in ("1 AND 0 = 0", "1 OR 0 = 1", "bias: True")
    )


def test_sklearn_without_invalid_parameter_error():
    code = """
import sklearn.linear_model
del sklearn.utils._param_validation.InvalidParameterError
from perceptron.sklearn import Perceptron
try:
    Perceptron(max_iter=0).fit([[0], [1]], [0, 1])
except ValueError as error:
    print(type(error).__name__, isinstance(error, TypeError))
"""
    result = run_python(code)
    assert result.stdout == "InvalidParameterError True\n", result.stderr
