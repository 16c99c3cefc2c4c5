"""An MkDocs hook. The site is the README and all that it links to, in the repository's own layout.

So a link works alike on the site and in a checkout, even one that leaves docs/.
"""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[1].resolve()
LINK = re.compile(r"\]\((?!https?:)([^)# ]+)")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    site = Files([file for file in files if file.src_dir != config.docs_dir])  # the theme's
    waiting, seen = [ROOT / name for name in ("README.md", *config.extra_css)], set()
    while waiting:
        path = waiting.pop()
        if path in seen or not path.is_file():  # The strict build reports a broken link.
            continue
        seen.add(path)
        name = path.relative_to(ROOT).as_posix()
        file = File(name, str(ROOT), config.site_dir, config.use_directory_urls)
        if path.suffix == ".md":
            links = LINK.findall(path.read_text(encoding="utf-8"))
            waiting += [(path.parent / link).resolve() for link in links]
        site.append(file)
    return site


def on_post_page(output: str, page: Page, config: MkDocsConfig) -> str:
    """Show the leaderboard's own HTML page in place of its plainer Markdown twin."""
    own = (ROOT / page.file.src_uri).with_name("index.html")
    if page.file.name != "README" or not own.is_file():
        return output
    return re.sub(r'(href="[^":]+)\.md"', r'\1.html"', own.read_text(encoding="utf-8"))
