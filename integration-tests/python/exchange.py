"""Send messages to a queue with Qpid Proton, receive them again, and compare.

Usage: exchange.py URL QUEUE
"""

import sys
import uuid

from proton import Link, Message, int32, symbol, ulong
from proton.reactor import LinkOption
from proton.utils import BlockingConnection

TIMEOUT_SECONDS = 30
COMPARED = ("body", "properties", "id", "correlation_id", "subject", "durable", "content_type")


class Queue(LinkOption):  # type: ignore[misc]
    """Asks for a queue: without this capability Artemis makes a topic."""

    def apply(self, link: Link) -> None:
        terminus = link.target if link.is_sender else link.source
        terminus.capabilities.put_object(symbol("queue"))


def samples() -> list[Message]:
    """Messages as a sender that knows nothing of JMS writes them."""
    return [
        Message(body="Grüße, 世界 🚢", subject="greeting", durable=True, id=uuid.uuid4()),
        Message(body=bytes(range(256)), inferred=True, content_type="application/octet-stream"),
        Message(body={"item": "tea", "sizes": [1, 2.5, None]}, correlation_id=ulong(7)),
        Message(body=[1, "two", True], inferred=True, id="sequence"),
        Message(body="", properties={"count": int32(3), "ok": True, "name": "é"}),
        Message(body=bytes(range(256)) * 8192, inferred=True, durable=True),
    ]


def main(url: str, queue: str) -> None:
    """Exit with a message at the first difference."""
    connection = BlockingConnection(url, timeout=TIMEOUT_SECONDS, allow_insecure_mechs=True)
    sender = connection.create_sender(queue, options=Queue())
    messages = samples()
    for message in messages:
        sender.send(message)

    receiver = connection.create_receiver(queue, options=Queue())
    for index, sent in enumerate(messages):
        received = receiver.receive(timeout=TIMEOUT_SECONDS)
        receiver.accept()
        for field in COMPARED:
            if getattr(received, field) != getattr(sent, field):
                sys.exit(f"message {index}: {field} arrived as {getattr(received, field)!r:.200}")
    connection.close()
    print(f"{len(messages)} messages arrived equal")


if __name__ == "__main__":
    main(*sys.argv[1:])
