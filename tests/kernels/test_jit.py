import shutil
import subprocess
import sys
import time
from importlib.util import module_from_spec, spec_from_file_location

import numba
import pytest
from numba.core.cpu import CPUTargetOptions

from robustbench_gnn.kernels.compiling import cache
from robustbench_gnn.kernels.compiling.jit import helper, inlined, kernel, uncounted
from robustbench_gnn.plugins.reads import read_by, watching

HELPER = """
from robustbench_gnn.kernels.compiling.jit import inlined

@inlined
def value():
    return {}
"""
KERNEL = """
from middle import value
from robustbench_gnn.kernels.compiling.jit import kernel

@kernel
def answer():
    return value()

print(answer(), len(answer.stats.cache_hits))
"""


def test_compiled_code_is_reused_until_a_file_that_it_inlines_is_edited(tmp_path):
    (tmp_path / "middle.py").write_text("from helper import value\n")
    (tmp_path / "main.py").write_text(KERNEL)

    def answer_and_hits(value):
        (tmp_path / "helper.py").write_text(HELPER.format(value))
        return subprocess.check_output([sys.executable, "-B", tmp_path / "main.py"]).split()

    assert answer_and_hits(1) == [b"1", b"0"]
    assert answer_and_hits(1) == [b"1", b"1"]
    assert answer_and_hits(2) == [b"2", b"0"]


def test_compiling_a_kernel_is_no_working_time(cached):
    _, answer_and_hits = cached
    before, before_in_all = cache.working_time(), time.process_time()
    for file in cached[0].iterdir():
        file.unlink()
    assert answer_and_hits() == (42, 0)
    assert 0 <= cache.working_time() - before < (time.process_time() - before_in_all) / 2


def test_of_two_processes_one_compiles_and_says_so_and_the_other_loads(tmp_path):
    (tmp_path / "middle.py").write_text("from helper import value\n")
    (tmp_path / "helper.py").write_text(HELPER.format(1))
    (tmp_path / "main.py").write_text(KERNEL)
    command = [sys.executable, "-B", tmp_path / "main.py"]
    both = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) for _ in "ab"]
    compiled, loaded = sorted(process.communicate() for process in both)
    assert (compiled[0], loaded) == (b"1 0\n", (b"1 1\n", b""))
    assert b"Compiling kernels" in compiled[1]


def test_a_forked_process_compiles_a_kernel_that_its_parent_imported(tmp_path):
    (tmp_path / "middle.py").write_text("from helper import value\n")
    (tmp_path / "helper.py").write_text(HELPER.format(1))
    forking = "import os\nif os.fork():\n    os.wait()\nelse:\n    print("
    (tmp_path / "main.py").write_text(KERNEL.replace("print(", forking))
    assert subprocess.check_output([sys.executable, "-B", tmp_path / "main.py"]) == b"1 0\n"


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """The folder of a kernel that has been compiled, and what a fresh import of it answers."""
    (tmp_path / "doubling.py").write_text("def doubled(x):\n    return 2 * x\n")
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def answer_and_hits():
        spec = spec_from_file_location("doubling", tmp_path / "doubling.py")
        monkeypatch.setitem(sys.modules, "doubling", module := module_from_spec(spec))
        spec.loader.exec_module(module)
        doubled = kernel(module.doubled)
        return doubled(21), len(doubled.stats.cache_hits)

    assert [answer_and_hits(), answer_and_hits()] == [(42, 0), (42, 1)]
    return next((tmp_path / "cache").iterdir()), answer_and_hits


DAMAGES = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "zeroed within": lambda content: content[:40] + bytes(20) + content[60:],
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("suffix", ["nbi", "nbc", "sha256"])
def test_a_damaged_cache_is_compiled_again_and_then_reused(cached, suffix, damage):
    folder, answer_and_hits = cached
    (file,) = folder.glob(f"*.{suffix}")
    file.write_bytes(DAMAGES[damage](file.read_bytes()))
    assert [answer_and_hits(), answer_and_hits()] == [(42, 0), (42, 1)]


@pytest.mark.parametrize("suffix", ["nbi", "nbc", "sha256", "nbl"])
def test_a_file_that_can_be_neither_read_nor_replaced_stops_no_kernel(cached, suffix):
    folder, answer_and_hits = cached
    for file in folder.glob(f"*.{suffix}"):
        file.unlink()
        file.mkdir()
    assert answer_and_hits()[0] == 42


@pytest.mark.parametrize("failing", ["os.replace", "tempfile.TemporaryFile"])
def test_a_full_or_read_only_disk_stops_no_kernel(cached, monkeypatch, failing):
    def refuse(*arguments, **named):
        raise OSError("No space left on device")

    folder, answer_and_hits = cached
    shutil.rmtree(folder)
    with monkeypatch.context() as patch:
        patch.setattr(failing, refuse)
        assert answer_and_hits() == (42, 0)
    assert [answer_and_hits(), answer_and_hits()] == [(42, 0), (42, 1)]


def test_the_cache_is_not_among_the_files_that_a_plug_in_has_read(cached):
    with watching("uses a kernel"):
        cached[1]()
    assert not [path for path in read_by(["uses a kernel"]) if cached[0].name in path]


def test_a_kernel_compiles_in_a_numba_without_its_undocumented_options(monkeypatch):
    for option in "_nrt", "no_cfunc_wrapper", "no_cpython_wrapper", "forceinline":
        monkeypatch.delattr(next(c for c in CPUTargetOptions.__mro__ if option in vars(c)), option)
    halved, tripled = inlined(lambda x: x // 2), helper(lambda x: 3 * x)
    assert uncounted(inlined(lambda x: tripled(halved(x))))(28) == 42


def test_a_kernel_is_outdated_by_an_edit_in_another_folder_of_kernels(tmp_path, monkeypatch):
    shutil.copytree(cache._KERNELS, tmp_path / "kernels", ignore=lambda *_: ["__pycache__"])
    monkeypatch.setattr(cache, "_KERNELS", tmp_path / "kernels")
    before = cache._source_hash(tmp_path / "kernels/search/local_search.py")
    with (tmp_path / "kernels/layers/halving.py").open("a") as file:
        file.write("# edited")
    cache._source_hash.cache_clear()
    assert cache._source_hash(tmp_path / "kernels/search/local_search.py") != before
