"""What black-box tests share: the real binary, real servers, and clients that are not ours."""

from harness import events, keys, schema
from harness.process import Process, rondo
from harness.receiver import Answer, Receiver, Request
from harness.services import Services, free_port
from harness.stack import Stack
from harness.tenant import Tenant
from harness.wait import wait_for

__all__ = [
    "Answer",
    "Process",
    "Receiver",
    "Request",
    "Services",
    "Stack",
    "Tenant",
    "events",
    "free_port",
    "keys",
    "rondo",
    "schema",
    "wait_for",
]
