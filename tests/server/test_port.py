import errno
import socket

import pytest

from rabbitsim.server.port import check_wildcard


def test_a_port_held_on_the_wildcard_address_is_noticed():
    with socket.socket() as holder:
        holder.bind(("", 0))  # it does not listen, so only a bind can find it
        port = holder.getsockname()[1]
        with pytest.raises(OSError) as refusal:
            check_wildcard(port)
    assert refusal.value.errno == errno.EADDRINUSE
    check_wildcard(port)
