"""Holds a rewritten model to what a program that used the original depends on, besides types."""

import io
import zipfile

from tests import judges


def faults(original, written):
    original = judges.content(original)
    found = []
    if files(written) != files(original):
        found.append("files: the associated files are not the original's")
    if interface(written) != interface(original):
        found.append("interface: names, order or shapes of the inputs and outputs changed")
    if lost := metadata_names(original) - metadata_names(written):
        found.append(f"metadata: {sorted(lost)} are gone")
    return found


def files(data):
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def interface(data):
    tree = judges.read(data)
    found = [[identity(tensor) for tensor in side] for side in judges.boundary(data)]
    for signature in tree.signatureDefs or []:
        tensors = tree.subgraphs[signature.subgraphIndex].tensors
        found.append(signature.signatureKey)
        for side in (signature.inputs or [], signature.outputs or []):
            found.append([(entry.name, identity(tensors[entry.tensorIndex])) for entry in side])
    return found


def identity(tensor):
    return tensor.name, [] if tensor.shape is None else list(tensor.shape)


def metadata_names(data):
    return {entry.name for entry in judges.read(data).metadata or []}
