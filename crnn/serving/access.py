"""Who may use the service."""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address

from flask import abort, request

from crnn.web import is_from_another_site, requested_host


@dataclass(frozen=True)
class Access:
    """`names` are the host names that the service answers to, beside localhost and its addresses."""

    token: str | None = None
    names: frozenset[str] = frozenset()

    def check_origin(self) -> None:
        if not self._is_own(requested_host()):
            abort(403, "this is not the service's host name; use its address, or start it with --allow-host")
        if is_from_another_site():
            abort(403, "another site's page may not use this service")

    def check_token(self) -> None:
        # A client that cannot set a header can still put a password into the URL.
        given = request.authorization and (request.authorization.token or request.authorization.password)
        if self.token and not secrets.compare_digest((given or "").encode(), self.token.encode()):
            abort(401, "the token is missing or wrong; send the header 'Authorization: Bearer TOKEN'")

    def _is_own(self, host: str) -> bool:
        # Another site can point its own name at this machine, but it cannot be an address.
        with suppress(ValueError):
            return ip_address(host).is_loopback or bool(self.token)
        return host == "localhost" or host in self.names
