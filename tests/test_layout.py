"""The shape of the tree, and of its public names."""

import ast
import inspect
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["htkio", "gmm", "mllr", "tracking", "htkadapt"]
PUBLIC = [*LAYERS[:-1], "gmm.training", "gmm.viterbi", "gmm.decoding"]
PUBLIC += "tracking.diarization", "tracking.recognition"


def imports():
    """Each module's imports of our own, with those inside functions and for types."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for package in LAYERS
        for path in (ROOT / package).rglob("*.py")
    }
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[module] |= {name if name in paths else node.module for name in inner}
    return {module: found & paths.keys() for module, found in graph.items()}


def test_imports_point_down_and_make_no_circle():
    graph = imports()
    for module, found in graph.items():
        above = LAYERS[LAYERS.index(module.split(".")[0]) + 1 :]
        assert {name.split(".")[0] for name in found}.isdisjoint(above), module
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph) > 100


def test_no_package_loads_a_slow_library_on_import():
    code = f"import sys, {', '.join(LAYERS)}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert {"torch", "numba", "llvmlite", "scipy", "soundfile", "av"}.isdisjoint(
        loaded.stdout.split()
    )


@pytest.mark.parametrize("package", PUBLIC)
def test_every_public_name_has_a_docstring_and_a_line_in_the_reference(package):
    module, reference = import_module(package), (ROOT / "docs" / "api.md").read_text()
    values = {name: getattr(module, name) for name in module.__all__}
    assert [name for name in values if f"`{name}`" not in reference] == []
    defined = {n: v for n, v in values.items() if inspect.isclass(v) or inspect.isfunction(v)}
    # A record with no docstring is given its signature as one.
    assert [n for n, v in defined.items() if (v.__doc__ or f"{n}(").startswith(f"{n}(")] == []
