#!/usr/bin/env python3
"""`baton exec --url`, against a real server; and `--launcher`, through stand-ins for ssh and srun."""

import contextlib
import json
import os
import select
import shlex
import signal
import socket
import threading
import unittest
from urllib.parse import urlparse

from harness import Case, Handle, is_running


class Proxy:
    """Passes requests on to a server. `on_request` may return True to have the reply dropped."""

    def __init__(self, test, url, on_request):
        self.listener = test.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.port, self.on_request = urlparse(url).port, on_request
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}/mcp"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(
                    target=self.relay, args=[self.listener.accept()[0]], daemon=True
                ).start()

    def relay(self, client):
        with (
            contextlib.suppress(OSError),
            client,
            socket.create_connection(("127.0.0.1", self.port)) as server,
        ):
            request = b""
            while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                if source is client:
                    request += data
                elif request and self.on_request(request):
                    return
                else:
                    request = b""
                (server if source is client else client).sendall(data)


class RemoteSteps(Case):
    def setUp(self):
        super().setUp()
        self.ready, self.gate = self.fifo("ready"), self.fifo("gate")
        self.server = self.serve()

    def step(
        self, url=None, command="echo $$ >ready; read x <gate; echo x >>fx; seq 9000", flags=""
    ):
        target = shlex.join([*self.server.target[2:], "--url", url or self.server.url])
        self.script(f"baton exec {target} {flags} -- sh -c '{command}'; step after")

    def assert_done_once(self, run):
        self.assertEqual(run.out, "".join(f"{n}\n" for n in range(1, 9001)))
        self.assertEqual(self.lines(), ["x", "after"])

    def test_it_gives_the_commands_code_and_streams(self):
        self.step(command=r'cat; printf "\033[1m\377\0"; echo err >&2; exit 7', flags="--stdin")
        run = self.run_script(stdin="in", code=7)
        self.assertEqual(run.out, "in\x1b[1m\udcff\0")
        self.assertIn("\nerr\n", run.err)

    def test_a_command_that_has_ended_by_the_first_reply_gives_its_exact_bytes(self):
        sent = []

        def drop_until_it_has_ended(request):
            if b"idempotency_key" not in request or sent:
                return False
            sent.append(request)
            with Handle(self.ready.receive()) as command:
                self.gate.send()
                return command.wait()

        url = Proxy(self, self.server.url, drop_until_it_has_ended).url
        self.step(url, r'echo $$ >ready; read x <gate; printf "a\033[1m\377"')
        self.assertEqual(self.run_script().out, "a\x1b[1m\udcff")

    def test_a_timeout_is_in_doubt(self):
        self.step(command="sleep 1000", flags="--timeout 1")
        self.assertIn("in doubt: timed out", self.run_script(code=125).err)

    def test_a_wrong_token_starts_nothing_and_is_no_answer(self):
        self.write("token", "wrong")
        self.script(
            f"baton exec --url {self.server.url} --token-file token -- true || echo no >>fx"
        )
        self.assertIn("check the token", self.run_script(code=125).err)
        self.assertEqual([self.lines(), self.status()["in_doubt"]], [[], []])

    def test_a_cut_connection_is_no_cancellation(self):
        to_drop = [b'"name":"run_process"', b"wait_for_job_readiness", b"observe_jobs"]

        def drop(request):
            if to_drop and to_drop[0] in request:
                return to_drop.pop(0)
            if b"idempotency_key" in request:
                self.gate.send()
            return False

        self.step(Proxy(self, self.server.url, drop).url)
        self.assert_done_once(self.run_script())
        self.assertEqual(to_drop, [])

    def killed_at(self, word):
        """Kills the whole run when the server has answered its first request with this word."""
        requests, runs = [], []

        def watch(request):
            requests.append(request)
            # Not sooner, or the first reply could be the command's end.
            if b"idempotency_key" in request:
                self.gate.send()
            if word in request and runs:
                os.killpg(runs.pop().pid, signal.SIGKILL)
                return True
            return False

        self.step(Proxy(self, self.server.url, watch).url)
        runs.append(run := self.start("run", "--", "./s"))
        self.finish(run, -signal.SIGKILL)
        self.assert_done_once(self.resume())
        return sum(b'"name":"run_process"' in request for request in requests)

    def test_a_caller_killed_before_it_knew_the_job_sends_the_same_key(self):
        self.assertEqual(self.killed_at(b'"name":"run_process"'), 2)

    def test_a_caller_killed_afterwards_only_observes(self):
        self.assertEqual(self.killed_at(b"wait_for_job_readiness"), 1)

    def test_a_key_that_may_have_expired_is_not_sent(self):
        runs = []

        def kill(request):
            return b"idempotency_key" in request and not os.killpg(runs[0].pid, signal.SIGKILL)

        self.step(Proxy(self, self.server.url, kill).url, "echo x >>fx")
        runs.append(self.start("run", "--dir", "r", "--", "./s"))
        self.finish(runs[0], -signal.SIGKILL)
        records = self.records("r/journal.jsonl")
        records[-1]["resume_token"]["sent_at"] -= 7 * 86_400_000
        self.write("r/journal.jsonl", "".join(json.dumps(record) + "\n" for record in records))
        self.assertIn("its key may have expired", self.resume(code=125).err)
        self.assertEqual(len(self.status()["in_doubt"]), 1)

    def test_a_step_whose_end_is_not_known_blocks_others_until_it_is_resolved(self):
        self.step()
        run = self.start("run", "--", "./s")
        self.addCleanup(self.enterContext(Handle(self.ready.receive())).kill)
        os.killpg(run.pid, signal.SIGKILL)
        self.finish(run, -signal.SIGKILL)
        self.script("step after")
        self.assertIn(
            "the outcome of 'sh' is not known", self.resume("--accept-changes", code=125).err
        )
        status = self.status()
        self.baton("resolve", status["dir"], status["unfinished"][0]["id"], "--rerun")
        self.resume()
        self.assertEqual(self.lines(), ["after"])
        self.gate.send()

    def test_a_restarted_server_gives_the_true_end(self):
        self.step()
        run = self.start("run", "--", "./s")
        self.ready.receive()
        self.server.kill()
        self.server.wait()
        self.serve(urlparse(self.server.url).port)
        self.gate.send()
        self.assert_done_once(self.finish(run, 0))

    def test_a_lost_job_is_in_doubt(self):
        self.step()
        run = self.start("run", "--", "./s")
        pid = self.ready.receive()
        os.kill(self.server.supervisor, signal.SIGKILL)
        self.assertIn("in doubt", self.finish(run, 125).err)
        os.kill(int(pid), signal.SIGKILL)

    def test_ctrl_c_stops_the_job(self):
        self.step()
        run = self.start("run", "--", "./s")
        command = self.enterContext(Handle(self.ready.receive()))
        os.killpg(run.pid, signal.SIGINT)
        self.finish(run, 130)
        self.assertTrue(command.wait())
        self.assertEqual(self.lines(), [])


