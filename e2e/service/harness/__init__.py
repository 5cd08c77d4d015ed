"""Process management and a protocol client for end-to-end tests on loopback."""

from .client import ProtocolClient
from .processes import REPOSITORY, ProcessGroup, ServerNode, SiteCredentials, find_free_port, run_gaptcha, wait_until

__all__ = [
    "REPOSITORY",
    "ProcessGroup",
    "ProtocolClient",
    "ServerNode",
    "SiteCredentials",
    "find_free_port",
    "run_gaptcha",
    "wait_until",
]
