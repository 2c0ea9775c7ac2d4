"""Starts a Slurm cluster of one node and two processors on loopback ports. It needs root, Slurm and munge.

Usage: python -m support.slurm COMMAND...    runs the command with that cluster as its `srun`'s.
"""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from support.far_machine import free_port, wait_until

CONFIGURATION = """
ClusterName=biopsy
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller}
SlurmdPort={node}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
JobCompType=jobcomp/filetxt
JobCompLoc={folder}/jobs.txt
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MpiDefault=none
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=localhost Default=YES State=UP
"""


@contextlib.contextmanager
def cluster():
    """Gives the environment for Slurm's commands, and the file that lists the jobs that have ended."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        host = socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(host=host, folder=folder, controller=free_port(), node=free_port())
        )
        (folder / "munge.key").write_bytes(os.urandom(64))
        (folder / "munge.key").chmod(0o600)
        variables = os.environ | {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": os.environ["PATH"] + ":/usr/sbin"}

        def start(*command):
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            stack.callback(stack.enter_context(subprocess.Popen(command, env=variables, **quiet)).terminate)

        def is_idle():
            return subprocess.run(["sinfo", "-ho", "%t"], env=variables, capture_output=True).stdout == b"idle\n"

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "localhost")
        wait_until(is_idle)
        yield variables, folder / "jobs.txt"


if __name__ == "__main__":
    with cluster() as (environment, _):
        sys.exit(subprocess.run(sys.argv[1:], env=environment).returncode)
