"""Sends GET requests to the management API, and turns each way in which they fail into one line."""

import base64
import json
import shlex
from collections.abc import Callable
from http.client import BadStatusLine, HTTPException, RemoteDisconnected
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, HTTPSHandler, ProxyHandler, Request, build_opener

from rabbitsim.errors import InputError
from rabbitsim.remote.address import PORTS, Address

PAGE_SIZE = 500  # the most that RabbitMQ allows
PAGED = ("queues", "exchanges", "vhosts/")  # the last is for a virtual host's channels and connections
TIMEOUT = 30  # seconds
LARGEST_REPLY = 512 * 2**20
USUAL_PORTS = "The management API is usually on port 15672, or 15671 with https://."
NOT_THE_API = "does not answer like RabbitMQ's management API. Check the port, and any path prefix."
# RabbitMQ answers 401 both to a wrong password and to a missing permission. The reason tells them apart.
PERMISSIONS = {
    "Not management user": "does not let this user read the management API. Give the user the tag `monitoring`.",
    "User can only log in via localhost": "lets this user log in only from the broker's own machine. Use another user.",
    "User not authorised to access virtual host": (
        "does not let this user read the virtual host '{vhost}'. Give the user a permission there. "
        "An empty permission is enough: rabbitmqctl set_permissions -p {quoted} USER '^$' '^$' '^$'"
    ),
}


class Unavailable(InputError):
    """The broker answered, but it does not have this resource or does not show it to this user."""


class _SameOriginOnly(HTTPRedirectHandler):
    """urllib would send the login to wherever a redirect points."""

    def __init__(self, address: Address) -> None:
        self.address = address

    def redirect_request(self, request: Request, fp: Any, code: int, msg: str, headers: Any, url: str) -> Any:
        to, own = urlsplit(url), self.address
        origin = to.scheme, to.hostname, to.port or PORTS.get(to.scheme)
        if origin != (own.scheme, own.host, own.port) or to.username is not None:
            fp.close()
            elsewhere = f"{to.scheme}://{to.netloc.rpartition('@')[2]}"
            problem = (
                f"redirects to {elsewhere}. The login was not sent there. If you trust that address, use it as the URL."
            )
            raise InputError(problem, own)
        return super().redirect_request(request, fp, code, msg, headers, url)


class Client:
    def __init__(self, address: Address) -> None:
        self.address = address
        no_proxy = ProxyHandler({})  # urllib would otherwise use the proxy that the environment names
        self._opener = build_opener(no_proxy, HTTPSHandler(context=address.ssl_context()), _SameOriginOnly(address))
        login = base64.b64encode(f"{address.user}:{address.password}".encode(errors="surrogateescape")).decode()
        self._opener.addheaders = [("Authorization", f"Basic {login}"), ("User-Agent", "rabbitsim")]

    def get(self, path: str, **query: object) -> Any:
        url = f"{self.address}/api/{path}{'?' if query else ''}{urlencode(query, safe=',')}"
        try:
            with self._opener.open(url, timeout=TIMEOUT) as reply:
                return json.loads(reply.read(LARGEST_REPLY))
        except InputError:
            raise
        except HTTPError as error:
            failure = self._refusal(error, path)
        except (BadStatusLine, ConnectionResetError) as error:
            how = "closed the connection" if isinstance(error, RemoteDisconnected | OSError) else "does not speak HTTP"
            failure = InputError(f"{how}. It may be an AMQP port, or need https://. {USUAL_PORTS}", self.address)
        except (OSError, HTTPException) as error:
            cause = error.reason if isinstance(error, URLError) and isinstance(error.reason, OSError) else error
            failure = self.address.unreachable(cause)
            if isinstance(cause, ConnectionRefusedError):
                failure = InputError(f"{failure.problem} {USUAL_PORTS}", self.address)
        except (ValueError, RecursionError):
            failure = InputError(NOT_THE_API, self.address)
        raise failure

    def every(
        self, path: str, report: Callable[[float | None], None] = lambda share: None, **query: object
    ) -> list[Any]:
        """Return a whole list. Only some lists have pages, and of the others, /api/vhosts fails if it gets `page`."""
        items: list[Any] = []
        page, pages, has_pages = 1, 1, path.startswith(PAGED)
        while page <= pages:
            report((page - 1) / pages)
            try:
                reply = self.get(path, **query, **({"page": page, "page_size": PAGE_SIZE} if has_pages else {}))
            except Unavailable:
                if page == 1:
                    raise
                break  # the list has shrunk since the first page
            match reply:
                case list():
                    return reply
                case {"items": list(found), "page_count": int(pages)}:
                    items += found
                    page += 1 if found else pages
                case _:
                    raise InputError(NOT_THE_API, self.address)
        return items

    def _refusal(self, error: HTTPError, path: str) -> InputError:
        """The reply's own text is never shown, because a proxy's error page may quote the request."""
        try:
            with error:
                reason = str(json.loads(error.read(10_000))["reason"])
        except (OSError, HTTPException, ValueError, LookupError, TypeError):
            reason = ""
        if error.code == 401 and reason in PERMISSIONS:
            vhost = unquote(path.partition("/")[2].partition("/")[0])  # as in queues/VHOST and vhosts/VHOST/channels
            return Unavailable(PERMISSIONS[reason].format(vhost=vhost, quoted=shlex.quote(vhost)), self.address)
        if path == "overview" and error.code in (401, 404):
            return self.address.login_refused() if error.code == 401 else InputError(NOT_THE_API, self.address)
        if error.code in (401, 403):
            return Unavailable(f"does not let this user read /api/{path}. Check the user's permissions.", self.address)
        kind = Unavailable if error.code in (400, 404, 405, 406) else InputError
        return kind(f"answered /api/{path} with the HTTP status {error.code}. See the broker's log.", self.address)
