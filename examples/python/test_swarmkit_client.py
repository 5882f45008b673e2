"""The shipper against a scripted server. internal/e2e runs it against the real one."""

from __future__ import annotations

import asyncio
import json
import logging
import threading
import unittest
from http.server import BaseHTTPRequestHandler, HTTPServer

from replay import RecordedEvent
from swarmkit_client import QueueFullError, Shipper, encode


def event(seq: int, **payload: object) -> RecordedEvent:
    return RecordedEvent("tick", 1_800_000_000_000, seq, "r1", payload)


class ShipperTest(unittest.TestCase):
    def setUp(self) -> None:
        logging.getLogger("swarmkit").addHandler(logging.NullHandler())
        self.answers: list[tuple[int, object]] = []
        self.stored: list[int] = []
        self.seen: list[tuple[str, str | None]] = []
        self.most_lines = 1000
        test = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                lines = self.rfile.read(int(self.headers["Content-Length"])).splitlines()
                test.seen.append((self.path, self.headers["Authorization"]))
                if test.answers:
                    status, answer = test.answers.pop(0)
                elif len(lines) > test.most_lines:
                    status, answer = 413, {}
                else:
                    test.stored += [json.loads(line)["seq"] for line in lines]
                    status, answer = 200, {"accepted": len(lines), "rejected": []}
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            def log_message(self, format: str, *args: object) -> None:
                pass

        server = HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.url = f"http://127.0.0.1:{server.server_port}"

    def ship(self, shipper: Shipper, count: int) -> None:
        async def emit() -> None:
            for seq in range(1, count + 1):
                await shipper.handle(event(seq))

        asyncio.run(emit())

    def test_retries_until_the_server_says_stored(self) -> None:
        self.answers = [(503, {"accepted": 0, "rejected": []}), (401, "no"), (200, "a proxy")]
        shipper = Shipper(self.url, service="a b", token="t0")
        self.ship(shipper, 50)
        self.assertTrue(shipper.close())
        self.assertEqual(self.stored, list(range(1, 51)))
        self.assertEqual(self.seen[0], ("/v1/events?service=a+b", "Bearer t0"))

    def test_splits_what_is_too_large(self) -> None:
        self.most_lines = 3
        shipper = Shipper(self.url)
        self.ship(shipper, 20)
        self.assertTrue(shipper.close())
        self.assertEqual(self.stored, list(range(1, 21)))

    def test_counts_and_logs_a_refusal(self) -> None:
        self.answers = [(400, {"accepted": 0, "rejected": [{"line": 1, "reason": "bad ts"}]})]
        shipper = Shipper(self.url)
        with self.assertLogs("swarmkit") as logs:
            self.ship(shipper, 1)
            self.assertTrue(shipper.close())
        self.assertEqual(shipper.rejected, 1)
        self.assertIn("bad ts", logs.output[0])

    def test_a_full_queue_waits(self) -> None:
        shipper = Shipper(self.url, max_queue_bytes=300, patience=60)
        self.ship(shipper, 12)
        self.assertTrue(shipper.close())
        self.assertEqual(self.stored, list(range(1, 13)))

    def test_loss_is_never_silent(self) -> None:
        self.answers = [(503, {})] * 1000
        shipper = Shipper(self.url, max_queue_bytes=300, patience=0, exit_timeout=0)
        with self.assertRaises(QueueFullError):
            self.ship(shipper, 12)
        with self.assertLogs("swarmkit", "ERROR"):
            self.assertFalse(shipper.close())

    def test_any_payload_becomes_strict_json(self) -> None:
        cycle: list[object] = []
        cycle.append(cycle)
        line = encode(event(1, nan=float("nan"), keys={(1, 2): {3}}, cycle=cycle, half="\ud800"))
        self.assertEqual(
            json.loads(line, parse_constant=self.fail)["payload"],
            {
                "nan": None,
                "keys": {"(1, 2)": [3]},
                "cycle": ["[not recorded: nested too deeply]"],
                "half": "\ud800",
            },
        )

    def test_events_without_a_seq_stay_distinct(self) -> None:
        self.assertNotEqual(encode(event(0)), encode(event(0)))
        self.assertEqual(encode(event(1)), encode(event(1)))


if __name__ == "__main__":
    unittest.main()
