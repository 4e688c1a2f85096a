"""Data flows one way: from the driver, through the snapshot and the verdicts, to the front ends."""

import ast
import graphlib
import re
import subprocess
import sys

import pytest

from gpuwarden.commands.catalog import COMMANDS
from support.tools import ROOT

PACKAGE = ROOT / "exporter/gpuwarden"
MODULES = {".".join(file.relative_to(PACKAGE).with_suffix("").parts): file for file in PACKAGE.rglob("*.py")}
# A part may import only the parts on earlier rows, and itself.
LAYERS = [
    {"backoff", "errors", "interpreter", "stopping", "streams", "text"},
    {"files", "units"},
    {"model", "configfile", "shipped"},
    {"host", "web", "cluster"},
    {"policy"},
    {"nvidia", "simulator", "state", "launch"},
    {"sampling", "metrics"},
    {"sharing", "gridengine", "stack"},
    {"views"},
    {"daemon", "enforce"},
    {"api", "commands"},
    {"cli"},
    {"__init__", "__main__"},
]
RANKS = {part: rank for rank, layer in enumerate(LAYERS) for part in layer}
# What other parts may know of `nvidia`: its plain tables.
NVIDIA_TABLES = {"nvidia.plan", "nvidia.readings"}


def named_in(module):
    """The dotted names that it imports, at any depth of its code, or has as text for something else to load."""
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and re.fullmatch(r"gpuwarden\.[\w.]*", str(node.value)):
            yield node.value


def loaded_by(module):
    """The modules of this package that it loads. Text that ends in a dot could go on to any module below."""
    names = [name.removeprefix("gpuwarden.") for name in named_in(module) if name.startswith("gpuwarden.")]
    return {
        other
        for other in MODULES.keys() - {module}
        for name in names
        if f"{name}.".startswith(f"{other}.")
        or (f"{name}.".startswith(f"{other.removesuffix('.__init__')}.") and name.count(".") == 1)
        or (name.endswith(".") and other.startswith(name))
    }


GRAPH = {module: loaded_by(module) for module in MODULES}
EDGES = [(module, other) for module in GRAPH for other in GRAPH[module]]


def part(module):
    return module.partition(".")[0]


def test_modules_that_are_loaded_by_name_are_seen():
    assert GRAPH["commands.catalog"] >= {f"commands.{name}" for name in COMMANDS}
    assert "sampling.worker" in GRAPH["sampling.child"]


def test_imports_point_one_way():
    assert set(map(part, MODULES)) == RANKS.keys()
    assert [(a, b) for a, b in EDGES if part(a) != part(b) and RANKS[part(b)] >= RANKS[part(a)]] == []


def test_there_is_no_circle_inside_a_part_either():
    inner = {module: {other for other in others if "__init__" not in other} for module, others in GRAPH.items()}
    inner["commands.catalog"].remove("commands.completion")  # the one command that is about the others
    assert len(list(graphlib.TopologicalSorter(inner).static_order())) == len(MODULES)


def test_only_snapshots_leave_the_driver_layer():
    users = {part(module) for module in MODULES for name in named_in(module) if name.startswith("pynvml")}
    assert users == {"nvidia", "sampling", "simulator"}
    inner = {part(a) for a, b in EDGES if part(b) == "nvidia" and b not in (*NVIDIA_TABLES, "nvidia.__init__")}
    assert inner == {"nvidia", "sampling", "stack"}  # the last runs a sampler on a clock of its own


def test_one_module_chooses_the_simulator():
    assert {a for a, b in EDGES if part(b) == "simulator" and part(a) not in ("simulator", "stack")} == {
        "sampling.source"
    }


@pytest.mark.parametrize(
    "module, unwanted",
    [
        ("gpuwarden.daemon.loop", "pynvml yaml bcrypt rich"),
        ("gpuwarden.commands.pick", "yaml prometheus_client json socket"),
        ("gpuwarden.commands.status", "rich"),
        ("gpuwarden.api.host", "http.client"),
    ],
)
def test_heavy_libraries_load_only_where_they_are_used(module, unwanted):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True)
    assert not set(unwanted.split()) & set(loaded.split())


def test_links_between_the_docs_resolve():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text())]
    assert links
    assert [f"{page.name}: {link}" for page, link in links if not (page.parent / link).exists()] == []
