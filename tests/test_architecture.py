"""Data flows one way: from the driver, through the snapshot, to the front ends."""

import ast
import re
import subprocess
import sys

import pytest

from support.tools import ROOT

PACKAGE = ROOT / "exporter/gpuwarden"
# A part may import only the parts on earlier rows, and itself.
LAYERS = [
    {"__init__", "errors", "interpreter", "linux", "text"},
    {"units"},
    {"model", "configfile", "cli", "shipped"},
    {"policy", "driver", "web"},
    {"simulator", "allocation", "launch"},
    {"serve", "status", "sensor"},
    {"api", "commands", "demo", "__main__"},
]
RANKS = {part: rank for rank, layer in enumerate(LAYERS) for part in layer}
# The driver layer puts the simulator in pynvml's place when asked to, and the package hands out its API lazily.
PLUGGED_IN = {("driver", "simulator"), *(("__init__", part) for part in RANKS)}
# All that a front end may know of the driver layer: how to get snapshots, its plain tables, and /proc.
DRIVER_INTERFACE = {"supervisor", "collectors", "readings", "procfs", "users"}


def imports():
    """(the importing part, the dotted name that it imports), at any depth of the code."""
    for file in PACKAGE.rglob("*.py"):
        part = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from ((part, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((part, f"{node.module}.{alias.name}") for alias in node.names)


def test_imports_point_one_way():
    pairs = {(part, name.split(".")[1]) for part, name in imports() if name.startswith("gpuwarden.")}
    crossings = {(part, other) for part, other in pairs - PLUGGED_IN if other in RANKS and other != part}
    assert [(part, other) for part, other in crossings if RANKS[other] >= RANKS[part]] == []
    assert {part for part, _ in imports()} <= RANKS.keys()


def test_only_the_driver_layer_and_its_simulator_import_pynvml():
    assert {part for part, name in imports() if name.startswith("pynvml")} == {"driver", "simulator"}


def test_front_ends_get_only_snapshots_from_the_driver():
    inside = {file.stem for file in (PACKAGE / "driver").glob("*.py")} - DRIVER_INTERFACE
    reached = {(part, name.split(".")[2]) for part, name in imports() if name.startswith("gpuwarden.driver.")}
    # The demo runs a sampler on a clock of its own, to make up its history.
    assert {part for part, module in reached if module in inside} <= {"driver", "simulator", "demo"}


@pytest.mark.parametrize(
    "module, unwanted",
    [("gpuwarden.serve.loop", "pynvml yaml bcrypt"), ("gpuwarden.commands.pick", "yaml prometheus_client json")],
)
def test_heavy_libraries_load_only_where_they_are_used(module, unwanted):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True)
    assert not set(unwanted.split()) & set(loaded.split())


def test_links_between_the_docs_resolve():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text())]
    assert links
    assert [f"{page.name}: {link}" for page, link in links if not (page.parent / link).exists()] == []
