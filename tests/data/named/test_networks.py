from zipfile import ZipFile

import pytest

from robustbench_gnn import InputError
from robustbench_gnn.data import load_temporal
from robustbench_gnn.data.cutting import Cut
from robustbench_gnn.data.named.networks import TemporalBenchmark
from robustbench_gnn.data.readers.events.log import read_events

CONTENT = "1 2 10\n2 3 20\n"


@pytest.fixture
def network(site, tmp_path):
    """A network on a local server, and a function that publishes its file."""
    (tmp_path / "original").write_text(CONTENT)
    digest = read_events(tmp_path / "original", TemporalBenchmark.columns).digest

    def publish(content):
        with ZipFile(site.folder / "toy.zip", "w") as archive:
            archive.writestr("toy.edges", content)

    return TemporalBenchmark("toy.edges", "", Cut(), digest=digest, site=site.url), publish


def test_a_download_is_checked_by_its_content_and_cached(network, site, download_cache):
    toy, publish = network
    publish("% a mirror's copy\r\n2 3 20\r\n1 2 10\r\n")
    assert toy.read().digest == toy.digest
    (site.folder / "toy.zip").unlink()
    assert sorted(toy.read().times) == [10, 20]


@pytest.mark.parametrize("content", [None, "1 2 10\n"])
def test_a_missing_or_wrong_download_leaves_nothing(network, download_cache, content):
    toy, publish = network
    if content:
        publish(content)
    with pytest.raises(InputError, match=r"could not download toy\.edges.*toy\.zip and put it"):
        toy.read()
    assert not list(download_cache.glob("*"))


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("collegemsg", (200, 59_835, 40)),
        ("collegemsg-whole", (1_899, 59_835, 40)),
        ("contact", (264, 28_244, 40)),
        ("hypertext09", (111, 20_818, 72)),
        ("enron", (151, 50_572, 56)),
        ("radoslaw", (167, 82_927, 40)),
    ],
)
def test_named_networks_have_their_documented_sizes(name, sizes, named_data):
    facts = load_temporal(name).summary()
    assert (facts["nodes"], facts["events"], facts["snapshots"]) == sizes


def test_settings_change_a_named_networks_own_cut():
    data = load_temporal("CollegeMsg", step="3d", max_nodes=50)
    assert (data.snapshots.count, data.snapshots.num_nodes) == (20, 50)
