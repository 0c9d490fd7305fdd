import pytest

from rabbitsim.broker.node import Node
from rabbitsim.model.versions import VERSIONS
from tests.broker.helpers import Client


@pytest.fixture
def node():
    """These tests hold observations of 4.0.5."""
    return Node(version=VERSIONS["4.0"])


@pytest.fixture
def client(node):
    return Client(node)
