"""A real kernel in an emulated machine, for what must not be tried on the host.

The guest has one CPU and no network device, and shares no folder with the host. QEMU emulates it in
software, so it needs no privilege. Scripts run in it as root:

    with Guest("6.1", folder, programs=[AGENT], modules=["xfs"], arguments=["lockdown=integrity"]) as guest:
        print(guest.run("proctally check").stdout)
"""

import base64
import select
import subprocess

from kernels import initramfs
from kernels.debian import Kernel, output_of

BOOT_TIMEOUT_S = 600

# setpriv makes the kernel end QEMU if the tests are killed.
QEMU = """setpriv --pdeathsig KILL {} -accel tcg -smp 1 -nic none
    -nodefaults -no-user-config -display none -no-reboot -serial file:console.log"""

# The emulator with a second serial port for scripts, and the kernel's names for the two ports. The arm64
# guest is slow enough for the agent's time limits to pass on a busy host, so its clock counts instructions.
MACHINES = {
    "amd64": ("qemu-system-x86_64 -chardev stdio,id=scripts -device isa-serial,chardev=scripts,index=1",
              "console=ttyS0"),
    "arm64": ("qemu-system-aarch64 -machine virt -cpu cortex-a72 -icount shift=1 -chardev stdio,id=scripts"
              " -device pci-serial,chardev=scripts", "console=ttyAMA0 SCRIPT_PORT=/dev/ttyS0"),
}

# The skipped self-tests and mitigations are slow to emulate. A panic ends QEMU.
KERNEL_ARGUMENTS = "quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check".split()


class Guest:
    """`folder` takes its files, among them console.log. `arguments` go on the kernel's command line. The
    guest gets a disk with a copy of the folder `system`. It boots the disk's systemd if there is one, and
    otherwise mounts the disk on /disk. It starts with the files in the folder `root`, if that is given; an
    arm64 guest needs one, with /bin/busybox."""

    def __init__(self, series, folder, programs=(), modules=(), arguments=(), memory_mib=512, system=None,
                 arch="amd64", root=None):
        kernel = Kernel(series, arch)
        emulator, ports = MACHINES[arch]
        options = ["-m", str(memory_mib), "-kernel", kernel.image, "-initrd", "initramfs"]
        if system:
            output_of("mke2fs", "-q", "-t", "ext4", "-d", system, folder / "disk", "4G")
            options += ["-drive", "file=disk,format=raw,if=virtio,cache=unsafe"]
            modules = ("virtio_pci", "virtio_blk", "ext4", *modules)
        initramfs.pack(folder / "initramfs", programs, kernel.module_files(modules), root)

        options += ["-append", " ".join([ports, *KERNEL_ARGUMENTS, *arguments])]
        self.series = series
        self.console = folder / "console.log"
        self.console.touch()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.qemu = subprocess.Popen(QEMU.format(emulator).split() + options, cwd=folder, **pipes)
        self._read_line("the boot", BOOT_TIMEOUT_S)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.qemu.kill()
        self.qemu.wait()

    def _read_line(self, what, timeout_s):
        if not select.select([self.qemu.stdout], [], [], timeout_s)[0]:
            problem = f"{what} took over {timeout_s} s"
        elif (line := self.qemu.stdout.readline()).endswith(b"\n"):
            return line
        else:
            problem = f"the guest stopped during {what}"
        self.stop()
        console = self.console.read_text(errors="replace")
        raise RuntimeError(f"{problem}. The console ends with:\n{console[-4000:]}")

    def run(self, script, status=0, timeout_s=300):
        """Runs a script with `sh -e` and checks its exit status, unless `status` is None. One that runs
        out of time stops the guest."""
        assert self.qemu.poll() is None, "the guest has stopped"
        self.qemu.stdin.write(base64.b64encode(script.encode()) + b"\n")
        self.qemu.stdin.flush()
        code, *outputs = self._read_line("the script", timeout_s).split(b",")
        stdout, stderr = (base64.b64decode(output).decode(errors="replace") for output in outputs)
        assert status is None or int(code) == status, f"exit {int(code)}: {stdout}{stderr}"
        return subprocess.CompletedProcess(script, int(code), stdout, stderr)
