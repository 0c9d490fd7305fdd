import pytest

from rabbitsim.broker.node import Node
from tests.broker.helpers import Client


@pytest.fixture
def node():
    return Node()


@pytest.fixture
def client(node):
    return Client(node)
