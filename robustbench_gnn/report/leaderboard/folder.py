"""A leaderboard's folder: adding entries and challenges, and building the pages from them."""

import hashlib
import shlex
from collections.abc import Iterator
from pathlib import Path

from robustbench_gnn.core.errors import InputError, placed
from robustbench_gnn.core.notes import Note
from robustbench_gnn.records.entries.challenge import (
    SUFFIX,
    Challenge,
    challenges_of,
    write_challenge,
)
from robustbench_gnn.records.entries.checks import check_alike, check_entry
from robustbench_gnn.records.entries.entry import Entry, read_entry, write_entry
from robustbench_gnn.records.entries.protocols import PROTOCOLS
from robustbench_gnn.records.history.identity import short_hash
from robustbench_gnn.records.output_folder import OutputFolder
from robustbench_gnn.records.run.files import read_records
from robustbench_gnn.report.analysis.comparison import slug
from robustbench_gnn.report.leaderboard.board import Board, board_of, make_boards
from robustbench_gnn.report.leaderboard.challenges import ChallengeResult
from robustbench_gnn.report.leaderboard.entries import entries_of
from robustbench_gnn.report.leaderboard.lookup import ENTRIES, PUBLISHED, entry_files
from robustbench_gnn.report.leaderboard.pages import files_of
from robustbench_gnn.report.pages import PAGE as REPORT


def require_room_for_a_board(folder: Path, run: Path | None = None) -> None:
    """A report's figures and tables would be taken for those of an earlier leaderboard."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the leaderboard.")
    if (folder / REPORT).exists() or (run and run.resolve() == folder.resolve()):
        raise InputError(f"{folder} is for a report. Give the leaderboard a folder of its own.")


def add_run(run: Path, folder: Path, replace: bool) -> Iterator[Note]:
    """Write the run's entries, and say what became of each."""
    require_room_for_a_board(folder, run)
    with OutputFolder(folder, "leaderboard").locked() as output:
        found, present = list(entries_of(*read_records(run))), _read_entries(folder)
        for entry in found:  # all before any is written
            where = f"{run}, the entry of {entry.model.label} on {entry.dataset.label}"
            check_entry(entry, where)
            for path, other in present.values():
                if board_of(other) == board_of(entry):
                    check_alike(entry, where, other, str(path))
        for entry in found:
            path, old = present.get(_slot(entry), (folder / ENTRIES / _file_name(entry), None))
            yield _add(entry.relative_to(path.parent), path, old, output, run, replace)
        ranked = {board_of(entry) for _, entry in present.values()}
        new = {board_of(entry) for entry in found if entry.protocol in PROTOCOLS} - ranked
        yield from _add_published(folder, new)


def _add_published(folder: Path, rankings: set[tuple[str, ...]]) -> Iterator[Note]:
    """Fill rankings that are new on this board with the published entries of other models."""
    if not rankings:
        return
    present, copied = _read_entries(folder), 0
    for slot, (source, entry) in _read_entries(PUBLISHED).items():
        if board_of(entry) in rankings and slot not in present:
            _copy(entry.anchored_at(source.parent), source, folder / ENTRIES / _file_name(entry))
            copied += 1
    if copied:
        text = f"Copied the published entries that yours are ranked among: {copied} in all."
        yield Note("published-entries", text)


def _copy(entry: Entry, source: Path, path: Path) -> list[Path]:
    """Copy an entry, whose paths are absolute, with its challenges. Return the new files."""
    write_entry(path, entry.relative_to(path.parent))
    written = [path]
    for stored, challenge in _read_challenges(source, entry).items():
        own = [(stored.parent / name).resolve() for name in challenge.files]
        contents = {file: file.read_bytes() for file in own}
        anchored = challenge.anchored_at(stored.parent)
        written += write_challenge(path.with_suffix(SUFFIX) / stored.name, anchored, contents)
    return written


def _add(
    entry: Entry, path: Path, old: Entry | None, output: OutputFolder, run: Path, replace: bool
) -> Note:
    if old is None and path.exists():
        raise InputError(f"{path} holds another entry. Rename that file.")
    if old and not replace:
        if _holds(old, entry):
            return Note("unchanged", f"Unchanged: {path}")
        if not _holds(entry, old):
            command = shlex.join(["leaderboard", "add", str(run), "--board", str(output.path)])
            way_out = f"Give the model another label, or use --replace with `{command}`."
            return Note("kept", f"Kept {path}, which differs. {way_out}")
    with placed(f"{path} stays, since the new entry does not fit a challenge to it"):
        _read_challenges(path, entry)
    if old and not replace:
        output.keep_copies([path.relative_to(output.path).as_posix()])
    write_entry(path, entry)
    done = f"Replaced {path}" if old else f"Added {path}"
    return Note("written", f"{done} (incomplete)" if entry.missing else done)


