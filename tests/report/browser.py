"""Asking a real browser about a page."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

BROWSER = (
    "chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync "
    "--disable-background-networking --disable-component-update --allow-file-access-from-files "
    "--dump-dom"
)
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")


def in_browser(page, script, width=1280, height=800, scripts=True, anchor=""):
    """What a script returns, on a copy of the page that has no file beside it.

    The page is in a frame, which can be as narrow as a phone, and can forbid the page's scripts.
    """
    allowed = "allow-same-origin" + " allow-scripts" * scripts
    frame = f"""
        <iframe src="page.html#{anchor}" sandbox="{allowed}" width={width} height={height}></iframe>
        <script>
            const probe = document => {{ {script} }};
            onload = () => document.body.dataset.found = JSON.stringify(probe(frames[0].document));
        </script>
    """
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        shutil.copy(page, Path(folder, "page.html"))
        (outer := Path(folder, "frame.html")).write_text(frame)
        command = [*BROWSER.split(), f"--user-data-dir={folder}/profile", outer.as_uri()]
        dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    return json.loads(html.unescape(re.search('data-found="(.*?)"', dom)[1]))
