"""Coverage-guided fuzzing of our parsers with atheris (Linux; pip install atheris).

    python -m tests.fuzz model|type|c-array|bundle|litertlm|json CORPUS_FOLDER -max_total_time=600

The folder is seeded from testdata/. A model goes on through inspect, check, requirements and
rewrite, and a member back into its container. Anything but our own errors is a finding.
"""

import contextlib
import io
import random
import re
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["tflite_types"]):
    import tflite_types as tt

    if sys.argv[1] in ("model", "type"):  # The others need only the readers, and start sooner.
        from tests.exercise import exercise
    from tflite_types.io.containers import members  # noqa: F401 - instrumented by being imported.
    from tflite_types.io.load import Input

TESTDATA = Path(__file__).parent.parent / "testdata"
STRUCTURE_BYTES = 12_000
"""We write a model's structure before its weights, so most mutations should land this early."""
LITERTLM_HEADER_BYTES = 640


def fuzz_model(data):
    with contextlib.suppress(tt.Error), tt.load(data) as model:
        exercise(model, random.Random(data))


def fuzz_container(data):
    """A container that takes its own member back must still be readable."""
    written = []
    with contextlib.suppress(tt.Error), Input(data) as opened:
        for member in opened.members[:3]:
            with opened.model(member.name) as model:
                source, file = model.source, io.BytesIO()
                source.container.write(file, source.index, source)
                written.append(file.getvalue())
    for content in written:
        with Input(content) as again:
            assert again.members


def fuzz_json(data):
    with contextlib.suppress(tt.Error), tt.load(data) as model:
        tt.to_bytes(model)


def fuzz_type(data):
    try:
        element = tt.element_type(data.decode("utf-8", "surrogateescape"))
    except tt.Error:
        return
    assert tt.element_type(str(element)).tensor_type == element.tensor_type
    assert element.storage_type and element.accumulation_type


def mutate_model(data, max_size, seed):
    """Put small and extreme numbers where fields are, without shifting any offset."""
    rng, data = random.Random(seed), bytearray(data)
    if len(data) < 16 or rng.random() < 0.1:
        return atheris.Mutate(bytes(data), max_size)
    for _ in range(rng.choice([1, 1, 2, 4])):
        width = rng.choice([1, 2, 4, 4])
        at = rng.randrange(8, min(len(data), rng.choice([STRUCTURE_BYTES] * 4 + [len(data)])) - 4)
        at -= at % width
        old = int.from_bytes(data[at : at + width], "little")
        new = rng.choice(
            [
                0,
                1,
                -1,
                2**31 - 1,
                0x7FC00000,
                old + 1,
                old - 1,
                rng.randrange(24),
                rng.randrange(210),
            ]
        )
        data[at : at + width] = (new % 256**width).to_bytes(width, "little")
    return bytes(data)


def models():
    loaded = [tt.load(path) for path in sorted(TESTDATA.glob("*.tflite"))]
    stripped = [tt.rewrite(model, tt.Strip())[0] for model in loaded]
    return [tt.to_bytes(model) for model in loaded + stripped]


def types():
    found = {str(t.ir_type) for data in models() for t in tt.load(data).tensors()}
    more = [
        "!quant.calibrated<f32<-1.0:0x3FF0000000000000>>",
        "!quant.uniform<i8<-127:127>:f16, 1>",
    ]
    return [
        text.encode() for text in [*sorted(found), *more, "!tf_type.qint8", "complex<f32>", "si8"]
    ]


def c_arrays():
    small = min(models(), key=len)
    hexes, decimals = (", ".join(map(form, small)) for form in (hex, str))
    escapes = ["".join(map(form.format, small)) for form in ("\\x{:02x}", "\\{:o}")]
    words = [", ".join(map(hex, np.frombuffer(small, dtype))) for dtype in ("<u2", "<u4")]
    return [
        f'const char m[] = "{escapes[0][:40]}" // cut\n"{escapes[0][40:]}";'.encode(),
        f'char m[{len(small) + 1}] = {{"{escapes[1]}"}}; int m_size = {len(small)};'.encode(),
        f"#define LEN {len(small) // 2}\nconst uint16_t m[LEN] = {{{words[0]}}};".encode(),
        f"uint32_t m[] = {{{words[1]}}}; const int model_bytes = {len(small)};".encode(),
        f"unsigned char m[] = {{\n  {hexes}\n}};\nunsigned int m_len = {len(small)};\n".encode(),
        f'// A "model"\r\nalignas(16) const char m[{len(small)}] = {{{decimals}}}; /* }} */'.encode(
            "utf-16"
        ),
        b"int other[] = {1, 'x'};\n"
        + f"std::array<uint8_t, 9> a = {{{{{hexes}}}}}, b[] = {{{decimals},}};".encode(),
    ]


def bundles():
    from tests.io.test_containers import bundle

    first, second = sorted(models(), key=len)[:2]
    inner = bundle({"a.tflite": first, "notes.txt": b"text"}, zipfile.ZIP_DEFLATED)
    return [inner, bundle({"in.task": inner, "b.tflite": second}, lead=bytes(2))]


def litertlms():
    from tests.io.test_containers import early_litertlm, litertlm

    first, second = sorted(models(), key=len)[:2]
    with tempfile.TemporaryDirectory() as folder:
        return [litertlm(Path(folder), first, second), early_litertlm(first)]


def jsons():
    from tests.hosts import described

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        for model in [*sorted(models(), key=len)[:6], described.classifier()]:
            tt.extract(tt.load(model), path)
            # Short weights keep the mutations on the structure.
            text = re.sub(rb'("data": \[[\d,\s]{250}\d)[\d,\s]*', rb"\1", path.read_bytes())
            yield from (text, re.sub(rb'"(\w+)":', rb"/**/\1:", text))
        yield path.read_bytes()


def mutate_json(data, max_size, seed):
    """Swap a word for another, so that the syntax mostly holds."""
    rng, parts = random.Random(seed), re.split(rb'(\[[\d,\s]*\]|"[^"]*"|[-\w.]+)', data)
    if len(parts) < 3 or rng.random() < 0.25:
        return atheris.Mutate(data, max_size)
    odd = b'null -1 1e999 [] {} [[]] [{}] nan true 4294967295 0x7f "\\ud800" "\\xff"'.split()
    for _ in range(rng.choice([1, 1, 2, 4])):
        parts[rng.randrange(1, len(parts), 2)] = rng.choice(rng.choice([odd, parts[1::2]]))
    return b"".join(parts)[:max_size]


def mutate_header(data, max_size, seed):
    """Most of a small .litertlm file is padding."""
    size = LITERTLM_HEADER_BYTES
    return (mutate_model(data[:size], size, seed).ljust(size, b"\0") + data[size:])[:max_size]


TARGETS = {
    "model": (models, fuzz_model, {"custom_mutator": mutate_model}),
    "type": (types, fuzz_type, {}),
    "c-array": (c_arrays, fuzz_container, {}),
    "bundle": (bundles, fuzz_container, {}),
    "json": (jsons, fuzz_json, {"custom_mutator": mutate_json}),
    "litertlm": (litertlms, fuzz_container, {"custom_mutator": mutate_header}),
}


def main(name, folder, *flags):
    seeds, fuzz, mutator = TARGETS[name]
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        Path(folder, f"seed{number}").write_bytes(seed)
    warnings.simplefilter("error")
    arguments = [
        sys.argv[0],
        folder,
        "-timeout=60",
        "-rss_limit_mb=4096",
        f"-artifact_prefix={folder}/../",
        *flags,
    ]
    atheris.Setup(arguments, fuzz, **mutator)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
