"""The command line: the only part of the package that prints.

A command imports what it needs when it runs, which keeps the start of every other one quick. The
public names, such as `tt.check`, do that by themselves.
"""

import gc
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import cast

import click

from tflite_types.advice import spelled_as_flags
from tflite_types.cli.output import complain
from tflite_types.errors import Error, QualityError, UsageError
from tflite_types.version import __version__

_NAME = "tflite-types"


class _Commands(Mapping[str, click.Command]):
    """Each is in the module of its name, which is loaded when it is asked for."""

    NAMES = (
        "inspect",
        "requirements",
        "check",
        "rewrite",
        "optimize",
        "annotate",
        "compare",
        "extract",
        "types",
    )

    def __getitem__(self, name: str) -> click.Command:
        if name not in self.NAMES:
            raise KeyError(name)
        return cast(click.Command, import_module(f"{__name__}.{name}").command)

    def __iter__(self) -> Iterator[str]:
        return iter(self.NAMES)

    def __len__(self) -> int:
        return len(self.NAMES)


def _show_completion(context: click.Context, _: click.Parameter, shell: str | None) -> None:
    if shell and not context.resilient_parsing:
        from click.shell_completion import shell_complete

        context.exit(shell_complete(app, {}, _NAME, "_TFLITE_TYPES_COMPLETE", f"{shell}_source"))


@click.group(
    commands=_Commands(),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
@click.option(
    "--completion",
    type=click.Choice(["bash", "zsh", "fish"]),
    callback=_show_completion,
    expose_value=False,
    help="Print a completion script for your shell to source.",
)
@click.pass_context
def app(context: click.Context) -> None:
    """Inspect .tflite files, rewrite their tensor types, and see what quantization requires.

    \b
    Examples:
      tflite-types inspect model.tflite
      tflite-types requirements model.tflite --mode int8
      tflite-types check model.tflite --target tflm
      tflite-types rewrite model.tflite -o half.tflite --weights float16
      tflite-types optimize model.tflite -o small.tflite --calibration photos

    Exit status: 0 done, 1 a negative answer, 2 unusable input or usage.
    """
    context.with_resource(spelled_as_flags())


def _flush_output() -> None:
    try:
        sys.stdout.flush()
    except OSError as error:
        # Python would try again as it exits, and print that failure too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise
        raise UsageError(f"cannot write to standard output: {error.strerror}") from error


def _tune_process() -> None:
    """The process is the command's own. A library call may change none of this."""
    # OpenBLAS starts a thread pool as NumPy loads, which costs more than our few products gain.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()  # A command is short, and its many objects have no cycles.
    # Freeing one large block makes glibc keep freed memory of that size. Otherwise it hands large
    # arrays back to the kernel, and faulting them in again costs more than the work on them.
    bytes(30 << 20)
    # Decoders warn of samples that they read all the same, such as a photo with damaged EXIF data.
    warnings.filterwarnings("ignore", module="PIL")
    warnings.filterwarnings("ignore", message=".*created on Python 2")


def main() -> None:
    _tune_process()
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115 - open until the end.
    if sys.stdout is None:
        complain("error", f"standard output is closed. To discard it, send it to {os.devnull}.")
        sys.exit(2)
    try:
        try:
            app(prog_name=_NAME)
        finally:
            gc.freeze()  # Spares the interpreter a last walk over a large graph.
            _flush_output()
    except BrokenPipeError:
        sys.exit(1)
    except (Error, OSError) as error:
        complain("error", str(error))
        sys.exit(1 if isinstance(error, QualityError) else 2)
    except MemoryError:
        complain("error", "out of memory")
        sys.exit(2)
