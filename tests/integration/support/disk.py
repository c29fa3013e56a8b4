"""A small ext4 file system of a test's own, in a file, that can be filled or lose its power."""

import errno
import fcntl
import os
import struct
import subprocess

import pytest

EXT4_IOC_SHUTDOWN = 0x8004587D
WITHOUT_FLUSHING_THE_JOURNAL = 2


class Disk:
    """Skips the test, saying why, where a loop device cannot be mounted."""

    def __init__(self, directory, mebibytes):
        if os.geteuid() != 0:
            pytest.skip("needs root, to mount a file system")
        self.image, self.path = directory / "disk.img", directory / "disk"
        self.ballast = self.path / "ballast"
        self.path.mkdir()
        subprocess.run(["/sbin/mkfs.ext4", "-q", "-m0", "-b4096", "-N64", "-Enodiscard",
                        self.image, f"{mebibytes}M"], check=True, capture_output=True)
        try:
            self.mount()
        except subprocess.CalledProcessError as failure:
            pytest.skip(f"cannot mount a loop device: {failure.stderr.strip()}")

    def mount(self):
        """The journal is committed only on request, so what was not synced is surely lost."""
        subprocess.run(["mount", "-o", "loop,commit=600,noauto_da_alloc", self.image, self.path],
                       check=True, capture_output=True, text=True)

    def unmount(self):
        subprocess.run(["umount", self.path], check=True)

    def remove(self):
        subprocess.run(["umount", "--lazy", self.path], check=True)
        self.image.unlink()

    def fail(self):
        """Drops whatever is not synced. From now on every write gives EIO."""
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.ioctl(
                descriptor, EXT4_IOC_SHUTDOWN, struct.pack("I", WITHOUT_FLUSHING_THE_JOURNAL))
        finally:
            os.close(descriptor)

    def cut_power(self):
        """Kill what runs on it first."""
        self.fail()
        self.unmount()
        self.mount()

    @property
    def free(self):
        status = os.statvfs(self.path)
        return status.f_bavail * status.f_frsize

    def fill(self):
        """Takes every free block, until `ballast` is deleted."""
        with self.ballast.open("ab") as ballast:
            step = 1 << 20
            while step >= 4096:
                try:
                    os.posix_fallocate(ballast.fileno(), self.ballast.stat().st_size, step)
                except OSError as failure:
                    assert failure.errno == errno.ENOSPC
                    step //= 16
