"""Each package imports only from those before it, and no modules import each other in a circle."""

import ast
import graphlib
from pathlib import Path

import pytest

import quadmimic

LAYERS = (
    ["base"], ["maths"], ["physics"], ["paths"], ["control"], ["simulation"], ["links"], ["logs"], ["identification"],
    ["dataset"], ["architectures"], ["evaluation"], ["training"], ["rl", "export"], ["cli"],
)  # fmt: skip
LEVELS = {package: level for level, packages in enumerate(LAYERS) for package in packages}


def imports_in(folder):
    """By module, the package's modules that it names anywhere: in functions and for type checking too."""
    files = {
        ".".join(path.relative_to(folder.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in folder.rglob("*.py")
    }

    def named(node):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            return [sub if (sub := f"{node.module}.{each.name}") in files else node.module for each in node.names]
        return [each.name for each in node.names] if isinstance(node, ast.Import) else []

    return {
        module: {name for node in ast.walk(ast.parse(path.read_bytes())) for name in named(node) if name in files}
        for module, path in files.items()
    }


@pytest.fixture(scope="module")
def imports():
    return imports_in(Path(quadmimic.__file__).parent)


def package_of(module):
    return (*module.split("."), "")[1]


def test_every_package_has_a_layer(imports):
    assert set(map(package_of, imports)) == {*LEVELS, "", "__main__"}


def test_a_package_imports_only_from_those_before_it(imports):
    upward = [
        f"{module} imports {other}"
        for module, others in imports.items()
        for other in others
        if (ours := package_of(module)) in LEVELS and (theirs := package_of(other)) != ours
        if LEVELS.get(theirs, len(LAYERS)) >= LEVELS[ours]
    ]
    assert upward == []


def test_there_are_no_circles(imports):
    graphlib.TopologicalSorter(imports).prepare()


def test_a_circle_through_a_function_is_seen(tmp_path):
    (tmp_path / "p").mkdir()
    (tmp_path / "p/a.py").write_text("from p import b")
    (tmp_path / "p/b.py").write_text("def f():\n    from p.a import g")
    with pytest.raises(graphlib.CycleError):
        test_there_are_no_circles(imports_in(tmp_path / "p"))
