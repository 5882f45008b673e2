"""What needs no server. internal/e2e runs review and stop against the real one."""

from __future__ import annotations

import unittest
from typing import Any

from swarmkit_client import Server
from swarmkit_control import Answer, ControlError, apply_patch


class ControlTest(unittest.TestCase):
    def test_each_operation_of_a_patch(self) -> None:
        subject = {"a/b": [1, 2], "n": {"x": None}}
        cases: list[tuple[dict[str, Any], object]] = [
            ({"op": "add", "path": "/a~1b/1", "value": 9}, {**subject, "a/b": [1, 9, 2]}),
            ({"op": "add", "path": "/a~1b/-", "value": 9}, {**subject, "a/b": [1, 2, 9]}),
            ({"op": "remove", "path": "/n/x"}, {**subject, "n": {}}),
            ({"op": "replace", "path": "", "value": "all"}, "all"),
            ({"op": "move", "from": "/a~1b/0", "path": "/n"}, {"a/b": [2], "n": 1}),
            ({"op": "copy", "from": "/n", "path": "/m"}, {**subject, "m": {"x": None}}),
            ({"op": "test", "path": "/n/x", "value": None}, subject),
        ]
        for operation, want in cases:
            self.assertEqual(want, apply_patch(subject, [operation]))
        self.assertEqual({"a/b": [1, 2], "n": {"x": None}}, subject)
        for path in ("/missing", "/a~1b/2", "/n/x/y"):
            with self.assertRaises(ControlError):
                apply_patch(subject, [{"op": "replace", "path": path, "value": 1}])

    def test_a_rejection_is_false(self) -> None:
        self.assertFalse(Answer("rejected", "ann"))
        self.assertTrue(Answer("edited", "ann"))

    def test_a_token_leaves_this_machine_only_encrypted(self) -> None:
        with self.assertRaisesRegex(ValueError, "plain text"):
            Server("http://audit.example:4319", "t")
        for url in ("https://audit.example", "http://127.0.0.1:1", "http://[::1]:1"):
            self.assertEqual({"Authorization": "Bearer t"}, Server(url, "t").headers)
