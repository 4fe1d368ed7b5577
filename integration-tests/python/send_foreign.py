"""Send one message of each shape that a sender who knows nothing of JMS may use.

Usage: send_foreign.py URL QUEUE
"""

import sys
import uuid

from proton import Message, ulong
from proton.utils import BlockingConnection

from exchange import TIMEOUT_SECONDS, Queue


def data(content: bytes, content_type: str | None = None) -> Message:
    """A message whose body is a data section."""
    return Message(body=content, inferred=True, content_type=content_type)


def samples() -> list[Message]:
    """The row that runs this script lists what a JMS consumer makes of each."""
    return [
        Message(body="é", id=ulong(7)),
        Message(body=b"\x01", id=uuid.UUID(int=1)),
        Message(body={"n": 1}, id="plain"),
        Message(body=[1], id=b"\xab"),
        Message(body=[1], inferred=True),
        data(b"\x01"),
        data(b"\x01", "image/png"),
        data("é".encode(), "application/json"),
        data("é".encode("latin-1"), "text/plain; charset=ISO-8859-1"),
        Message(),
    ]


def main(url: str, queue: str) -> None:
    """Return once the broker has accepted every message."""
    connection = BlockingConnection(url, timeout=TIMEOUT_SECONDS, allow_insecure_mechs=True)
    sender = connection.create_sender(queue, options=Queue())
    for message in samples():
        sender.send(message)
    connection.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
