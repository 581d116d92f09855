"""`python -m probes.wheels FOLDER [RELEASE...]` installs older runtimes, each in its own venv.

The release "litert.js" comes from npm. One such as "2.14.0-arm64" is for 64-bit Arm, and is then
there for each processor, as "2.14.0-arm64-max". One such as "micro-20240917175853" is a wheel of
TFLite Micro.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from probes import arm64

RELEASES = (
    *("2.7.0", "2.8.0", "2.9.1", "2.10.0", "2.11.0", "2.12.0", "2.13.0", "2.14.0"),
    *("2.15.0", "2.16.1", "2.17.0", "litert-1.0.1", "2.18.0", "litert-1.1.2", "2.19.0"),
    *("litert-1.2.0", "litert-1.3.0", "2.20.0", "litert-1.4.0", "litert-2.0.3", "litert-2.1.0"),
    *("2.21.0", "litert-2.1.6", "litert-2.2.0", "litert-2.3.0", "2.22.0"),
)
"""By the age of their source. A bare number is TensorFlow's, the others are ai-edge-litert's."""

TESTED = ("2.14.0", "litert-1.0.1", "litert-1.2.0", "litert-2.3.0", "litert-2.5.1")
"""Those on which CI runs rewritten models. The last is newer than the tables."""

ARM = ("litert-2.4.1-arm64", "2.14.0-arm64")
ON_ARM = tuple(f"{release}-{processor}" for release in ARM for processor in arm64.PROCESSORS)

TESTED_MICRO = "micro-20240819160207"
"""The wheel that stands for the month 2024-09, on which CI runs rewritten models."""

JS, _JS_PACKAGE = "litert.js", "@litertjs/core@2.5.3"

FOLDER_VARIABLE = "OLD_RUNTIMES"
"""The environment variable that tells the tests where these are installed."""

_LAST_SMALL_WHEEL = RELEASES.index("2.14.0")


def interpreter(folder, release):
    return Path(folder, release, "bin", "python")


def number(release):
    """What `--runtime` calls a release of LiteRT, whichever processor it is installed for."""
    return release.partition("-arm64")[0]


def installed(release):
    """The Python that has a release, or the folder that has LiteRT.js; else None."""
    if not (folder := os.environ.get(FOLDER_VARIABLE)):
        return None
    path = Path(folder, JS) if release == JS else interpreter(folder, release)
    return path if path.exists() else None


def _requirements(release):
    if release.startswith("micro-"):
        tools = "setuptools<80", "bitarray", "pyyaml", "absl-py"  # Its package imports its tools.
        return ["ai-edge-litert==1.2.0", "numpy<2", *tools]
    if release.startswith("litert-"):
        return [f"ai-edge-litert=={release.removeprefix('litert-')}", "numpy<2"]
    if RELEASES.index(release) <= _LAST_SMALL_WHEEL:
        return [f"tflite-runtime=={release}", "numpy<2"]
    return [f"tensorflow-cpu=={release}"]


def install(folder, release, python):
    subprocess.run([python, "-m", "venv", "--without-pip", Path(folder, release)], check=True)
    pip = [sys.executable, "-m", "pip", "-q", "--python", interpreter(folder, release)]
    command = [*pip, "install", "--no-compile", *_requirements(release), "ml_dtypes"]
    subprocess.run(command, check=True)
    if release.startswith("micro-"):  # It asks for TensorFlow, which only its tools need.
        wheel = f"tflite-micro==0.dev{release.removeprefix('micro-')}"
        subprocess.run([*pip, "install", "--no-compile", "--no-deps", wheel], check=True)


def install_js(folder):
    npm = shutil.which("npm") or sys.exit(f"{JS} needs npm, which is not on PATH")
    quietly = "--no-save", "--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts"
    Path(folder, JS).mkdir(parents=True, exist_ok=True)
    subprocess.run(
        [npm, "install", *quietly, "--prefix", Path(folder, JS), _JS_PACKAGE], check=True
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m probes.wheels", description=__doc__)
    parser.add_argument("folder")
    tested = *TESTED, JS, *ARM, TESTED_MICRO
    parser.add_argument("releases", nargs="*", default=tested, metavar="RELEASE")
    parser.add_argument("--python", default=sys.executable, help="3.11; before 2.14, 3.9")
    arguments = parser.parse_args()
    for release in arguments.releases:
        if release == JS:
            install_js(arguments.folder)
        elif release in ARM:
            requirements = _requirements(number(release))
            arm64.install(arguments.folder, release, [*requirements, "ml_dtypes"])
        else:
            install(arguments.folder, release, arguments.python)


if __name__ == "__main__":
    main()