class Launcher(Case):
    def launcher(self, body):
        self.write("launcher", "#!/bin/sh\n" + body)
        return "--launcher=./launcher 'a host'"

    def test_arguments_and_results_cross_a_remote_shell_intact(self):
        launcher = self.launcher('shift; echo "Welcome"; cd /; exec env -i PATH="$PATH" sh -c "$*"')
        self.engine('finish "[\\"$2\\",\\"$3\\",\\"${PWD##*/}\\",$(printf %s "$request" | wc -c)]"')
        self.write("big", "x" * 300_000)
        self.script("baton agent --kind 'a b' --prompt-file big")
        run = self.run_script(
            launcher, """--engine=./engine {result_file} "it's $HOME; *" {kind}"""
        )
        *words, size = json.loads(run.out)
        self.assertEqual(words, ["it's $HOME; *", "a b", "a projéct"])
        self.assertGreater(size, 300_000)
        self.assertIn("10 tokens, $0.5000", run.err)

    def test_only_a_result_counts(self):
        self.script("baton agent --kind echo q")
        self.assertIn(
            "exit status 0 before Baton started",
            self.run_script(self.launcher("exit 0"), code=1).err,
        )

    def test_the_deadline_starts_at_the_far_end(self):
        launcher = self.launcher('shift; sleep 1.5; exec "$@"')
        self.script("baton agent quick; baton agent slow")
        engine = self.engine('[ "$query" = quick ] && finish 1 || cat')
        run = self.run_script(launcher, engine, "--deadline=1s", code=1)
        self.assertEqual(run.out, "1\n")
        self.assertIn("timed out after 1s", run.err)

    def test_a_launcher_that_starts_several_tasks_starts_one_engine(self):
        launcher = self.launcher("mkfifo 1 2 3; for n in 1 2 3; do sh <$n & done; tee 1 2 >3; wait")
        self.script("baton agent q")
        self.assertEqual(self.run_script(launcher, self.engine("echo x >>fx; finish 1")).out, "1\n")
        self.assertEqual(self.lines(), ["x"])

    def test_the_deadline_holds_when_the_connection_stalls(self):
        launcher = self.launcher(
            '[ "$(mkdir ~/first 2>&1)" ] || { sh | head -1; }; exec sleep 1000'
        )
        self.script("seq 2 | baton agent --kind echo --each {}")
        run = self.run_script(launcher, "--deadline=0.1", code=1)
        self.assertIn("timed out after 100ms and gave no result", run.out)
        self.assertIn("timed out after 100ms before Baton started", run.out)

    def test_a_queued_launch_is_cancelled_by_sigterm(self):
        ready = self.fifo("ready")
        self.script("baton agent --kind echo q")
        launcher = self.launcher(
            "trap 'echo term >>fx; exit' TERM; sleep 1000 & echo $! >ready; wait"
        )
        run = self.start("run", launcher, "--", "./s")
        pid = ready.receive()
        os.killpg(run.pid, signal.SIGINT)
        self.finish(run, 130)
        self.assertEqual([self.lines(), is_running(pid)], [["term"], False])


if __name__ == "__main__":
    unittest.main()
