"""An emulated Arm system: four Cortex-A76 cores, 1 GB of memory, and a shell to type into."""

import base64
import socket
import subprocess
import time

PATIENCE = 1800  # Seconds. Emulation is some thirty times slower than a board.
_END = b"\nEND OF COMMAND "


class Guest:
    """It has no network. It sees the folder `shared` as /mnt, and writes to a copy of the image's disk."""

    def __init__(self, image, folder, shared):
        self._image, self._folder, self._shared = image, folder, shared
        self._process = None
        subprocess.run(["cp", "--sparse=always", image / "disk", folder], check=True)

    def boot(self, clock="utc"):
        options = {
            "-machine": "virt",
            "-cpu": "cortex-a76",
            "-smp": 4,
            "-m": 1024,
            "-kernel": self._image / "kernel",
            "-initrd": self._image / "initrd",
            "-append": "console=ttyAMA0 quiet",
            "-drive": "file=disk,format=raw,if=virtio",
            "-virtfs": f"local,path={self._shared},mount_tag=shared,security_model=none,readonly=on",
            "-chardev": "socket,id=shell,path=shell,server=on,wait=on",
            "-serial": "file:console.log",
            "-rtc": f"base={clock}",
            "-nic": "none",
            "-display": "none",
        }
        devices = ["-device", "virtio-serial-pci", "-device", "virtconsole,chardev=shell"]
        words = [str(word) for pair in options.items() for word in pair]
        (self._folder / "shell").unlink(missing_ok=True)
        self._process = subprocess.Popen(["qemu-system-aarch64", *words, *devices, "-no-reboot"], cwd=self._folder)
        self._shell = socket.socket(socket.AF_UNIX)
        while self._shell.connect_ex(str(self._folder / "shell")):
            assert self._process.poll() is None
            time.sleep(0.1)
        self._shell.settimeout(PATIENCE)
        self._read_until(b"READY")
        self.run("mount -t 9p -o trans=virtio,msize=524288 shared /mnt")

    def run(self, script):
        """Run shell commands as root, and return what they print. They must all succeed."""
        coded = base64.b64encode(script.encode()).decode()
        command = (
            f"echo {coded} | base64 -d >/run/script; bash -e /run/script </dev/null; printf '\\nEND OF COMMAND %s;' $?"
        )
        self._shell.sendall(command.encode() + b"\n")
        printed, status = self._read_until(_END), self._read_until(b";")
        assert status == "0", f"{script}\n{printed}"
        return printed.strip()

    def until(self, condition):
        """Wait until a shell command succeeds."""
        self.run(
            f"for _ in $(seq {PATIENCE // 6}); do if {condition}; then exit; fi; sleep 2; done; journalctl -n 30; false"
        )

    def shut_down(self):
        self._shell.sendall(b"systemctl poweroff\n")
        self._process.wait(PATIENCE)
        self._shell.close()

    def cut_power(self):
        self._process.kill()
        self._process.wait()
        self._shell.close()

    def _read_until(self, mark):
        data = b""
        while not data.endswith(mark):
            byte = self._shell.recv(1)
            assert byte, (self._folder / "console.log").read_text(errors="replace")
            data += byte
        return data.removesuffix(mark).decode(errors="replace")
