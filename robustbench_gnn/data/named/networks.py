"""The temporal networks known by name: where their files come from, and how each is cut."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import pooch

from robustbench_gnn.core.errors import InputError
from robustbench_gnn.core.files import replacing
from robustbench_gnn.data.cutting import Cut
from robustbench_gnn.data.named.files import BUNDLED, cache_folder, download_error, local_copy
from robustbench_gnn.data.readers.events.log import Events, read_events

_NETWORK_REPOSITORY = "https://nrvis.com/download/data/dynamic"
_WEIGHTED = ("source", "target", "weight", "time")


@dataclass(frozen=True)
class TemporalBenchmark:
    """A published edge list. One without a `digest` is bundled with the package.

    Copies differ in their line ends and archives, so the digest is of the parsed events.
    """

    file: str
    summary: str
    cut: Cut
    columns: tuple[str, ...] = ("source", "target", "time")
    digest: str | None = None
    site: str = _NETWORK_REPOSITORY
    citation: str = ""  # as BibTeX

    @property
    def url(self) -> str:
        return f"{self.site}/{Path(self.file).stem}.zip"

    def read(self) -> Events:
        """Read the events from the package, the user's data folder or the download cache."""
        if self.digest is None:
            return read_events(BUNDLED / self.file, self.columns)
        path = local_copy(self.file) or cache_folder() / self.file
        if not path.exists():
            self._download(path)
        return self._checked(path)

    def _checked(self, path: Path) -> Events:
        events = read_events(path, self.columns, bipartite=False)
        if events.digest != self.digest:
            raise InputError(
                f"{path} differs from the published file. Replace it with the one in {self.url}, "
                "or give its path instead of the name to use it as your own data."
            )
        return events

    def _download(self, path: Path) -> None:
        archive = BytesIO()
        try:
            pooch.HTTPDownloader()(self.url, archive, None)
            with replacing(path) as scratch:
                scratch.write_bytes(ZipFile(archive).read(self.file))
                self._checked(scratch)
        except (OSError, BadZipFile, KeyError, InputError) as error:
            raise download_error(self.file, f"inside {self.url}", error) from error


_PANZARASA = """
    @article{panzarasa2009patterns,
      author  = {Panzarasa, Pietro and Opsahl, Tore and Carley, Kathleen M.},
      title   = {Patterns and Dynamics of Users' Behavior and Interaction: Network Analysis of an
                 Online Community},
      journal = {Journal of the American Society for Information Science and Technology},
      volume  = {60},
      number  = {5},
      pages   = {911--932},
      year    = {2009},
    }
"""
_CHAINTREAU = """
    @article{chaintreau2007impact,
      author  = {Chaintreau, Augustin and Hui, Pan and Crowcroft, Jon and Diot, Christophe and Gass,
                 Richard and Scott, James},
      title   = {Impact of Human Mobility on Opportunistic Forwarding Algorithms},
      journal = {IEEE Transactions on Mobile Computing},
      volume  = {6},
      number  = {6},
      pages   = {606--620},
      year    = {2007},
    }
"""
_ISELLA = r"""
    @article{isella2011crowd,
      author  = {Isella, Lorenzo and Stehl{\'e}, Juliette and Barrat, Alain and Cattuto, Ciro and
                 Pinton, Jean-Fran{\c{c}}ois and Van den Broeck, Wouter},
      title   = {What's in a Crowd? {Analysis} of Face-to-Face Behavioral Networks},
      journal = {Journal of Theoretical Biology},
      volume  = {271},
      number  = {1},
      pages   = {166--180},
      year    = {2011},
    }
"""
_KLIMT = """
    @inproceedings{klimt2004enron,
      author    = {Klimt, Bryan and Yang, Yiming},
      title     = {The {Enron} Corpus: A New Dataset for Email Classification Research},
      booktitle = {European Conference on Machine Learning},
      year      = {2004},
    }
"""
_MICHALSKI = r"""
    @inproceedings{michalski2011matching,
      author    = {Michalski, Rados{\l}aw and Palus, Sebastian and Kazienko, Przemys{\l}aw},
      title     = {Matching Organizational Structure and Social Network Extracted from Email
                   Communication},
      booktitle = {International Conference on Business Information Systems},
      year      = {2011},
    }
"""

NETWORKS = {
    "collegemsg": TemporalBenchmark(
        "collegemsg.csv.gz",
        "Messages among students, bundled (Panzarasa et al., 2009).",
        Cut(snapshots=40, end="60d", max_nodes=200),
        citation=_PANZARASA,
    ),
    "collegemsg-whole": TemporalBenchmark(
        "collegemsg.csv.gz",
        "The same messages, with every student and all 194 days.",
        Cut(snapshots=40),
        citation=_PANZARASA,
    ),
    "contact": TemporalBenchmark(
        "ia-contact.edges",
        "Contacts between wireless devices (Chaintreau et al., 2007).",
        Cut(snapshots=40, end="68h"),
        _WEIGHTED,
        "82ed77577b0b231195021013ca349d6244a392862cd940463a1fd8f39b8f222d",
        citation=_CHAINTREAU,
    ),
    "hypertext09": TemporalBenchmark(
        "ia-contacts_hypertext2009.edges",
        "Face-to-face contacts at a conference (Isella et al., 2011).",
        Cut(step="30min", end="36h"),
        digest="d970fdf30bb25e75f1eeb51baebe3723eb7ab81da3cb2da194263929571d3d70",
        citation=_ISELLA,
    ),
    "enron": TemporalBenchmark(
        "ia-enron-employees.edges",
        "E-mails among Enron's employees.",
        Cut(step="14d", start="2000-01-01", end="2002-02-23"),
        _WEIGHTED,
        "f91a064a3a8ac2064f9420031de6bf66909155850390ee4110a4e15b5762eb61",
        citation=_KLIMT,
    ),
    "radoslaw": TemporalBenchmark(
        "ia-radoslaw-email.edges",
        "E-mails in a manufacturing company (Michalski et al., 2011).",
        Cut(snapshots=40),
        _WEIGHTED,
        "396be9e34a07f9e2220f13b46857adebf0a2221c3b6e529affd8a96823b1e00e",
        citation=_MICHALSKI,
    ),
}
