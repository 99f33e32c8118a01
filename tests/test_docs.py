"""The code in the README, the docs and the docstrings runs."""

import doctest
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import csdr

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]
PUBLIC = {
    name: getattr(module, name) for module in (csdr, csdr.datasets) for name in module.__all__
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text("utf-8")
    if "sksurv" in text:
        pytest.importorskip("sksurv")
    exec(compile("\n".join(BLOCK.findall(text)), page.name, "exec"), {})
    plt.close("all")
    for picture in tmp_path.glob("*.png"):
        assert f"images/{picture.name}" in text


@pytest.mark.parametrize(
    "name", [name for name, item in PUBLIC.items() if ">>>" in (item.__doc__ or "")]
)
def test_docstring(name):
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in PUBLIC if name not in reference] == []
