"""What the tests of the command line share. They run from the root of the source or the runfiles."""

import contextlib
import ctypes
import fcntl
import json
import os
import pty
import select
import signal
import struct
import subprocess
import tempfile
import termios
import textwrap
import unittest
from pathlib import Path

TIMEOUT_SECONDS = int(os.environ.get("TIMEOUT_SECONDS", 120))
SOURCE = Path.cwd()
BATON = os.path.realpath(os.environ.get("BATON", "cli/baton"))

# An engine in shell: it has read $request; `reply FIELDS` and `finish OUTPUT` write the result.
ENGINE = r"""#!/bin/sh
out=$1
read -r request
id=${request#*\"request_id\":\"}; id=${id%%\"*}
query=${request#*\"query\":\"}; query=${query%%\"*}
reply() { printf '{"version":1,"request_id":"%s",%s}' "$id" "$1" >"$out.tmp"; mv "$out.tmp" "$out"; }
usage='"usage":{"prompt_tokens":7,"completion_tokens":3,"total_tokens":10,'
usage=$usage'"prompt_cache_hit_tokens":0,"prompt_cache_miss_tokens":7,"cost_usd":0.5}'
finish() { reply "\"status\":\"completed\",\"output\":$1,$usage"; }
"""


# A stand-in for Claude Code: it has read $prompt; `answer TEXT` and `meet_limit SECONDS` end it.
CLAUDE = r"""#!/bin/sh
prompt=$(cat)
answer() { echo '{"type":"result","is_error":false,"num_turns":1,"result":"'"$1"'"}'; exit; }
call_tool() { echo '{"type":"assistant","message":{"content":[{"type":"tool_use","name":"'"$1"'","input":{}}]}}'; }
meet_limit() {
  echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":'$(($(date +%s) + $1))'}}'
  echo '{"type":"result","is_error":true,"api_error_status":429,"result":"limit reached"}'
  exit 1
}
"""


