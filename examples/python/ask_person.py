"""A run that asks for a review and then works until it is stopped.

python ask_person.py RUN_ID, with a server running; then `swarmkit review` and `swarmkit stop`.
"""

from __future__ import annotations

import asyncio
import json
import sys
import time
from dataclasses import asdict, dataclass, field

from replay import RecordedEvent
from swarmkit_client import Shipper
from swarmkit_control import Control


@dataclass
class Run:
    """Stands in for both Protocore's AgentContext and its CancellationContext."""

    request_id: str
    reason: str = ""
    cancelled: asyncio.Event = field(default_factory=asyncio.Event)

    def cancel(self, reason: str) -> None:
        self.reason = reason
        self.cancelled.set()


async def main(run: Run) -> None:
    shipper = Shipper(service="refunds")
    control = Control(shipper)

    async def emit(name: str, **payload: object) -> None:
        payload["agent_id"] = "clerk"
        now = int(time.time() * 1000)
        await shipper.handle(RecordedEvent(name, now, 0, run.request_id, payload))

    async with control.stoppable(run, run):
        await emit("session.start")
        refund = {"to": "ann@example.com", "amount": 500}
        answer = await control.review(run, "refund for order 7", refund, reasoning="It is large.")
        print(json.dumps({"what": "answer", **asdict(answer)}), flush=True)
        await run.cancelled.wait()
        await emit("session.end", status="cancelled", stop_reason="cancelled")
        print(json.dumps({"what": "interrupted", "reason": run.reason}), flush=True)


if __name__ == "__main__":
    asyncio.run(main(Run(sys.argv[1])))
