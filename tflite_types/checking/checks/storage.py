"""Checks on where and how tensors are stored."""

from __future__ import annotations

from tflite_types.advice import FIX
from tflite_types.checking.findings import Findings
from tflite_types.dtypes.table import TABLE, TensorType, label, row
from tflite_types.errors import ModelError
from tflite_types.format import writer
from tflite_types.graph.constant import Constant
from tflite_types.graph.model import COMPRESSION_ENTRY, MEMORY_PLAN_ENTRY, StorageFaults
from tflite_types.graph.tensor import Tensor
from tflite_types.metadata.memory_plan import plan_problem
from tflite_types.targets.base.deviations import Deviation
from tflite_types.text import some


def check(found: Findings) -> None:
    model, target = found.model, found.target
    for what in model.unknown_fields:
        message = f"the file has {what}, which this check cannot judge"
        found.add("newer-schema", None, message, error=False, variant=what)
    compressed = model.entry(COMPRESSION_ENTRY) is not None
    if compressed:
        message = "its tensors are compressed; only TFLite Micro built with compression reads them"
        found.add("compressed", None, message, error=target.rejects(Deviation.COMPRESSED_TENSORS))
    _check_tensors(found, compressed)
    if model.storage_faults:
        _check_buffers(found, model.storage_faults)
    if target.rejects(Deviation.DATA_BY_OFFSET):
        _check_offsets(found)
    plan = model.entry(MEMORY_PLAN_ENTRY) if target.rejects(Deviation.INVALID_MEMORY_PLAN) else None
    if plan is not None and target.awaits_planner(model):
        message = (
            f"{target.planner} keeps {MEMORY_PLAN_ENTRY} in the place of its own plan, "
            "and the model that it writes then has wrong offsets"
        )
        found.add("memory-plan", None, message, FIX)
    elif plan is not None and (problem := plan_problem(plan, model)):
        found.add("memory-plan", None, f"{MEMORY_PLAN_ENTRY} {problem}", FIX)


def _check_tensors(found: Findings, compressed: bool) -> None:
    sound = set()
    for tensor in found.model.tensors():
        # Large graphs repeat a few layouts, and nothing else bears on a plain tensor's verdict.
        special = tensor.external_buffer or tensor.is_variable or tensor.sparsity
        key = tensor.type, tensor.shape, tensor.data and tensor.data.nbytes
        if special or key not in sound:
            reported = found.reported
            _check_tensor(found, tensor, compressed)
            if not special and found.reported == reported and tensor.type != TensorType.STRING:
                sound.add(key)


def _check_tensor(found: Findings, tensor: Tensor, compressed: bool) -> None:
    runtime = found.target.title
    if tensor.type not in TABLE:
        message = f"type code {int(tensor.type)} is unknown to {runtime}"
        found.add("unsupported-type", tensor, message, variant=tensor.type)
    elif tensor.type in found.target.unknown_types:
        message = f"{runtime} refuses any model with a {label(tensor.type)} tensor, even unused"
        remedy = FIX if tensor.constant else None
        found.add("unsupported-type", tensor, message, remedy, variant=tensor.type)
    if tensor.external_buffer:
        message = f"its data is in another file, which {runtime}'s interpreter does not load"
        found.add("buffer-external", tensor, message)
    if (row(tensor.type).nbytes(tensor.size) or 0) >= 1 << 63 or min(tensor.shape, default=0) < 0:
        found.add("shape", tensor, f"the shape {list(tensor.shape)} is negative or overflows")
    elif tensor.data is not None:
        _check_data(found, tensor, tensor.data, compressed)


def _check_data(found: Findings, tensor: Tensor, data: Constant, compressed: bool) -> None:
    needed = row(tensor.type).nbytes(tensor.size)
    if tensor.is_variable:
        message = "it is a variable with data, which LiteRT refuses and TFLite Micro ignores"
        matters = (
            found.target.rejects(Deviation.VARIABLE_WITH_DATA) or data.read(0, data.nbytes).any()
        )
        found.add("constant-data", tensor, message, error=bool(matters), variant="variable")
    elif tensor.sparsity or tensor.type == TensorType.STRING:
        try:
            tensor.values()
        except ModelError as error:
            found.add("constant-data", tensor, str(error))
    elif needed is not None and data.nbytes != needed and not compressed:
        message = (
            f"its buffer has {data.nbytes:,} bytes, but {label(tensor.type)} "
            f"{list(tensor.shape)} takes {needed:,}"
        )
        found.add("buffer-size", tensor, message, error=data.nbytes < needed)


def _check_buffers(found: Findings, faults: StorageFaults) -> None:
    rejects = found.target.rejects
    if faults.compressed_members:
        message = (
            f"its bundle has compressed members ({some(faults.compressed_members)}), "
            "and MediaPipe refuses such a bundle"
        )
        found.add("bundle-compressed", None, message, FIX)
    if faults.half_codes:
        message = (
            f"builtin_code and deprecated_builtin_code disagree for "
            f"{some([code.name for code in faults.half_codes])}. The runtimes take the larger, "
            "and a reader that knows only one of them sees another operator"
        )
        found.add("operator-code", None, message, FIX, error=False)
    for tensor in faults.misaligned:
        message = (
            "its data is not 16-byte aligned, which x86 tolerates and other processors may not"
        )
        found.add("buffer-alignment", tensor, message, FIX, error=False)
    for tensor in faults.empty_vector:
        deviation = Deviation.EMPTY_DATA_VECTOR
        message = f"its buffer has a zero-length data vector; {found.refusal(deviation)}"
        found.add("buffer-empty", tensor, message, FIX, error=rejects(deviation))
    for tensor in faults.in_buffer_zero:
        deviation = Deviation.ACTIVATION_IN_BUFFER_ZERO
        message = "it points at buffer 0, whose data TFLite Micro takes for this tensor's"
        if tensor.constant:
            deviation = Deviation.CONSTANT_IN_BUFFER_ZERO
            message = "its data is in buffer 0, which LiteRT ignores"
        found.add("buffer-zero", tensor, message, FIX, error=rejects(deviation))


def _check_offsets(found: Findings) -> None:
    model, runtime = found.model, found.target.title
    if sum(data.nbytes for data in {t.data for t in model.tensors()} if data) > writer.MAX_SIZE:
        found.add("buffer-offset", None, f"its data is over 2 GiB, which {runtime} cannot address")
    elif model.storage_faults:
        for place in model.storage_faults.by_offset:
            message = f"its data is stored by offset, after the flatbuffer; {runtime} ignores it"
            found.add("buffer-offset", place, message, FIX)
