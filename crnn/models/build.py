"""From a description to a network."""

from pkgutil import resolve_name

from crnn.models.network import Network
from crnn.models.spec import LAYOUTS, NetworkSpec


def build_network(spec: NetworkSpec, classes: int) -> Network:
    return resolve_name(f"{__package__}.{LAYOUTS[spec.name].network}")(spec, classes)
