"""`Annotate`: the metadata and label files that ML Kit, MediaPipe Tasks and Android Studio want."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tflite_types.advice import option, spell
from tflite_types.dtypes.table import TensorType
from tflite_types.errors import ModelError, RewriteError, UsageError
from tflite_types.format._generated import metadata as md
from tflite_types.graph.tensor import Tensor, named
from tflite_types.io.writable import newer_schema
from tflite_types.metadata import hosts
from tflite_types.metadata.description import ENTRY, properties, read_description, write_description
from tflite_types.metadata.labels import named_files
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.metadata import describing, labelling
from tflite_types.rewriting.metadata.description import follow_boundary
from tflite_types.rewriting.metadata.labelling import LabelSource
from tflite_types.rewriting.metadata.pixels import state_pixels, takes_pixels
from tflite_types.rewriting.passes.base import Pass, Preserved, require_whole
from tflite_types.rewriting.retyping.representation import Rep
from tflite_types.samples.images import ImageLayout, Scaling

_TEXTS = ("name", "description", "version", "author", "license")
_COLOURS = {1: md.ColorSpaceType.GRAYSCALE, 3: md.ColorSpaceType.RGB}
_WAVEFORM = 4000
"""An input of so many numbers in a row is more likely sound than features."""


@dataclass(frozen=True, kw_only=True)
class Annotate(Pass):
    """Write TFLITE_METADATA. Of a model that has some, only what is named changes.

    `labels` is a file with one in each line, a list of them, or a mapping from locales to either.
    They go to the output that has so many classes, or to the one called `labels_for`. `pixels` is
    what an image input takes for black and white, as for `Images`, and `sample_rate` says that the
    input is sound. `files` are the paths of any others to pack.
    """

    labels: LabelSource | Mapping[str, LabelSource] | None = field(default=None, hash=False)
    labels_for: str | None = None
    pixels: str | tuple[float, float] | None = None
    sample_rate: int | None = None
    name: str | None = None
    description: str | None = None
    version: str | None = None
    author: str | None = None
    license: str | None = None
    files: Sequence[str | os.PathLike[str]] = field(default=(), hash=False)

    _preserves = Preserved.BOUNDARY | Preserved.GRAPH | Preserved.SAMPLES

    def __post_init__(self) -> None:
        require_whole(self, "sample_rate")
        if self.sample_rate is not None and not 0 < self.sample_rate < 2**32:
            raise UsageError(f"{option('sample_rate')} takes a rate in Hz, such as 16000")
        if self.pixels is not None:
            Scaling.parse(self.pixels)
        if self.pixels is not None and self.sample_rate is not None:
            raise UsageError(
                f"{option('pixels')} is for an image, and {option('sample_rate')} for sound"
            )
        if self.labels_for is not None and self.labels is None:
            raise UsageError(f"{option('labels_for')} goes with {option('labels')}")
        for name in _TEXTS:
            if not isinstance(value := getattr(self, name), str | None):
                raise UsageError(f"{option(name)} takes text, not {value!r}")

    def _apply(self, context: Context) -> None:
        model, journal = context.model, context.journal
        follow_boundary(context)
        before, known = model.entry(ENTRY), set(hosts.objections(model))
        root = _editable(context)
        graph = describing.complete(model, root)
        version_before = _parser_version(graph) if before else None
        for name in (name for name in _TEXTS if getattr(self, name) is not None):
            if getattr(root, name) != getattr(self, name):
                setattr(root, name, getattr(self, name))
                journal.change("metadata", f"{name} set", None)
        self._describe_input(context, graph, is_new=before is None)
        self._add_labels(context, root)
        self._add_files(context, root)
        if before is None:
            task = describing.task_of(model, self.labels is not None)
            journal.change("metadata", f"{ENTRY} added" + f", for {task}" * bool(task), None)
            _warn_of_hosts(context, task)
        if (version := _parser_version(graph)) != version_before:
            root.min_parser_version = max(root.min_parser_version, version)
        if journal.changes:
            write_description(model, root)
        for objection in hosts.objections(model):
            if objection not in known:
                raise RewriteError(objection.message)
            journal.warn(f"As before, {objection.message}.")

    def _describe_input(
        self, context: Context, graph: md.SubGraphMetadata, *, is_new: bool
    ) -> None:
        pairs = list(zip(context.model.inputs, graph.input_tensor_metadata, strict=False))
        images = [pair for pair in pairs if _colours(pair[0])]
        if self.sample_rate is not None:
            sounds = [pair for pair in pairs if pair[0].is_real and len(pair[0].shape) in (1, 2)]
            _describe_sound(
                context, *_the_one(sounds, "sample_rate", "a waveform"), self.sample_rate
            )
        elif self.pixels is not None:
            what = "an image of [batch, height, width, 1 or 3]"
            _describe_image(context, *_the_one(images, "pixels", what), Scaling.parse(self.pixels))
        elif is_new and len(pairs) == 1:
            _guess_input(context, *pairs[0], needed=self.labels is not None)

    def _add_labels(self, context: Context, root: md.ModelMetadata) -> None:
        if self.labels is None:
            return
        model, tables = context.model, root.subgraph_metadata[0].output_tensor_metadata
        by_locale = self.labels if isinstance(self.labels, Mapping) else {"": self.labels}
        for locale in sorted(by_locale, key=bool):
            file = labelling.label_file(by_locale[locale], locale)
            position = labelling.labelled_output(model, tables, file, self.labels_for)
            name = labelling.attach(model, root, position, file)
            output = named(model.outputs[position])
            context.journal.change(
                "associated-file", f"{len(file.labels):,} labels for {output}", name
            )

    def _add_files(self, context: Context, root: md.ModelMetadata) -> None:
        paths = [self.files] if isinstance(self.files, str | os.PathLike) else self.files
        names = [Path(path).name for path in paths]
        if twice := [name for name in names if names.count(name) > 1]:
            raise UsageError(f"two of the files are called {twice[0]!r}. Rename one.")
        for path, name in zip(paths, names, strict=True):
            context.model.write_file(name, labelling.read_file(path))
            if name not in (file.name for file in named_files(root)):
                root.associated_files = [*root.associated_files, md.AssociatedFile(name)]
            context.journal.change("associated-file", "files packed", name)


def _editable(context: Context) -> md.ModelMetadata:
    try:
        decoded = read_description(context.model)
    except ModelError as error:
        raise RewriteError(
            f"its {ENTRY} cannot be read ({error}). To start anew, remove it in Python: "
            f"del model.metadata[{ENTRY!r}]"
        ) from error
    if decoded and decoded.unknown:
        raise RewriteError(f"{ENTRY}: {newer_schema(decoded.unknown)}")
    return decoded.root if decoded else md.ModelMetadata()


_Described = tuple[Tensor, md.TensorMetadata]


def _the_one(inputs: list[_Described], name: str, what: str) -> _Described:
    if len(inputs) != 1:
        first = spell("Simplify(channels_last=True)", "`rewrite --channels-last`")
        advice = f" For channels that come first, {first} moves them." * (
            name == "pixels" and not inputs
        )
        raise UsageError(
            f"{option(name)} needs one input that is {what}, not {len(inputs)}.{advice}"
        )
    return inputs[0]


def _colours(tensor: Tensor) -> md.ColorSpaceType | None:
    """Hosts take a picture with its channels last."""
    layout = ImageLayout.of(tensor)
    if not (layout and layout.batched and layout.order == "HWC"):
        return None
    return (
        _COLOURS.get(layout.channels) if tensor.is_real or tensor.type == TensorType.UINT8 else None
    )


def _guess_input(
    context: Context, tensor: Tensor, table: md.TensorMetadata, *, needed: bool
) -> None:
    """Hosts feed a uint8 image raw pixels. What any other takes, only the user knows."""
    is_picture = _colours(tensor) == md.ColorSpaceType.RGB
    if is_picture and tensor.type == TensorType.UINT8:
        _describe_image(context, tensor, table, None)
    elif is_picture:
        question = (
            f"hosts have to know which values {named(tensor)} takes for black and white. Add "
            + spell(
                'pixels=(0, 1), or (-1, 1), (0, 255) or "imagenet"',
                "--pixels 0:1, or -1:1, 0:255 or imagenet",
            )
            + ", as in training."
        )
        if needed:
            raise UsageError(question)
        context.journal.warn(f"It is not described as an image: {question}")
    elif tensor.is_real and len(tensor.shape) in (1, 2) and tensor.size >= _WAVEFORM:
        context.journal.warn(
            f"If {named(tensor)} is sound, hosts need its {option('sample_rate')}."
        )


def _describe_image(
    context: Context, tensor: Tensor, table: md.TensorMetadata, scaling: Scaling | None
) -> None:
    if scaling and tensor.type == TensorType.UINT8 and tensor.quantized:
        if not takes_pixels(Rep.of(tensor), scaling):
            low, high = Rep.of(tensor).range
            raise UsageError(
                f"hosts feed the uint8 input {named(tensor)} raw pixels, which its scale makes "
                f"{low:.3g}..{high:.3g}, not {scaling}. Leave {option('pixels')} out, or give it "
                f"to a rewrite with {option('inputs', 'uint8')}."
            )
    if scaling and scaling.black.size not in (1, tensor.shape[-1]):
        raise UsageError(
            f"{option('pixels')} is for 3 colours, which {named(tensor)} does not have"
        )
    if not properties(table, md.ImageProperties):
        table.content = md.Content(md.ImageProperties(_colours(tensor) or md.ColorSpaceType.RGB))
    if scaling:
        state_pixels(table, tensor, scaling)
    context.journal.change(
        "metadata", f"image input, with pixels as {scaling or 'they are'}", tensor.name
    )


def _describe_sound(context: Context, tensor: Tensor, table: md.TensorMetadata, rate: int) -> None:
    old = properties(table, md.AudioProperties)
    table.content = md.Content(md.AudioProperties(rate, old.channels if old else 1))
    context.journal.change("metadata", f"sound input at {rate:,} Hz", tensor.name)


def _warn_of_hosts(context: Context, task: str | None) -> None:
    if task is None:
        context.journal.warn(
            "Its outputs are not those of a classifier, an embedder, a segmenter, or a detector "
            "that ends in TFLite_Detection_PostProcess. Your application has to decode them."
        )


def _parser_version(graph: md.SubGraphMetadata) -> str:
    """The first version of the metadata's schema that has all that was written."""
    if any(properties(table, md.AudioProperties) for table in graph.input_tensor_metadata):
        return "1.3.0"
    return "1.2.0" if graph.output_tensor_groups else "1.0.0"
