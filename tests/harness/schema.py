"""The messages and enum values of proto/, by name: `schema.Event`, `schema.OUTCOME_SUCCESS`."""

import subprocess
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, message_factory

from harness.paths import ROOT


@cache
def _names() -> dict[str, Any]:
    folder = ROOT / "proto"
    compiled = subprocess.check_output(
        ["protoc", "-I", folder, "-o", "/dev/stdout", *folder.glob("*.proto")]
    )
    files = descriptor_pb2.FileDescriptorSet.FromString(compiled).file
    messages = message_factory.GetMessages(files)
    return {name.rpartition(".")[2]: message for name, message in messages.items()} | {
        value.name: value.number
        for file in files
        for enum in file.enum_type
        for value in enum.value
    }


def __getattr__(name: str) -> Any:
    if name.startswith("_") or name not in _names():
        raise AttributeError(name)
    return _names()[name]
