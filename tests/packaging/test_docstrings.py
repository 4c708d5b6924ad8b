"""`help()` and `inspect.getsource` work on the whole public API."""

import doctest
import inspect
import re
from importlib import import_module

import pytest

import perceptron

SUBMODULES = "dask", "nltk", "plot", "pure", "pure.sklearn", "sklearn"
MODULES = [perceptron, *(import_module(f"perceptron.{name}") for name in SUBMODULES)]


def is_defined_here(member):
    return getattr(member, "__module__", "").startswith("perceptron")


PUBLIC_OBJECTS = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES
    for name in module.__all__
    if is_defined_here(getattr(module, name))
}
CLASSES = {name: cls for name, cls in PUBLIC_OBJECTS.items() if inspect.isclass(cls)}
METHODS = {
    f"{class_name}.{name}": method
    for class_name, cls in CLASSES.items()
    for name, method in inspect.getmembers(cls, inspect.isroutine)
    if not name.startswith("_") and is_defined_here(method)
}


def get_section(docstring, title):
    match = re.search(rf"(?s){title}\n-+\n(.*?)(\n\n[\w ]+\n---|$)", docstring)
    return match[1] if match else ""


@pytest.mark.parametrize("name", [*PUBLIC_OBJECTS, *METHODS])
def test_source_and_numpydoc(name):
    member = (PUBLIC_OBJECTS | METHODS)[name]
    assert member.__name__ in inspect.getsource(member)
    docstring, signature = inspect.getdoc(member), inspect.signature(member)
    entries = re.findall(r"(?m)^(\w[\w, ]*) :", get_section(docstring, "Parameters"))
    assert signature.parameters.keys() - {"self"} <= {*", ".join(entries).split(", ")}
    if name not in CLASSES and signature.return_annotation is not None:
        assert get_section(docstring, "Returns")


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_examples(name):
    runner = doctest.DocTestRunner()
    for test in doctest.DocTestFinder().find(PUBLIC_OBJECTS[name], name, globs={}):
        runner.run(test)
    assert runner.failures == 0
    assert runner.tries > 0 or name not in CLASSES
