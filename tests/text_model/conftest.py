import pytest

import votary
from tests.text_model.tiny import calls, write_encoder
from votary.ensemble.text_model import TextModel


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def train(encoder):
    def train(table=None, target="left", **options):
        usual = {"members": "linear", "text": "note", "text_model": encoder, "jobs": 1}
        return votary.train(calls() if table is None else table, target, **usual | options)

    return train


@pytest.fixture(scope="session")
def trained(train):
    """The model as training left it, with its sample's texts. Wrap it in `votary.Model` to save."""
    return train()._stored


@pytest.fixture
def embedded(monkeypatch):
    """The notes that a text model embeds from now on."""
    texts = []
    embed = TextModel.embed

    def recording(model, text):
        if "secret" in text:
            texts.append(str(text))
        return embed(model, text)

    monkeypatch.setattr(TextModel, "embed", recording)
    return texts
