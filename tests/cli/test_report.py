import re
import shutil
import subprocess
from pathlib import Path

import pytest

MARKUP = "<img src=x onerror=document.write(1)>"
TRIANGLES = f"source,target\na,b\nb,{MARKUP}\n{MARKUP},a\n{MARKUP},d\nd,e\ne,f\nf,d\n"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture
def page(run):
    assert run("cluster", "g.csv", "-k", 2, "--report", "page.html", files={"g.csv": TRIANGLES}).exit_code == 0
    return Path("page.html").resolve()


def test_the_page_is_self_contained_and_escaped(page):
    text = page.read_text(encoding="utf-8")
    assert "&lt;img src=x" in text
    assert MARKUP not in text
    assert set(re.findall(r'(?:src|href)="(.{10})', text)) == {"data:image"}


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_a_browser_shows_the_figures_and_the_names(page):
    from matplotlib.colors import to_rgb
    from matplotlib.image import imread

    from fiedler.plot.style import ORANGE

    offline = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [CHROMIUM, "--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={page.parent}/profile"]
    command += [*offline, "--window-size=1280,600", "--screenshot=page.png", "--dump-dom", page.as_uri()]
    document = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    assert document.count("<img ") == document.count("<figure>") == 4
    assert "&lt;img src=x onerror=document.write(1)&gt;</bdi>" in document
    assert (abs(imread("page.png")[..., :3] - to_rgb(ORANGE)).max(axis=2) < 0.1).sum() > 50


@pytest.mark.parametrize("options", [["-k", 1], ["-k", 3, "--method", "recursive"], ["-k", 6]])
def test_reports_on_points_with_markup_in_column_names(run, options):
    table = "$\\bad{$,<y>\n" + "".join(f"{x + 0.5},{x * x % 7}\n" for x in range(6))
    assert run("cluster", "p.csv", *options, "--report", "page.html", files={"p.csv": table}).exit_code == 0
    assert "&lt;y&gt;" in Path("page.html").read_text(encoding="utf-8")
