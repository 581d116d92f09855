"""The command line: the only part of the package that prints.

A command imports what it needs when it runs, which keeps the start of every other one quick.
"""

import gc
import os
import signal
import sys

import click

from tflite_types.advice import spelled_as_flags
from tflite_types.cli import check, compare, extract, inspect, requirements, rewrite, types
from tflite_types.cli.output import complain
from tflite_types.errors import BudgetError, Error
from tflite_types.version import __version__

_NAME = "tflite-types"


def _show_completion(context: click.Context, _: click.Parameter, shell: str | None) -> None:
    if shell and not context.resilient_parsing:
        from click.shell_completion import shell_complete

        context.exit(shell_complete(app, {}, _NAME, "_TFLITE_TYPES_COMPLETE", f"{shell}_source"))


@click.group(
    commands=[m.command for m in (inspect, requirements, check, rewrite, compare, extract, types)],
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

    Exit status: 0 done, 1 a negative answer, 2 unusable input or usage.
    """
    context.with_resource(spelled_as_flags())


def main() -> None:
    # OpenBLAS starts a thread pool as NumPy loads, which costs more than our few products gain.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Unwind, so that temporary files go, and exit with the status that shells expect.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    gc.disable()  # A command is short, and its many objects have no cycles.
    try:
        try:
            app(prog_name=_NAME)
        finally:
            gc.freeze()  # Spares the interpreter a last walk over a large graph.
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (Error, OSError) as error:
        complain("error", str(error))
        sys.exit(1 if isinstance(error, BudgetError) else 2)
    except MemoryError:
        complain("error", "out of memory")
        sys.exit(2)
