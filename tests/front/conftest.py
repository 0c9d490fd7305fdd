import sys

import pytest

import rabbitsim
from rabbitsim import cli


@pytest.fixture
def broker():
    return rabbitsim.Broker()


@pytest.fixture
def channel(broker):
    opened = broker.connect().channel()
    opened.queue_declare("q", durable=True)
    return opened


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rabbitsim", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code or 0, *capsys.readouterr()

    return run
