"""Send recorded events through the shipper, as a Protocore bus would hand them over.

    python3 replay.py http://127.0.0.1:4319 events.jsonl

It never flushes: the shipper does that at exit.
"""

from __future__ import annotations

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from swarmkit_client import Event, Shipper


@dataclass(frozen=True)
class RecordedEvent:
    name: str
    ts: int
    seq: int
    run_id: str
    payload: dict[str, object]


class ReplayBus:
    """Stands in for Protocore's EventBus, which awaits each handler in turn."""

    def __init__(self) -> None:
        self._handlers: list[Callable[[Event], Awaitable[None]]] = []

    def subscribe(self, name: str, handler: Callable[[Event], Awaitable[None]]) -> None:
        self._handlers.append(handler)

    async def replay(self, lines: list[bytes]) -> None:
        for line in filter(bytes.strip, lines):
            event = RecordedEvent(**json.loads(line))
            for handler in self._handlers:
                await handler(event)


def main(url: str, *paths: str) -> None:
    bus = ReplayBus()
    Shipper(url, service="replay", exit_timeout=120).attach(bus)
    for path in paths:
        with open(path, "rb") as file:
            asyncio.run(bus.replay(file.readlines()))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
