"""The layers of the source, and the backends' conformance to their protocols."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import perceptron
from perceptron._backend import protocol

SRC = Path(__file__).parents[2] / "src"
PACKAGE = Path(perceptron.__file__).parent
# A module may import from its own layer, without a cycle, and from lower layers.
BACKEND_LAYERS = [
    {"simd", "tuning"},
    {"dataset"},
    {"linalg"},
    {"filter"},
    {"sgd"},
    {"solvers"},
    {"dispatch"},
    {"bindings", "tagger"},
]
# The longest matching prefix determines a module's layer.
PYTHON_LAYERS = [
    {"_utils", "_version"},
    {"_validation", "_backend.types", "_serialization"},
    {"_backend.reference", "_baseline"},
    {"_backend"},
    {"_tutorial", "_validation.features"},
    {"_linear", "_kernel_perceptron"},
    {"_averaged"},
]
SOURCES = {
    ".".join(path.relative_to(SRC).with_suffix("").parts): re.sub(
        r'(?s)""".*?"""|#[^\n]*', "", path.read_text("utf-8")
    )
    for path in sorted(SRC.rglob("*.px[di]"))
}
DEFINITION = r"(?m)^(?:c?def|ctypedef) (?:[\w*]+ )*?\**(\w+)(?:\(|:| =)"


def find_imports(source, package=""):
    """Return the dotted path of each module and name that `source` imports."""
    modules = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            modules |= {module, *(f"{module}.{alias.name}" for alias in node.names)}
    return modules


def find_cython_imports(source, keyword):
    """As `find_imports`, for Cython statements with `keyword`: import or cimport."""
    pattern = rf"(?m)^ *((?:from \S+ )?){keyword} (\([^)]*\)|.*)"
    statements = [
        f"{prefix}import {names}" for prefix, names in re.findall(pattern, source)
    ]
    return find_imports("\n".join(statements))


@pytest.mark.parametrize(
    "statement",
    [
        "import a.b",
        "import os, a.b as c",
        "from a import b",
        "from a import (\n    c,\n    b,\n)",
        "from a.b import c",
        "def f():\n    import a.b",
    ],
)
def test_every_form_of_import_is_found(statement):
    cython_statement = statement.replace("import", "cimport")
    assert "a.b" in find_imports(statement)
    assert "a.b" in find_cython_imports(statement, "import")
    assert "a.b" in find_cython_imports(cython_statement, "cimport")
    assert not find_cython_imports(cython_statement, "import")


def test_relative_imports_are_resolved():
    assert "a.b" in find_imports("from . import b", "a")
    assert "a.b" in find_imports("from ..b import c", "a.d")


def find_layer_index(module, layers):
    """Return the layer of a dotted name. Names that match no prefix are on top."""
    matches = [
        (len(prefix), index)
        for index, prefixes in enumerate(layers)
        for prefix in prefixes
        if f"{module}.".startswith(f"{prefix}.")
    ]
    return max(matches)[1] if matches else len(layers)


def assert_is_layered(graph, layers):
    assert len(list(TopologicalSorter(graph).static_order())) >= len(graph) > 40
    for module, imported_modules in graph.items():
        for imported in imported_modules:
            index = find_layer_index(imported, layers)
            assert index <= find_layer_index(module, layers), (module, imported)


def find_cimported_sources(name):
    return find_cython_imports(SOURCES[name], "cimport") & set(SOURCES)


def test_the_backend_is_layered():
    graph = {name: find_cimported_sources(name) for name in SOURCES}
    assert_is_layered(graph, BACKEND_LAYERS)
    for name, imported_modules in graph.items():
        assert find_layer_index(name, BACKEND_LAYERS) < len(BACKEND_LAYERS)
        if name != "dispatch" and not name.startswith("bindings."):
            assert not any(each.startswith("solvers.") for each in imported_modules)


@pytest.mark.parametrize("name", SOURCES)
def test_each_backend_file_declares_what_it_uses(name):
    """Cython itself lets an included file use any name of any other."""
    paths = re.findall(r"(\w+)/(\w+)\.pxi", SOURCES["bindings.backend"])
    included = [*map(".".join, paths), "bindings.cpu"]
    visible = included[: included.index(name)] if name in included else []
    text = SOURCES[name]
    imports = re.findall(r"(?m)^from .*? c?import (\([^)]*\)|.*)", text)
    declared = set(re.findall(r"\w+", " ".join(imports)))
    declared |= set(re.findall(r"def (?:[\w*]+ )*(\w+)\(", text))
    called = set(re.findall(r"(?<![\w.])(\w+)\(", text))
    for other in SOURCES.keys() - {name, *visible}:
        defined = set(re.findall(DEFINITION, SOURCES[other]))
        assert not called & defined - declared, other


def test_only_the_bindings_import_python_modules():
    for name, text in SOURCES.items():
        for module in find_cython_imports(text, "import"):
            assert name.startswith(("bindings.", "tagger.")), name
            assert re.match(r"perceptron\._(utils|validation)|(?!perceptron)", module)


def test_the_python_package_is_layered():
    paths = {
        ".".join(path.relative_to(PACKAGE).with_suffix("").parts): path
        for path in PACKAGE.rglob("*.py")
    }
    graph = {}
    for name, path in paths.items():
        package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
        modules = find_imports(path.read_text("utf-8"), package)
        candidates = *paths, "_baseline", "_backend.reference"
        graph[name] = {each for each in candidates if f"perceptron.{each}" in modules}
    assert_is_layered(graph, PYTHON_LAYERS)


def get_public_members(cls):
    return {name for name in dir(cls) if not name.startswith("_")}


def test_every_backend_implements_the_protocols(backend):
    assert get_public_members(protocol.Backend) <= set(dir(backend))
    assert hasattr(backend, "make_tagger") or backend.__name__.endswith("reference")
    for activator in perceptron.step, abs:
        model = perceptron.Perceptron(1, activator)
        trainer = model._make_trainer([[1]], [1], 1.0, 1)
        assert get_public_members(protocol.TutorialTrainer) <= set(dir(trainer))
