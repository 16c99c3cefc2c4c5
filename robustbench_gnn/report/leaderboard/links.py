"""Where a leaderboard's page links to. A link to a file is made only if the file is there."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from robustbench_gnn.core.about import is_web_address
from robustbench_gnn.records.entries.challenge import Challenge
from robustbench_gnn.records.entries.entry import Entry


@dataclass(frozen=True)
class Links:
    board: Path

    def to(self, path: Path) -> str:
        if not path.is_file():
            return ""
        return quote(Path(os.path.relpath(path, self.board)).as_posix())

    def in_checkout(self, name: str) -> str:
        """Link to a file of this project, if the board is in a checkout of it."""
        around = (folder for folder in self.board.absolute().parents)
        root = next((folder for folder in around if (folder / "robustbench_gnn").is_dir()), None)
        return self.to(root / name) if root else ""

    def of_entry(self, entry: Entry, path: Path) -> dict[str, str]:
        about, name = entry.model.about, entry.config["models"][0]["name"]
        about = about.parts.get("base", about)
        if ".py:" in name:
            code = self.to(Path(os.path.normpath(path.parent / name.rpartition(":")[0])))
        else:
            code = self.in_checkout(f"{about.module.replace('.', '/').lstrip('/')}.py")
        paper = quote(about.paper_url, safe="%/:?=&#") if is_web_address(about.paper_url) else ""
        return {"paper": paper, "code": code, "entry": self.to(path)}

    def of_challenge(self, challenge: Challenge, path: Path) -> dict[str, str]:
        source = challenge.config["attacks"][0]["name"].rpartition(":")[0]
        code = self.to(path.parent / source) if source in challenge.files else ""
        return {"code": code, "record": self.to(path)}
