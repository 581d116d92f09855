"""Installs LiteRT for 64-bit Arm, with an emulator to run it. It needs Debian 12 on x86-64.

Nothing is installed on the system: Debian's packages are only downloaded and unpacked.
"""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

PROCESSORS = ("cortex-a72", "max")
"""QEMU's names. The first, a Raspberry Pi 4's, has no dot product. The second has everything."""

_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_PLATFORMS = [f"manylinux{glibc}_aarch64" for glibc in ("_2_34", "_2_28", "_2_27", "_2_17", "2014")]


def _mirror():
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Codename: bookworm"]
    return subprocess.check_output(query, text=True).split()[0]


def _unpack(folder, suite, architecture, *request):
    """`request` is the command of apt-get that fetches the packages."""
    with tempfile.TemporaryDirectory() as scratch:
        state = Path(scratch)
        for part in ("lists", "archives"):
            (state / part / "partial").mkdir(parents=True)
        (state / "status").touch()
        (state / "sources.list").write_text(f"deb [signed-by={_KEYRING}] {_mirror()} {suite} main")
        settings = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Install-Recommends": "false",
            "APT::Sandbox::User": "root",
            "Dir::State": state,
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": "/dev/null",
        }
        apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
        for command in (["update"], request):
            subprocess.run([*apt, *command], cwd=state / "archives", check=True)
        for package in (state / "archives").glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)


def _system(folder):
    """The emulator and the Python that all releases share."""
    emulator, root = folder / "qemu/usr/bin/qemu-aarch64", folder / "arm64"
    if not emulator.exists():
        # Under Debian 12's own QEMU, LiteRT crashes while it detects the processor.
        _unpack(folder / "qemu", "trixie-backports", "amd64", "download", "qemu-user")
    if not root.exists():
        _unpack(root, "bookworm", "arm64", "install", "-d", "python3.11", "libstdc++6")
    return emulator, root


def install(folder, release, requirements):
    """Makes RELEASE-PROCESSOR/bin/python for each processor."""
    folder = Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    (emulator, root), site = _system(folder), folder / f"{release}-packages"
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--no-warn-conflicts"]
    pip += ["--upgrade", "--target", site, "--only-binary=:all:", "--python-version=3.11"]
    subprocess.run([*pip, *(f"--platform={p}" for p in _PLATFORMS), *requirements], check=True)
    settings = f"PYTHONHOME={root / 'usr'}", f"PYTHONPATH={site}", "OPENBLAS_NUM_THREADS=1"
    for processor in PROCESSORS:
        words = ["env", *settings, emulator, "-cpu", processor, "-L", root]
        command = shlex.join(map(str, [*words, root / "usr/bin/python3.11"]))
        script = folder / f"{release}-{processor}/bin/python"
        script.parent.mkdir(parents=True, exist_ok=True)
        script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        script.chmod(0o755)
