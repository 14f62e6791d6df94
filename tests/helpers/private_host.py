"""A PID namespace and a network for one test. A preset finds every matching process that it can see."""

import os
import signal
import subprocess

import pytest

from workers import PID_NAMESPACE, PIPES, Agent, children_of, heard


class PrivateHost:
    """Everything on it ends with the test. Its only network is loopback."""

    def __init__(self, spawn, folder):
        if subprocess.run(["unshare", "--pid", "--net", "true"], capture_output=True).returncode != 0:
            pytest.skip("needs root, to make namespaces")
        self.spawn, self.folder = spawn, folder
        first = "PATH=$PATH:/usr/sbin; ip link set lo up && echo up && read line"
        holder = spawn(*PID_NAMESPACE, "--net", "sh", "-c", first, **PIPES)
        assert heard(holder) == "up"
        self.enter = ["nsenter", "--pid", "--mount", "--net", "--target", children_of(holder.pid)[0]]

    def start(self, *command, **options):
        return self.spawn(*self.enter, *command, **options)

    def watch(self, *options):
        return Agent(self.spawn, self.folder, "watch", "--no-bpf", *options, wrapper=self.enter)

    def signal(self, agent, number):
        """nsenter does not pass a signal on."""
        os.kill(children_of(agent.process.pid)[0], number)

    def stop(self, agent):
        self.signal(agent, signal.SIGTERM)
        return agent.finish()
