"""A consumer whose handler runs on its connection's thread, as with pika's BlockingConnection or php-amqplib.

While it works it sends no heartbeats, and it does not notice that its connection is gone.
"""

from rabbitsim.broker.heartbeat import Heartbeat
from rabbitsim.broker.message import Entry
from rabbitsim.model.life import Cause
from rabbitsim.simulation.clients.client import Steps
from rabbitsim.simulation.clients.consumer import Consumer
from rabbitsim.simulation.network import Link


class BlockingConsumer(Consumer):
    _heartbeat: Heartbeat | None = None  # the broker's watch on its connection
    _lost: Link | None = None  # it broke while the handler was at work

    def connect(self, already_open: bool = False) -> Steps:
        yield from super().connect(already_open)
        if self.spec.heartbeat:
            self._heartbeat = Heartbeat(self.spec.heartbeat, self.clock.now)

    def start_work(self, entry: Entry) -> None:
        if watch := self._heartbeat:
            now = self.clock.now
            last_beat = now - (now - watch.started) % (watch.interval // 2)  # an idle client beats twice an interval
            watch.hear(max(watch.last_heard, last_beat))
            self.clock.call(watch.drops_at, self._check_heartbeat, entry)
        super().start_work(entry)

    def _check_heartbeat(self, entry: Entry) -> None:
        if entry not in self.handling or not self._heartbeat or not self.link.connection:
            return
        if self.link.connection.blocked:
            self._heartbeat = Heartbeat(self._heartbeat.interval, self.clock.now)
            self.clock.call(self._heartbeat.drops_at, self._check_heartbeat, entry)
        else:
            self.link.cut(Cause.MISSED_HEARTBEATS)

    def disconnected(self, link: Link) -> None:
        if not self.handling:
            super().disconnected(link)
        elif link is self.link:
            self._lost = link

    def finish_work(self, entry: Entry) -> None:
        if entry in self.handling:
            if self._lost:
                super().disconnected(self._lost)
            if self._heartbeat:
                self._heartbeat.hear(self.clock.now)
        super().finish_work(entry)

    def forget(self, is_gone: bool) -> None:
        self._heartbeat = self._lost = None
        super().forget(is_gone)