def place_on(folder: Path, entry: Entry) -> Path:
    """Return the entry's file on this board, or where it would go. Another entry is refused."""
    require_room_for_a_board(folder)
    present = _read_entries(folder)
    path, old = present.get(_slot(entry), (folder / ENTRIES / _file_name(entry), None))
    if path.exists() and not (old and _holds(old, entry) and _holds(entry, old)):
        raise InputError(
            f"{path} is another entry than the one that is challenged. Challenge that file, or "
            "give another --board."
        )
    for other_path, other in present.values():
        if board_of(other) == board_of(entry):
            check_alike(entry, "the challenged entry", other, str(other_path))
    return path


def add_challenge(
    challenge: Challenge, files: dict[Path, bytes], entry: Entry, source: Path, folder: Path
) -> tuple[ChallengeResult, list[Path]]:
    """Store the challenge if it wins, and return the files that were written.

    The entry was read from `source`, and has absolute paths. A board that lacks it gets a copy,
    with its earlier challenges.
    """
    with OutputFolder(folder, "leaderboard").locked():
        path = place_on(folder, entry)
        earlier = _read_challenges(path if path.exists() else source, entry)
        result = ChallengeResult(challenge, entry, list(earlier.values()))
        result.require_same_victim(str(source))
        if not result.won_at:
            return result, []
        home = path.with_suffix(SUFFIX)
        written = [] if path.exists() else _copy(entry, source, path)
        # The same scores cannot win twice, so no challenge replaces another.
        name = f"{slug(challenge.challenger.label)}-{short_hash(challenge.scores)[:6]}.json"
        return result, written + write_challenge(home / name, challenge, files)


def build_pages(folder: Path) -> list[Board]:
    require_room_for_a_board(folder)
    with OutputFolder(folder, "leaderboard").locked() as output:
        boards, files = _render(folder)
        output.write(files)  # The pages link to each other, so none can go under another name.
    return boards


def _render(folder: Path) -> tuple[list[Board], dict[str, bytes]]:
    stored = dict(_read_entries(folder).values())
    entries = list(stored.values())
    if not entries:
        raise InputError(f"{folder / ENTRIES} holds no entries. Use `leaderboard add DIR` first.")
    for home in (folder / ENTRIES).rglob(f"*{SUFFIX}"):
        if home.with_suffix(".json") not in stored:
            raise InputError(f"{home} has no entry beside it. Restore that, or move the folder.")
    challenges = {
        file: challenge
        for path, entry in stored.items()
        for file, challenge in _read_challenges(path, entry).items()
    }
    boards = make_boards(entries, list(challenges.values()))
    return boards, files_of(boards, {**stored, **challenges}, folder)


def _holds(entry: Entry, other: Entry) -> bool:
    """Whether it is the same model, with every score that the other has."""
    return entry.has_model_of(other) and all(score in entry.scores for score in other.scores)


def _slot(entry: Entry) -> tuple[str, ...]:
    return *board_of(entry), entry.model.label


def _read_entries(folder: Path) -> dict[tuple[str, ...], tuple[Path, Entry]]:
    found: dict[tuple[str, ...], tuple[Path, Entry]] = {}
    firsts: dict[tuple[str, ...], tuple[Path, Entry]] = {}  # of each ranking
    for path in entry_files(folder):
        entry = read_entry(path)
        check_entry(entry, str(path))
        first_path, first = firsts.setdefault(board_of(entry), (path, entry))
        check_alike(entry, str(path), first, str(first_path))
        other, _ = found.setdefault(_slot(entry), (path, entry))
        if other != path:
            raise InputError(f"{other} and {path} are one model in one ranking. Remove one.")
    return found


def _read_challenges(path: Path, entry: Entry) -> dict[Path, Challenge]:
    found = challenges_of(path, entry)
    for stored, challenge in found.items():
        ChallengeResult(challenge, entry, []).require_win(str(stored))
    return found


def _file_name(entry: Entry) -> str:
    label, name = entry.model.label, slug(entry.model.label)
    if name != label:  # Labels that differ only in signs or case must not share a file.
        name += "-" + hashlib.sha256(label.encode()).hexdigest()[:6]
    return f"{entry.protocol}/{slug(entry.dataset.label)}-{entry.attacks[0].contest}-{name}.json"
