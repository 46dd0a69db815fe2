"""Keeping other sites' pages away from a server that asks for no key.

A browser lets any page post a form to any address. And a site can point its own name at 127.0.0.1,
after which the browser lets its pages read the answers too. A page has no key, so a server that
needs one is safe from both.
"""

import ipaddress
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from votary.errors import ForbiddenError, quoted
from votary.service.settings import Settings

# A browser sends any other type to another site only if the server has agreed to it first.
_FORM_TYPES = (b"", b"text/plain", b"application/x-www-form-urlencoded", b"multipart/form-data")
_OWN_SITE = (b"same-origin", b"none")
_REMEMBERED_HOSTS = 64


class SiteGuard:
    """Refuses a post from another site's page, and a host name that is not the server's own."""

    def __init__(self, settings: Settings) -> None:
        self._origins = settings.cors_origins
        self._hosts = settings.allowed_hosts
        self._listens_on_loopback = _is_loopback(settings.host)
        self._is_own_host = lru_cache(_REMEMBERED_HOSTS)(self._judge_host)

    def check(self, scope: Mapping[str, Any], headers: Mapping[bytes, bytes]) -> None:
        """Raise `ForbiddenError` for a request that another site's page may have sent."""
        host = headers.get(b"host", b"")
        if not self._is_own_host(host) and self._minds_hosts(scope):
            raise ForbiddenError(
                f"This server has no keys, and does not answer to the host {_shown(host)}. "
                "If that is its name, list it in VOTARY_ALLOWED_HOSTS."
            )
        origin = headers.get(b"origin")
        if origin and scope["method"] not in ("GET", "HEAD") and self._is_foreign(origin, headers):
            raise ForbiddenError(
                f"This server has no keys, and takes no request from the pages of {_shown(origin)}."
                " If it should, list that origin in VOTARY_CORS_ORIGINS."
            )

    def _minds_hosts(self, scope: Mapping[str, Any]) -> bool:
        """A server on a network has names that it cannot know, unless its settings list them."""
        if self._hosts:
            return True
        address, _ = scope.get("server") or ("", None)
        return self._listens_on_loopback and _is_loopback(address)

    def _judge_host(self, header: bytes) -> bool:
        try:
            name = urlsplit("//" + header.decode("latin-1")).hostname or "localhost"
        except ValueError:
            return False
        name = name.removesuffix(".")
        is_listed = name in self._hosts or "*" in self._hosts
        # No site can own a name that has no dot, a name under localhost, or an address.
        return is_listed or "." not in name or _is_loopback(name) or _as_address(name) is not None

    def _is_foreign(self, origin: bytes, headers: Mapping[bytes, bytes]) -> bool:
        if "*" in self._origins or origin.decode("latin-1") in self._origins:
            return False
        site = headers.get(b"sec-fetch-site")
        if site is not None:
            return site not in _OWN_SITE
        # Over plain HTTP a browser does not name the site, and a proxy may have changed the host.
        if origin.partition(b"://")[2] == headers.get(b"host"):
            return False
        content_type = headers.get(b"content-type", b"").partition(b";")[0]
        return content_type.strip().lower() in _FORM_TYPES


def _is_loopback(host: str) -> bool:
    address = _as_address(host)
    if address is not None:
        return address.is_loopback
    return host == "localhost" or host.endswith(".localhost")


def _as_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _shown(header: bytes) -> str:
    return quoted(header.decode("latin-1"))
