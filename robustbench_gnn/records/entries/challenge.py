"""A challenge: another attack under an entry's rules, with all that it takes to run it again.

Those of `NAME.json` are in the folder `NAME.challenges`. Each is a record, and beside it a folder
of the same name with the attack's source or its flips.
"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from robustbench_gnn.core.files import write_bytes
from robustbench_gnn.core.lists import as_list
from robustbench_gnn.records.entries.checks import as_recorded, check_entry
from robustbench_gnn.records.entries.entry import Entry, limits_in, with_paths, write_entry
from robustbench_gnn.records.history.identity import attack_tables
from robustbench_gnn.records.history.versions import CHALLENGE, Json, read_record
from robustbench_gnn.records.output_folder import digest
from robustbench_gnn.records.run import schema

SUFFIX = ".challenges"

# What a challenge has from its own run. Every other field of an entry is shared with it.
_OF_THE_RUN = {"attacks", "device", "versions", "pairings", "skips", "caveats", "tuned", "flips"}
_OF_THE_RUN |= {"processors", "training_seconds", "metrics", "scores"}


class Challenge(Entry):
    """It has the form of an entry, whose attacks are the challenger and any members of that."""

    kind: str = CHALLENGE
    credit: str
    files: dict[str, str]  # the digest of each, by its path from the record's folder

    @classmethod
    def of(cls, entry: Entry, run: Entry, credit: str) -> "Challenge":
        """`run` is what the entry's config gave with the challenger in place of its attacks."""
        fields = entry.model_dump(exclude={"kind"}) | run.model_dump(include=_OF_THE_RUN)
        fields["config"]["attacks"] = run.config["attacks"]
        challenge = cls(**fields, credit=credit, files={})
        check_entry(challenge, "the challenge", partial(_faults, entry))
        return challenge

    @property
    def challenger(self) -> schema.Attack:
        """An ensemble comes after its members."""
        return self.attacks[-1]

    @property
    def excused(self) -> list[schema.Skip]:
        """A member that is skipped can only weaken a challenge."""
        return self.skips


def write_challenge(path: Path, challenge: Challenge, files: dict[Path, bytes]) -> list[Path]:
    """Store a challenge whose paths are absolute, with copies of the files that it needs.

    The record comes last, so there is none without its files.
    """
    root = os.path.commonpath([file.parent for file in files]) if files else ""
    names = {file: (path.stem / file.relative_to(root)).as_posix() for file in sorted(files)}
    for file, name in names.items():
        write_bytes(path.parent / name, files[file])
    attacks = with_paths(challenge.config["attacks"], lambda file: names.get(Path(file), file))
    digests = {name: digest(files[file]) for file, name in names.items()}
    own = {"config": challenge.config | {"attacks": attacks}, "files": digests}
    write_entry(path, challenge.model_copy(update=own).relative_to(path.parent))
    return [path, *(path.parent / name for name in names.values())]


def files_named_in(attacks: list[Json]) -> Iterator[str]:
    """Yield the plug-ins' files and the attack files that these tables of a config name."""
    for table in attacks:
        if ".py:" in table["name"]:
            yield table["name"].rpartition(":")[0]
        elif table["name"] == "replay":
            yield from map(str, as_list(table["path"]))
        surrogate = [table["surrogate"]] if "surrogate" in table else []
        yield from files_named_in([*table.get("members", []), *surrogate])


def challenges_of(path: Path, entry: Entry) -> dict[Path, Challenge]:
    """Read and check the challenges that are stored beside the entry in `path`."""
    found = {}
    for stored in sorted(path.with_suffix(SUFFIX).glob("*.json")):
        found[stored] = challenge = read_record(stored, Challenge)
        check_entry(challenge, str(stored), partial(_faults, entry), partial(_file_faults, stored))
    return found


def _faults(entry: Entry, challenge: Challenge) -> Iterator[str]:
    """Say why no run under the entry's rules could have written it."""
    ours, theirs = _shared(challenge), _shared(entry)
    for key in (key for key in ours | theirs if ours.get(key) != theirs.get(key)):
        yield f"it differs from its entry in {key}"
    if not challenge.has_model_of(entry):
        yield "it was made on another model than its entry's"
    if len(challenge.config["attacks"]) != 1:
        yield "its config must have one attack"
    yield from broken_rules(challenge.attacks, challenge.config, entry)
    if challenge.missing or entry.missing:
        yield "it or its entry lacks some runs"
    if not challenge.credit.strip():
        yield "it has no credit"


def _shared(entry: Entry) -> Json:
    """All that a challenge and its entry agree in, but the model."""
    keys = Entry.model_fields.keys() - _OF_THE_RUN - {"kind", "config", "model", "dataset"}
    data = entry.dataset.model_dump(include={"label", "digest", "split_digests", "positive"})
    config = {f"config.{k}": as_recorded(v, k) for k, v in entry.config.items() if k != "attacks"}
    return entry.model_dump(include=keys) | {"dataset": data | entry.dataset.sizes} | config


def broken_rules(attacks: list[schema.Attack], config: Json, entry: Entry) -> Iterator[str]:
    """A challenger may do exactly what one of the entry's own attacks may do."""

    def rules(attack: schema.Attack, config: Json) -> Json:
        table = attack_tables(config, attack.threat)[attack.label]
        own = attack.model_dump(include={"threat", "threat_revision", "scope", "size"})
        kind = {"the kind of changes": attack.perturbation.name}
        return own | kind | attack.terms | (limits_in(table) if attack.track == "node" else {})

    allowed = [rules(attack, entry.config) for attack in entry.attacks if not attack.members]
    for attack in (attack for attack in attacks if not attack.members):
        if (own := rules(attack, config)) not in allowed:
            usual = min(allowed, key=len)
            key = next(key for key in own | usual if own.get(key) != usual.get(key))
            yield f"{attack.label} has {own.get(key)} for {key}, and the entry {usual.get(key)}"
        if attack.ranking != attacks[-1].ranking:
            yield f"the members of {attacks[-1].label} belong to different rankings"


def _file_faults(path: Path, challenge: Challenge) -> Iterator[str]:
    """Say which of the files that the challenge in `path` needs are not as they were stored."""
    for name in files_named_in(challenge.config["attacks"]):
        if name not in challenge.files:
            yield f"its attack needs {name}, which is not among its files"
    for name, stored in challenge.files.items():
        file = path.parent / name
        if Path(name).parts[:1] != (path.stem,) or ".." in Path(name).parts:
            yield f"its file {name} is not in the folder {path.stem}"
        elif not file.is_file() or digest(file.read_bytes()) != stored:
            yield f"its file {name} is missing or was edited"
