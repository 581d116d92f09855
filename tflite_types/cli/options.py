"""The arguments that several commands share."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import IO, TYPE_CHECKING, Any

import click

from tflite_types.advice import UNNAMED_TARGET
from tflite_types.cli import output
from tflite_types.errors import UsageError
from tflite_types.text import some, tell_apart

if TYPE_CHECKING:
    from tflite_types.graph.model import Model
    from tflite_types.io.load import Input

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def completing(*choices: str) -> Callable[[Any, Any, str], list[str]]:
    """Shell completion for an option whose values the library checks, with a suggestion."""
    return lambda _context, _option, typed: [c for c in choices if c.startswith(typed)]


def flag(name: str, text: str) -> Decorator:
    return click.option(name, is_flag=True, help=text)


def value(name: str, metavar: str, text: str, **more: Any) -> Decorator:
    return click.option(name, metavar=metavar, help=text, **more)


def choice(name: str, choices: Sequence[str], text: str, **more: Any) -> Decorator:
    return value(name, "|".join(choices), text, shell_complete=completing(*choices), **more)


def heading(title: str) -> Decorator:
    """In the help of a `Grouped` command, the title of the options from here to the next one."""

    def add(command: Any) -> Any:
        for parameter in command.__click_params__:
            vars(parameter).setdefault("heading", title)
        return command

    return add


class Grouped(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                groups.setdefault(getattr(parameter, "heading", "Options"), []).append(record)
        for title, records in groups.items():
            with formatter.section(title):
                formatter.write_dl(records)


FILE = click.Path(readable=False)
"""Completes file names. Opening the file says what is wrong with it."""


def out(**more: Any) -> Decorator:
    return click.option("-o", "--output", "out", metavar="OUT", type=FILE, **more)


MODEL_HELP = (
    "A model is a .tflite file, a C array, flatc's JSON, a .task or .litertlm container, "
    "or - for standard input."
)

model = click.argument("path", metavar="MODEL", type=FILE)
member = value("--member", "NAME", "The model to take from a container.")
html = value("--html", "FILE", "Also write a self-contained report page.", type=FILE)
header = flag(
    "--header", "Beside a .c or .cc, write a .h with the declarations and the arena's size."
)
json = flag("--json", "Print one JSON document instead of text.")
_TARGETS = {
    "litert": "LiteRT on the CPU, the default",
    "tflm": "TFLite Micro, in each of the following four builds",
    "cortex-m4": "also M7 and M33",
    "cortex-m55": "also M85",
    "esp32": "",
    "tflm-reference": "no optimized kernels",
    "gpu": "LiteRT's GPU accelerator",
    "ethos-u55": "",
    "ethos-u65": "",
    "ethos-u85": "Arm's NPUs, through Vela",
}


def target_or(**others: str) -> Decorator:
    """--target, with more choices and what each means."""
    choices = _TARGETS | others
    listed = ", ".join(f"{name} ({what})" if what else name for name, what in choices.items())
    text = f"Where it will run: {listed}."
    return value(
        "--target", "NAME", text, callback=_or_unnamed, shell_complete=completing(*choices)
    )


def _or_unnamed(_context: click.Context, _option: click.Parameter, name: str | None) -> str:
    return UNNAMED_TARGET if name is None else name


target = target_or()
runtime = value(
    "--runtime",
    "VERSION",
    "The oldest release to support, such as 2.14 or litert-1.2.0; for TFLite Micro a month, "
    "such as 2024-09.",
)
custom_op = value(
    "--custom-op",
    "NAME",
    "A custom operator that your application registers. Repeatable.",
    multiple=True,
)
calibration = value(
    "--calibration",
    "DATA",
    "Sample inputs: arrays, images, sound, CSV or text; a file or a folder.",
    type=FILE,
)
effort = choice(
    "--effort",
    ("fast", "normal", "best"),
    "How much time to spend on accuracy; normal by default.",
    default="normal",
)
shape = value(
    "--shape", "[NAME=]SIZES", "Fix an input's shape, such as 1x96x96x3. Repeatable.", multiple=True
)


def labels(purpose: str) -> Decorator:
    text = (
        f"{purpose} FILE has each sample's class; without it, class folders, "
        "the y of an .npz or a CSV column called label do."
    )
    return value("--labels", "[FILE]", text, type=FILE, is_flag=False, flag_value="")


def type_(name: str, what: str, *choices: str) -> Decorator:
    text = f"{what}: {', '.join(choices)}."
    return value(name, "TYPE", text, shell_complete=completing(*choices))


def boundary(command: Callable[..., None]) -> Callable[..., None]:
    """The options for the types of inputs and outputs."""
    types = "float32", "float16", "int8", "uint8", "int16"
    command = flag("--keep-io", "Leave inputs and outputs as they are.")(command)
    command = type_("--outputs", "Outputs only", *types)(command)
    command = type_("--inputs", "Inputs only", *types)(command)
    return type_("--io", "Inputs and outputs", *types)(command)


@contextmanager
def destination(out: str | None, json: bool) -> Iterator[str | IO[bytes] | None]:
    """What -o names. While a model goes to standard output, text goes to standard error."""
    if out != "-":
        yield out
        return
    if json:
        raise UsageError("-o - and --json both need standard output: name a file with -o")
    if sys.stdout.isatty():
        raise UsageError("-o - writes a model to standard output, but that is a terminal")
    stream = sys.stdout.buffer
    with redirect_stdout(sys.stderr):
        yield stream


def require_not_samples(out: str, *samples: str | None) -> None:
    """Refuse an output file that is sample data, or one of the files in a folder of it."""
    from pathlib import Path

    from tflite_types.io.containers.base import MODEL_SUFFIXES
    from tflite_types.io.save import CONTAINER_SUFFIXES

    if not os.path.isfile(out):
        return
    path = Path(out)
    places = [path]
    if path.suffix.lower() not in MODEL_SUFFIXES + CONTAINER_SUFFIXES:
        places += [*path.absolute().parents, *path.resolve().parents]
    for data in filter(None, samples):
        if os.path.exists(data) and any(place.samefile(data) for place in places):
            raise UsageError(
                f"{out}: cannot write it: it is sample data. Name another output file."
            )


def rewrite_arguments(path: str, member: str | None, model: Model) -> str:
    """How a suggested `rewrite` names its input, and an output that keeps any container."""
    from tflite_types.advice import quoted
    from tflite_types.io.save import suffix_keeping

    chosen = ["--member", member] if member else []
    return " ".join(map(quoted, [path, *chosen, "-o", f"out{suffix_keeping(model)}"]))


def open_input(path: str) -> Input:
    from tflite_types.io.load import Input

    if path == "-" and (sys.stdin is None or sys.stdin.isatty()):
        state = "closed" if sys.stdin is None else "a terminal"
        raise UsageError(f"- reads a model from standard input, but that is {state}")
    return Input(sys.stdin.buffer if path == "-" else path)


def take_model(opened: Input, member: str | None) -> Model:
    model = opened.model(member)
    tell_apart(tensor.name for tensor in model.tensors())
    for warning in opened.warnings:
        output.complain("warning", f"{model.name}: {warning}")
    return model


def open_model(path: str, member: str | None) -> Model:
    with open_input(path) as opened:
        return take_model(opened, member)


@contextmanager
def open_compared(paths: Sequence[str], member: str | None) -> Iterator[list[Model]]:
    """Of a .litertlm file, by default the language model, which is run with its embedders."""
    from tflite_types.language.layout import EMBEDDERS, MAIN_MEMBER

    with ExitStack() as stack:
        first, *_ = inputs = _open_inputs(paths, stack)
        if member is None and first.is_one_program and first.offers(MAIN_MEMBER):
            member, run = MAIN_MEMBER, (MAIN_MEMBER, *EMBEDDERS.values())
            if others := [each.name for each in first.members if each.name not in run]:
                output.complain("warning", f"not compared, without --member: {some(others)}")
        yield _chosen_models(inputs, member, stack)


@contextmanager
def open_rewritten(
    path: str, beside: str | None, member: str | None
) -> Iterator[tuple[dict[str, Model], Model | None]]:
    """By name, the model or all the models of a .litertlm file; and another file's model."""
    with ExitStack() as stack:
        first, *_ = inputs = _open_inputs([path, *filter(None, [beside])], stack)
        if first.is_one_program and not (member or beside):
            names = [each.name for each in first.members]
            yield {name: stack.enter_context(take_model(first, name)) for name in names}, None
        else:
            model, *others = _chosen_models(inputs, member, stack)
            yield {model.name: model}, next(iter(others), None)


def _open_inputs(paths: Sequence[str], stack: ExitStack) -> list[Input]:
    if paths.count("-") > 1:
        raise UsageError("only one model can come from standard input")
    return [stack.enter_context(open_input(path)) for path in paths]


def _chosen_models(inputs: Sequence[Input], member: str | None, stack: ExitStack) -> list[Model]:
    """One --member applies wherever there is a choice."""
    choosing = [opened for opened in inputs if len(opened.members) > 1]
    # Where there is none, the name must still mean something to one of them.
    choosing = choosing or [max(inputs, key=lambda i: (i.offers(member), len(i.members)))]
    return [
        stack.enter_context(take_model(opened, member if opened in choosing else None))
        for opened in inputs
    ]
