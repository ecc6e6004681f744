#!/usr/bin/env python3
"""`baton exec --url`, against a scripted server that gives the replies which `baton serve` does not."""

import http.server
import json
import threading
import unittest

from harness import Case

RUN_PROCESS = {
    "name": "run_process",
    "inputSchema": {"properties": {"_wc": {}, "idempotency_key": {}}},
}
READY = {"success": True, "output": {"wait_state": "ready"}}


def make_view(outcome, state, **details):
    execution = {"outcome": outcome, "state": state, "job_id": "j1"}
    return {
        "execution": execution | ({"exit_code": 0} if outcome == "passed" else {}),
        "details": details,
    }


def make_command_reply(outcome, state, **details):
    return {"success": True, "output": make_view(outcome, state, **details)}


def make_observation(outcome, state, **details):
    return {"success": True, "output": {"items": [make_view(outcome, state, **details)]}}


class ScriptedServer(Case):
    def run_step(self, replies, code, flags=()):
        """`replies` has a list for each tool, whose last element repeats. A number is an error."""
        self.calls = calls = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                params = request["params"]
                if request["method"] == "tools/list":
                    # The tool is on the second page.
                    result = (
                        {"tools": [RUN_PROCESS]}
                        if "cursor" in params
                        else {"tools": [], "nextCursor": "2"}
                    )
                    body = {"result": result}
                else:
                    calls.append(params["name"])
                    queue = replies[params["name"]]
                    reply = queue.pop(0) if len(queue) > 1 else queue[0]
                    is_error = isinstance(reply, int)
                    body = (
                        {"error": {"code": reply, "message": "m"}}
                        if is_error
                        else {"result": {"structuredContent": reply}}
                    )
                text = json.dumps(body | {"jsonrpc": "2.0", "id": request["id"]}).encode()
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(text)))
                self.end_headers()
                self.wfile.write(text)

            def log_message(self, *_):
                pass

        server = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(server.shutdown)
        self.script(f"baton exec --url http://127.0.0.1:{server.server_port}/mcp -- deploy")
        return self.run_script(*flags, code=code)

    def test_invalid_params_is_no_proof_that_nothing_ran(self):
        self.run_step({"run_process": [-32602]}, 125)
        self.assertEqual(self.calls, ["run_process"])
        self.assertNotEqual(self.status()["in_doubt"] + self.status()["unfinished"], [])

    def test_a_recovering_job_is_followed_to_its_end(self):
        replies = {
            "run_process": [make_command_reply("unknown", "running", recovery_state="recovering")],
            "wait_for_job_readiness": [READY],
            "observe_jobs": [
                make_observation("unknown", "recovering"),
                make_observation("passed", "completed", stdout_tail="out"),
            ],
        }
        self.assertEqual(self.run_step(replies, 0).out, "out")
        self.assertEqual(self.calls.count("run_process"), 1)

    def test_notices_of_every_reply_are_printed(self):
        replies = {
            "run_process": [make_command_reply("pending", "running")],
            "wait_for_job_readiness": [
                {"success": True, "output": {"job_attention": "during the wait"}}
            ],
            "observe_jobs": [make_observation("passed", "completed")],
        }
        replies["run_process"][0]["output"]["job_attention"] = "at the start"
        replies["observe_jobs"][0]["output"]["job_attention"] = "at the end"
        self.assertRegex(
            self.run_step(replies, 0).err, "(?s)at the start.*during the wait.*at the end"
        )

    def test_a_refused_wait_is_not_retried_at_once(self):
        replies = {
            "run_process": [make_command_reply("pending", "running")],
            "wait_for_job_readiness": [{"success": False, "error": "busy", "output": {}}],
            "observe_jobs": [make_observation("pending", "running")],
            "stop_job": [{"success": True}],
        }
        self.run_step(replies, 124, ["--timeout=1"])
        self.assertLess(self.calls.count("wait_for_job_readiness"), 8)

    def test_a_truncated_stdout_is_no_pass(self):
        self.run_step(
            {"run_process": [make_command_reply("passed", "completed", stdout_truncated=True)]}, 125
        )


if __name__ == "__main__":
    unittest.main()
