"""A package imports only from those before it, and no module imports another in a cycle."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import csdr

LAYERS = [
    *("_native", "_support", "_data", "_design", "_moments", "_inference"),
    *("_forward", "_methods", "_prediction", "_estimators", "_analysis"),
]
ROOT = Path(csdr.__file__).parent


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


IMPORTS = {
    ".".join(["csdr", *path.relative_to(ROOT).with_suffix("").parts]): set(imported(path))
    for path in ROOT.glob("_*/*.py")
}


def test_the_order_of_imports():
    assert {module.split(".")[1] for module in IMPORTS} == set(LAYERS)
    for module, names in IMPORTS.items():
        allowed = LAYERS[: LAYERS.index(module.split(".")[1]) + 1]
        ours = [name for name in names if name.startswith("csdr.")]
        assert [name for name in ours if name.split(".")[1] not in allowed] == [], module
    TopologicalSorter(IMPORTS).prepare()  # raises CycleError


def test_one_module_knows_the_private_api_of_scikit_learn():
    def is_private(name):
        return name.startswith("sklearn") and "._" in name

    assert [m for m, names in IMPORTS.items() if any(map(is_private, names))] == [
        "csdr._support.scikit"
    ]
