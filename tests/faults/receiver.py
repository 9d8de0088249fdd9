"""A fast webhook receiver in a process of its own, which logs every request and can misbehave."""

import asyncio
import multiprocessing
import re
import socket
import struct
from collections.abc import Iterator
from ctypes import c_long
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import BinaryIO, cast

from faults.records import Request, now_ms

LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
ID = re.compile(rb"\r\nwebhook-id: *(\S+)", re.IGNORECASE)
SERIES = re.compile(rb'"series": *"([^"]+)"')
TARGET = re.compile(rb'"target": *"([^"]+)"')
NUMBER = re.compile(rb'"number": *"(\d+)"')
TEXT = re.compile(rb'"1": *"(\w+)"')
HUGE_BYTES = 8 << 20

# What a parent's one value may be, besides any other word.
REFUSED = "Refused"  # each of its children is refused once
DOUBTED = "Doubted"  # its children are saved, and always answered with a 500
EDITED = "Edited"


class Manner(IntEnum):
    ACCEPT = 0
    HANG = 1
    RESET = 2
    REDIRECT = 3
    ANSWER_429 = 4
    ANSWER_500 = 5
    TRICKLE = 6
    HUGE_BODY = 7
    SAVE_AND_DROP = 8
    SAVE_AND_HANG = 9
    SAVE_AND_500 = 10
    SAVE_AND_504 = 11
    ANSWER_404 = 12
    ANSWER_422 = 13


SAVING = {Manner.ACCEPT, Manner.TRICKLE, Manner.HUGE_BODY} | {m for m in Manner if "SAVE" in m.name}


@dataclass
class Controls:
    """Shared between the processes. Each has one writer."""

    manner: c_long
    spoil_until: c_long  # the value of `spoiled` at which it behaves again
    spoiled: c_long
    accepted: c_long


def head(status: int, length: int, header: bytes = b"") -> bytes:
    return b"HTTP/1.1 %d \r\n%bContent-Length: %d\r\n\r\n" % (status, header, length)


def found(pattern: re.Pattern[bytes], text: bytes, otherwise: bytes) -> bytes:
    match = pattern.search(text)
    return match[1] if match else otherwise


class Connection(asyncio.Protocol):
    def __init__(self, controls: Controls, log: BinaryIO, refused: set[bytes]) -> None:
        self._controls = controls
        self._refused = refused
        self._log = log
        self._unread = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._unread += data
        headers, blank_line, body = self._unread.partition(b"\r\n\r\n")
        if not blank_line or len(body) < int(found(LENGTH, headers, b"0")):
            return
        self._unread = b""
        controls = self._controls
        spoils = controls.spoiled.value < controls.spoil_until.value
        manner = Manner(controls.manner.value) if spoils else Manner.ACCEPT
        occurrence = found(ID, headers, b"?")
        text = found(TEXT, body, b"?")
        if not spoils and text == DOUBTED.encode():
            manner = Manner.SAVE_AND_500
        elif not spoils and text == REFUSED.encode() and occurrence not in self._refused:
            self._refused.add(occurrence)
            manner = Manner.ANSWER_422
        series, target = found(SERIES, body, b"?"), found(TARGET, body, b"1970-01-01T00:00Z")
        facts = series, occurrence, target, now_ms(), found(NUMBER, body, b"0"), text, manner
        self._log.write(b"%b %b %b %d %b %b %d\n" % facts)
        controls.spoiled.value += spoils
        if manner:
            self._misbehave(manner)
        else:
            controls.accepted.value += 1
            answer = b'{"entry_id":"child-%b"}' % occurrence
            self._transport.write(head(200, len(answer)) + answer)

    def _misbehave(self, manner: Manner) -> None:
        match manner:
            case Manner.RESET:
                connection = self._transport.get_extra_info("socket")
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                self._transport.abort()
            case Manner.REDIRECT:
                self._transport.write(head(302, 0, b"Location: /elsewhere\r\n"))
            case Manner.ANSWER_429:
                self._transport.write(head(429, 0, b"Retry-After: 1\r\n"))
            case (
                Manner.ANSWER_404
                | Manner.ANSWER_422
                | Manner.ANSWER_500
                | Manner.SAVE_AND_500
                | Manner.SAVE_AND_504
            ):
                self._transport.write(head(int(manner.name[-3:]), 0))
            case Manner.TRICKLE:
                self._transport.write(head(200, HUGE_BYTES))
                self._trickle()
            case Manner.HUGE_BODY:
                self._transport.write(head(200, HUGE_BYTES) + b" " * HUGE_BYTES)
            case Manner.SAVE_AND_DROP:
                self._transport.close()

    def _trickle(self) -> None:
        if not self._transport.is_closing():
            self._transport.write(b" ")
            asyncio.get_running_loop().call_later(0.2, self._trickle)


def serve(listener: socket.socket, controls: Controls, log_path: Path) -> None:
    loop = asyncio.new_event_loop()
    refused: set[bytes] = set()
    with log_path.open("wb", buffering=0) as log:
        server = loop.create_server(
            lambda: Connection(controls, log, refused), sock=listener, backlog=4096
        )
        loop.run_until_complete(server)
        loop.run_forever()


@cache
def instant_ms(text: str) -> int:
    return round(datetime.fromisoformat(text).timestamp() * 1000)


class Receiver:
    def __init__(self, log_path: Path) -> None:
        context = multiprocessing.get_context("spawn")
        self._log_path = log_path
        self._controls = Controls(*(context.RawValue(c_long) for _ in range(4)))
        with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/hook"
            self._process = context.Process(target=serve, args=(listener, self._controls, log_path))
            self._process.start()

    @property
    def accepted(self) -> int:
        return self._controls.accepted.value

    @property
    def spoiled(self) -> int:
        return self._controls.spoiled.value

    def spoil(self, manner: Manner, count: int) -> None:
        """Treats the next `count` requests in this manner."""
        self._controls.manner.value = manner
        self._controls.spoil_until.value = self.spoiled + count

    def requests(self) -> Iterator[tuple[str, Request]]:
        """The log, with each request's series."""
        with self._log_path.open() as log:
            for line in log:
                series, occurrence, target, arrived_ms, number, text, code = line.split()
                manner = int(code)
                facts = int(number), text == EDITED, manner in SAVING, manner != Manner.ACCEPT
                yield series, Request(occurrence, instant_ms(target), int(arrived_ms), *facts)

    def close(self) -> None:
        self._process.kill()
        self._process.join()