def is_running(pid):
    try:
        return Path(f"/proc/{int(pid)}/stat").read_text().rsplit(") ", 1)[1][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Handle(contextlib.AbstractContextManager):
    """A process, by pidfd, for which this Python has no functions."""

    def __init__(self, pid):
        self.fd = ctypes.CDLL(None).syscall(434, int(pid), 0)

    def __exit__(self, *_):
        if self.fd >= 0:
            os.close(self.fd)

    def kill(self):
        ctypes.CDLL(None).syscall(424, self.fd, signal.SIGKILL, None, 0)

    def wait(self):
        return self.fd < 0 or bool(select.select([self.fd], [], [], TIMEOUT_SECONDS)[0])


class Fifo:
    """A named pipe through which a test and its children wait for each other."""

    def __init__(self, path):
        os.mkfifo(path)
        self.fd = os.open(path, os.O_RDWR)

    def send(self, count=1):
        os.write(self.fd, b"\n" * count)

    def receive(self):
        line = b""
        while not line.endswith(b"\n"):
            if not select.select([self.fd], [], [], TIMEOUT_SECONDS)[0]:
                raise TimeoutError("nothing came through the pipe")
            line += os.read(self.fd, 1)
        return line.decode().strip()


class Terminal:
    """A program on a pseudoterminal of 24 rows and 80 columns."""

    def __init__(self, argv, directory, env):
        self.output = ""
        self.exit_code = None
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
            os.chdir(directory)
            os.execvpe(argv[0], argv, env)

    def read_until(self, text):
        """Reads until `text` appears in output that was not read before this call."""
        start = len(self.output)
        while text not in self.output[start:]:
            if not select.select([self.fd], [], [], TIMEOUT_SECONDS)[0]:
                raise TimeoutError(f"{text!r} is not in {self.output!r}")
            self.output += os.read(self.fd, 10000).decode(errors="replace")

    def send(self, text):
        os.write(self.fd, text.encode())

    def wait(self):
        with contextlib.suppress(OSError):
            self.read_until("\0")
        self.exit_code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self.exit_code

    def close(self):
        if self.exit_code is None:
            os.killpg(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
        os.close(self.fd)


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        root = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="t-", dir="/tmp")))
        self.dir = root / "a projéct"
        self.tmp = root / "tmp"
        for directory in (self.dir, self.tmp, root / "bin"):
            directory.mkdir()
        (root / "bin/baton").symlink_to(BATON)
        self.env = {
            "PATH": f"{root}/bin:{os.environ['PATH']}",
            "HOME": str(root),
            "TMPDIR": str(self.tmp),
        }

    def write(self, name, text):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, errors="surrogateescape")
        path.chmod(0o700)
        return path

    def script(self, body, shell="/bin/sh -e"):
        """Writes ./s, in which `step WORD` is a command step that appends WORD to the file fx."""
        step = """step() { baton exec --label "$1" -- sh -c 'echo "$0" >>fx; ! [ -e ~/"$0.fails" ]' "$1"; }"""
        self.write("s", f"#!{shell}\n{step}\n{textwrap.dedent(body)}\n")

    def make_fail(self, step):
        """Makes `step` fail until the returned file is deleted. It is outside the workspace."""
        return self.write(f"../{step}.fails", "")

    def engine(self, body):
        self.write("engine", ENGINE + textwrap.dedent(body))
        return "--engine=./engine {result_file}"

    def claude(self, body, options=""):
        """Returns the SPEC of a claude engine whose program is CLAUDE and then `body`."""
        self.write("../claude", CLAUDE + textwrap.dedent(body))
        return f"claude --command ../claude {options}"

    def fifo(self, name):
        fifo = Fifo(self.dir / name)
        self.addCleanup(os.close, fifo.fd)
        return fifo

    def start(self, *args, env=None, program="baton", **options):
        options = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        } | options
        process = subprocess.Popen(
            [program, *map(str, args)],
            cwd=self.dir,
            env=self.env | (env or {}),
            start_new_session=True,
            encoding="utf-8",
            errors="surrogateescape",
            **options,
        )
        self.addCleanup(self.end, process)
        return process

    @staticmethod
    def end(process):
        with process, contextlib.suppress(ProcessLookupError):
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)

    def finish(self, process, code, text=None):
        """Waits for it, checks its exit code, and gives it `out` and `err`."""
        process.out, process.err = process.communicate(text, timeout=TIMEOUT_SECONDS)
        if code is not None:
            self.assertEqual(process.returncode, code, f"{process.out}\n{process.err}")
        return process

    def baton(self, *args, code=0, stdin=None, **options):
        if stdin is not None:
            options["stdin"] = subprocess.PIPE
        return self.finish(self.start(*args, **options), code, stdin)

    def run_script(self, *flags, **options):
        return self.baton("run", *flags, "--", "./s", **options)

    def resume(self, *flags, **options):
        return self.run_script("--resume", *flags, **options)

    def lines(self, name="fx"):
        path = self.dir / name
        return path.read_text().splitlines() if path.exists() else []

    def records(self, name):
        return [json.loads(line) for line in self.lines(name)]

    def status(self, *run):
        return json.loads(self.baton("status", "--json", *run).out)

    def resolve(self, decision):
        status = self.status()
        (step,) = status["in_doubt"]
        self.baton("resolve", status["dir"], step["id"], decision)

    def fail_once(self, body, *flags, **options):
        """Runs `body` and then a step `last`, which fails this once."""
        self.script(textwrap.dedent(body) + "\nstep last")
        fault = self.make_fail("last")
        run = self.run_script(*flags, code=1, **options)
        fault.unlink()
        return run

    def assert_refused(self, expected_text, *flags, **options):
        """Checks that a resume exits 125 without an effect, and returns its stderr."""
        effects = self.lines()
        stderr = self.resume(*flags, code=125, **options).err
        self.assertIn(expected_text, stderr)
        self.assertEqual(self.lines(), effects)
        return stderr

    def run_last_line(self, stderr, code=0, **options):
        return self.baton("-c", stderr.splitlines()[-1], program="sh", code=code, **options)

    def git(self, *args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return self.baton(*identity, *args, program="git").out

    def commit_workspace(self, ignored="fx\n"):
        self.write(".gitignore", ignored)
        self.git("init", "-q")
        self.git("add", "-A")
        self.git("commit", "-qm", "initial")

    def kill_own_processes(self):
        """Kills the processes that have this test's own TMPDIR, until there are none."""
        found = True
        while found:
            found = False
            for path in Path("/proc").glob("[0-9]*"):
                with Handle(path.name) as process, contextlib.suppress(OSError):
                    if f"TMPDIR={self.tmp}\0".encode() in (path / "environ").read_bytes():
                        process.kill()
                        found = process.wait()

    def start_on_terminal(self, *args, env=None):
        terminal = Terminal(["baton", *args], self.dir, self.env | (env or {}))
        self.addCleanup(terminal.close)
        return terminal

    def serve(self, port=0, env=None):
        """Starts an HTTP server, and returns it with the options that reach it."""
        server = self.start(
            "serve", "--http", port, "--state", self.dir.parent / "jobs", stderr=None, env=env
        )
        ready = json.loads(server.stdout.readline())
        server.url, server.supervisor = ready["url"], ready["supervisor_pid"]
        # It outlives the server, and must not write to a directory that is being removed.
        supervisor = self.enterContext(Handle(server.supervisor))
        self.addCleanup(lambda: (self.end(server), supervisor.kill(), supervisor.wait()))
        server.target = ["--url", ready["url"], "--token-file", ready["token_file"]]
        return server
