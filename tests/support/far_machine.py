"""A stand-in for another machine: a real sshd on a loopback port, whose sessions cannot see our files."""

import contextlib
import getpass
import os
import shlex
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=60):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "it has not happened"
        time.sleep(0.05)


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


class Wire:
    """Forwards a port, counts the bytes that go there, and breaks the connection when it is told to."""

    def __init__(self, target_port):
        self.target_port = target_port
        self.server = socket.create_server(("127.0.0.1", 0))
        self.port = self.server.getsockname()[1]
        self.sent = 0
        self.connections = 0
        self.cuts = []  # The counts of bytes at which to break.
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self.server.accept()
                far = socket.create_connection(("127.0.0.1", self.target_port))
                self.connections += 1
                for source, sink in (near, far), (far, near):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self.forward, args=(source, sink, source is near), daemon=True).start()

    def forward(self, source, sink, counts):
        with contextlib.suppress(OSError):
            while block := source.recv(1 << 16):
                self.sent += len(block) if counts else 0
                if counts and self.cuts and self.sent >= self.cuts[0]:
                    self.cuts.pop(0)
                    break
                sink.sendall(block)
        for end in source, sink:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class FarMachine(contextlib.ExitStack):
    """`near` is for the caller's files, and `scratch` is the far side's temporary folder."""

    def __init__(self, folder):
        super().__init__()
        self.near, self.scratch, keys = folder / "near", folder / "far-scratch", folder / "keys"
        for path in self.near, self.scratch, keys:
            path.mkdir()
        for name in "host", "user":
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / name], check=True)
        session = keys / "session.sh"
        session.write_text(
            f"mount -t tmpfs none {self.near} || exit\necho Welcome to the far side\nprintf 'no line break'\n"
            f'TMPDIR={self.scratch} exec sh -c "$SSH_ORIGINAL_COMMAND"\n'
        )
        port = free_port()
        (keys / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {keys}/host\nAuthorizedKeysFile {keys}/user.pub\n"
            "StrictModes no\nPidFile none\nPasswordAuthentication no\n"
            f"ForceCommand unshare --mount {'' if os.getuid() == 0 else '--map-root-user'} sh {session}\n"
        )
        if os.getuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        sshd = shutil.which("sshd", path=os.environ["PATH"] + ":/usr/sbin")
        assert sshd, "these tests need OpenSSH's server"
        server = self.enter_context(subprocess.Popen([sshd, "-D", "-f", keys / "sshd_config", "-E", keys / "log"]))
        self.callback(server.terminate)
        wait_until(lambda: listens(port))
        self.wire = Wire(port)
        self.callback(self.wire.server.close)
        options = ["-F", "none", "-o", "StrictHostKeyChecking=no", "-o", f"UserKnownHostsFile={keys}/known"]
        login = f"{getpass.getuser()}@127.0.0.1"
        self.via = shlex.join(["ssh", *options, "-i", str(keys / "user"), "-p", str(self.wire.port), login])
