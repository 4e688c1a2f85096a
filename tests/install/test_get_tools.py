"""Fetching upstream's releases, on a host without apt, from a local server of made-up archives."""

import hashlib
import platform
import re
import shutil
import subprocess
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.tools import ROOT, tool

PROGRAMS = {"prometheus": ["prometheus", "promtool"], "alertmanager": ["alertmanager", "amtool"]}
BASICS = "dirname", "realpath", "mkdir", "mktemp", "uname", "grep", "curl", "tar", "gzip", "sha256sum", "mv", "rm"
MACHINE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
LISTED = re.findall(r"(?m)^[0-9a-f]{64}  ((\w+)-([\d.]+)\.linux-(\w+))", (ROOT / "scripts/releases.sha256").read_text())


@pytest.fixture
def get_tools(tmp_path):
    """Run a copy of the script, which has the sums of the archives that are served."""
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    sums = []
    for release, name, version, _ in LISTED:
        archive = tmp_path / f"web/{name}/releases/download/v{version}/{release}.tar.gz"
        archive.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(archive, "w:gz") as tar:
            for program in PROGRAMS[name]:
                (tmp_path / "program").write_text(f"#!/bin/sh\necho {program} of {release}\n")
                (tmp_path / "program").chmod(0o755)
                tar.add(tmp_path / "program", f"{release}/{program}")
        sums.append(f"{hashlib.sha256(archive.read_bytes()).hexdigest()}  {archive.name}\n")
    (tmp_path / "scripts/releases.sha256").write_text("".join(sums))
    (tmp_path / "bin").mkdir()
    for name in BASICS:
        (tmp_path / "bin" / name).symlink_to(tool(name))

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "web"))
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    env = {"PATH": tmp_path / "bin", "GPUWARDEN_RELEASES": f"http://127.0.0.1:{server.server_port}/"}
    yield partial(subprocess.run, [tmp_path / "scripts/get-tools", *PROGRAMS], env=env, capture_output=True, text=True)
    server.shutdown()
    server.server_close()


def test_the_listed_releases_are_those_of_the_compose_file():
    images = re.findall(r"image: prom/(\w+):v(\S+)", (ROOT / "deploy/compose.yml").read_text())
    assert {one[1:] for one in LISTED} == {(*image, machine) for image in images for machine in ("amd64", "arm64")}


@pytest.mark.parametrize("old_apt", [False, True], ids=["no-apt", "old-apt"])
def test_each_program_is_fetched_once(tmp_path, get_tools, old_apt):
    if old_apt:
        for name in "apt-get", "apt-cache":
            (tmp_path / "bin" / name).write_text("#!/bin/sh\necho '  Candidate: 0.23.0-4'\n")
            (tmp_path / "bin" / name).chmod(0o755)
        for name in "dpkg", "sed", "id":
            (tmp_path / "bin" / name).symlink_to(tool(name))
    result = get_tools()
    assert (result.returncode, result.stderr) == (0, "")
    for name, programs in PROGRAMS.items():
        for program in programs:
            output = subprocess.check_output([tmp_path / ".tools/bin" / program], text=True)
            assert re.fullmatch(rf"{program} of {name}-.*-{MACHINE}\n", output)
    assert get_tools().stdout == ""


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file: file.write_bytes(file.read_bytes() + b"\0"), "SHA-256"),
        (lambda file: file.unlink(), "cannot fetch"),
    ],
    ids=["changed", "missing"],
)
def test_a_bad_download_leaves_nothing(tmp_path, get_tools, damage, cause):
    damage(next(tmp_path.glob(f"web/prometheus/**/*{MACHINE}.tar.gz")))
    result = get_tools()
    assert result.returncode == 1 and cause in result.stderr
    assert [path.name for path in (tmp_path / ".tools").rglob("*")] == ["bin"]
