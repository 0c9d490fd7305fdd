import asyncio
import threading
import time
import warnings

import pika
import pytest

from rabbitsim.model.versions import DEFAULT_VERSION, version_named
from rabbitsim.server.service import Server


class Running:
    """A server on a free loopback port, in a thread of its own."""

    def __init__(self, version=DEFAULT_VERSION):
        self.lines, self.faults, self.run = [], [], None
        self.loop = asyncio.new_event_loop()
        self.loop.set_exception_handler(lambda _, context: self.faults.append(context))
        self.server = Server(self.lines.append, version)
        self.port = self.loop.run_until_complete(self.server.listen(0))
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()

    def connect(self, name=None, **options):
        properties = {"connection_name": name} if name else None
        parameters = pika.ConnectionParameters("127.0.0.1", self.port, client_properties=properties, **options)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # the tutorials still use it
            return pika.BlockingConnection(parameters)

    def until(self, condition):
        for _ in range(1000):
            if condition():
                return
            time.sleep(0.01)
        pytest.fail("it never happened")

    def stop(self):
        if self.run is None:
            self.run = asyncio.run_coroutine_threadsafe(self.server.stop(), self.loop).result(10)
            self.loop.call_soon_threadsafe(self.loop.stop)
            self.thread.join()
            self.loop.close()
        return self.run


@pytest.fixture
def running(request):
    """A test may name the version of RabbitMQ, as an indirect parameter."""
    running = Running(version_named(getattr(request, "param", None)))
    yield running
    running.stop()
    assert not running.faults
