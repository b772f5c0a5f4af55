"""From a description to a network."""

from pkgutil import resolve_name

from crnn.model.network import Network
from crnn.model.spec import LAYOUTS, NetworkSpec


def build_network(spec: NetworkSpec, classes: int) -> Network:
    return resolve_name(f"{__package__}.{LAYOUTS[spec.name].network}")(spec, classes)
