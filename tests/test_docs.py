import re

import pytest
import yaml

from support.tools import ROOT

pytestmark = pytest.mark.quick


def anchors(page):
    """As GitHub makes them from the headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"^#+ (.*)", prose, re.M)}


def test_links_to_sections_resolve():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    links = [
        (page.parent / file if file else page, anchor)
        for page in pages
        for file, anchor in re.findall(r"\]\(([^)#:]*)#([^)]*)\)", page.read_text())
    ]
    assert links
    assert [f"{page.name}#{anchor}" for page, anchor in links if anchor not in anchors(page)] == []


def test_the_kubernetes_guide_names_the_image_that_the_chart_pulls():
    chart = yaml.safe_load((ROOT / "deploy/helm/gpuwarden/Chart.yaml").read_text())
    tags = re.findall(r"/gpuwarden:(\S+)", (ROOT / "docs/guides/kubernetes.md").read_text())
    assert set(tags) == {chart["appVersion"]}
