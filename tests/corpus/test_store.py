import pytest

from clonetk.core import VERSION
from clonetk.corpus.layout import INDEX
from clonetk.corpus.sources import open_corpus
from clonetk.corpus.store import any_index_of, index_of


@pytest.mark.parametrize(("release", "reused"), [(VERSION, True), ("9.0.0", False)])
def test_a_named_index_is_reused_if_its_release_tokenises_alike(saved, tmp_path, release, reused):
    folder = tmp_path / "index"
    with open_corpus(saved("At last he came.")) as corpus:
        manifest = index_of(corpus, folder=folder).manifest | {"clonetk": release}
        INDEX.write(folder, manifest)
        assert (any_index_of(corpus, folder).folder == folder) is reused
        assert (index_of(corpus, folder=folder).manifest == manifest) is reused
