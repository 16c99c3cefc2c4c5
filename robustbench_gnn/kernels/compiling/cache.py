"""Keeping a kernel's compiled code on disk, and loading it only if it is whole and up to date.

numba's cache watches a kernel's file, but not the files of the helpers compiled into it. It also
loads whatever it finds, so a damaged file stops the process. Each kernel therefore has a checksum
of its sources and its cached files together, and the files are deleted when that does not match.
"""

import ast
import hashlib
import inspect
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from contextvars import Context
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock

_KERNELS = Path(__file__).parents[1]
_NOTICE = "Compiling kernels for this processor. That is done once, and kept for later runs."
_NOTICE_LASTS = 600  # seconds, in which no other process repeats it


class CachedCompiler:
    """Replaces a kernel's `compile`. If the cache cannot be used, it only takes longer."""

    seconds = 0.0  # of this process's processor time, for all kernels together

    def __init__(self, compiled: Any) -> None:
        self._compiled, self._function = compiled, compiled.py_func
        self._compile: Callable[[object], object] = compiled.compile
        source = Path(inspect.getfile(self._function))
        self._sources, self._is_ours = _source_hash(source), _KERNELS in source.parents
        self._name = f"{source.stem}.{self._function.__name__}"  # how numba's files begin

    def __call__(self, signature: object) -> object:
        before = working_time()
        # In a context of its own, these files do not count as read by the plug-in that is running.
        code = Context().run(self._load_or_compile, signature)
        CachedCompiler.seconds += working_time() - before
        return code

    def _load_or_compile(self, signature: object) -> object:
        if self._folder is not None:
            with suppress(OSError), ExitStack() as held:
                with suppress(OSError):  # The lock's file may be another user's.
                    # A worker waits for the one that is compiling the kernel, and loads that.
                    held.enter_context(
                        FileLock(self._folder / f"{self._name}.nbl", is_singleton=True)
                    )
                return self._through_cache(signature, self._folder)
        # If only the saving failed, numba has the code in memory and does not compile it again.
        return self._compile(signature)

    def _through_cache(self, signature: object, folder: Path) -> object:
        recorded = folder / f"{self._name}.sha256"
        if not self._matches(recorded):
            for file in [*self._files(folder), recorded]:
                file.unlink(missing_ok=True)
            # The package has several folders of kernels, which share one notice.
            _announce((self._is_ours and _folder_of(_folder_of)) or folder)
        self._compiled.enable_caching()
        code = self._compile(signature)
        if not self._matches(recorded):
            recorded.unlink(missing_ok=True)
            recorded.write_bytes(self._checksum(folder))
        return code

    @cached_property
    def _folder(self) -> Path | None:
        return _folder_of(self._function)

    def _files(self, folder: Path) -> list[Path]:
        return sorted(folder.glob(f"{self._name}-*"))

    def _matches(self, recorded: Path) -> bool:
        try:
            return recorded.read_bytes() == self._checksum(recorded.parent)
        except OSError:
            return False

    def _checksum(self, folder: Path) -> bytes:
        content = hashlib.sha256(self._sources.encode())
        for file in self._files(folder):
            content.update(file.name.encode() + file.read_bytes())
        return content.hexdigest().encode()


def working_time() -> float:
    """This process's processor time, less what compiling and loading the kernels took.

    Whichever job comes first would pay for that. The wall clock would count other programs too.
    """
    return time.process_time() - CachedCompiler.seconds


def _folder_of(function: Callable[..., object]) -> Path | None:
    """Return where numba would keep the function's code, or None if it can write to no folder."""
    try:
        folder = numba.njit(cache=True)(function).stats.cache_path
    except RuntimeError:
        return None
    return Path(folder) if folder else None


@cache
def _announce(folder: Path) -> None:
    marker = folder / "compiling.nbl"
    with suppress(OSError), FileLock(folder / "announcing.nbl"):
        if not marker.exists() or time.time() - marker.stat().st_mtime > _NOTICE_LASTS:
            marker.touch()
            logging.getLogger(__name__).warning(_NOTICE)


@cache
def _source_hash(path: Path) -> str:
    """Hash a file with the neighbours and the kernels that it imports from, however indirectly."""
    source = path.read_bytes()
    content = hashlib.sha256(source)
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.ImportFrom) and statement.module:
            inner = statement.module.removeprefix("robustbench_gnn.kernels.")
            folder = path.parent if inner == statement.module else _KERNELS
            imported = folder.joinpath(*inner.split(".")).with_suffix(".py")
            if imported != path and imported.is_file():
                content.update(_source_hash(imported).encode())
    return content.hexdigest()
