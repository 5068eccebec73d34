"""These functions read the files in /proc and /sys. Every job of `pace run` waits for their imports."""

import math
import os


def cpu_quotas(root: str = "/") -> dict[str, int]:
    """Maps the folder of each of this process's control groups that has a quota to its cores, rounded up."""
    quotas = {}
    for group in control_groups(root, "cpu"):
        quota, _, period = read_setting(group, "cpu.max").partition(" ")
        if not quota:
            quota, period = read_setting(group, "cpu.cfs_quota_us"), read_setting(group, "cpu.cfs_period_us")
        if number_in(quota) and number_in(period):
            quotas[group] = math.ceil(number_in(quota) / number_in(period))
    return quotas


def control_groups(root: str, controller: str) -> list[str]:
    """Returns the folders of this process's groups and of their ancestors, whose limits bind too.

    A container sees its own group at the top.
    """
    folders = []
    for line in read_setting(root, "proc/self/cgroup").splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            parts = [part for part in group.split("/") if part]
            folders += [os.path.join(root, "sys/fs/cgroup", controllers, *parts[:n]) for n in range(len(parts) + 1)]
    return folders


def number_in(text: str) -> int:
    """Reads "48K" and the like. Anything else, such as "max" or "-1", is 0."""
    digits = text.rstrip("KMG")
    return int(digits) << {"K": 10, "M": 20, "G": 30}.get(text[len(digits) :], 0) if digits.isdecimal() else 0


def read_setting(folder: str, name: str) -> str:
    try:
        # The kernel makes /proc/cpuinfo core by core, and only the first is needed, so one read is enough.
        with open(os.path.join(folder, name), "rb", buffering=0) as stream:
            return stream.read(8192).decode("utf-8", "replace").strip()
    except OSError:
        return ""
