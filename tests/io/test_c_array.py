import contextlib
import shutil
import subprocess
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tflite_types as tt
from tests.support import CLASSIFIER, cli, find_program, own_model, shared
from tflite_types.format.source import Source, Storage
from tflite_types.io.containers import c_source, c_text

MODEL = own_model("strings").read_bytes()
N = len(MODEL)


def elements(spell="0x{:02x}".format, data=MODEL, between=", "):
    return between.join(map(spell, data))


def signed(byte):
    return str(byte - 256 * (byte > 127))


def character(byte):
    return repr(bytes([byte]))[1:].replace('"\'"', r"'\''")


def words(dtype, spell=hex, data=MODEL):
    padded = data + bytes(-len(data) % np.dtype(dtype).itemsize)
    return elements(spell, np.frombuffer(padded, dtype).tolist())


def escaped(byte):
    """As protoc and Abseil write strings."""
    named = {9: r"\t", 10: r"\n", 13: r"\r", 34: r"\"", 39: r"\'", 63: r"\?", 92: r"\\"}
    return named.get(byte) or (chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}")


def literals(spell="\\x{:02x}".format, data=MODEL, between='"\n  "'):
    rows = (elements(spell, data[i : i + 20], "") for i in range(0, len(data), 20))
    return f'"{between.join(rows)}"'


HEX = elements()
CONTINUED = literals(escaped, between="\\\n")
LINES = ",\n  ".join(elements(data=MODEL[i : i + 12]) for i in range(0, N, 12))
XXD = f"unsigned char m[] = {{\n  {LINES}\n}};\nunsigned int m_len = {N};\n"

FORMS = {
    "xxd": XXD,
    "crlf": XXD.replace("\n", "\r\n"),
    "utf-8 mark": XXD.encode("utf-8-sig"),
    "utf-16": XXD.encode("utf-16"),
    "latin-1 comment": f"// caf\xe9\n{XXD}".encode("latin-1"),
    "decimal": f"uint8_t m[{N}]={{{elements(str, between=',')},}};",
    "negative": f"static const signed char m[] = {{{elements(signed)}}};",
    "suffixes": f"char m[] = {{{elements('0X{:X}U'.format)}}};",
    "octal": f"char m[] = {{{elements('0{:o}'.format)}}};",
    "casts": f"char m[] = {{{elements('(char) 0x{:x}'.format)}}};",
    "c++ casts": f"char m[] = {{{elements('static_cast<char>({})'.format)}}};",
    "characters": f"char m[] = {{{elements(character)}}};",
    "comments": "/* int old[] = {0,0,0,0,84,70,76,51}; */\n// don't }\n"
    + XXD.replace(",\n", ", // 1, 2 }\n /* 3, */"),
    "strings": f'const char *url = "http://a/*{{"; char quote = \'"\';\n{XXD}',
    "alignas": f"alignas(16) const unsigned char m[] PROGMEM = {{{HEX}}};",
    "attributes": f'[[gnu::used]] char m[LEN] __attribute__((section(".a"))) = {{{HEX}}};',
    "std::array": f"constexpr std::array<std::uint8_t, {N}> m = {{{{{HEX}}}}};",
    "std::vector": f"namespace a {{ const std::vector<uint8_t> m{{{HEX}}}; }}",
    "macro": "#define A[1]\nchar m[] = { \\\n" + LINES.replace("\n", "\\\n") + "};",
    "string": f"alignas(16) const char m[] =\n{literals()};\nconst int m_len = {N};",
    "string in braces": f"unsigned char m[{N + 1}] = {{{literals(escaped)}}};",
    "string with comments": "const char *m = " + literals(between='" /* "x" */ // y\n"') + ";",
    "continued string": f"const char m[] = {CONTINUED};",
    "16-bit words": f"const uint16_t m[{N // 2}] = {{{words('<u2')}}}; int m_len = {N};",
    "32-bit words": f"const uint32_t m[] = {{{words('<u4', '0x{:08X}UL'.format)},}};",
    "signed words": f"const int32_t m[] = {{{words('<i4', str)}}}; int m_size = {N // 4};",
    "neighbours": f'extern "C" {{\nfloat a[2][1] = {{{{1.5f}}, {{2}}}};\n{XXD}char b[] = {{1}};}}',
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(form):
    text = FORMS[form]
    model = tt.load(text.encode() if isinstance(text, str) else text, member="m")
    assert model.source.open().read() == MODEL
    assert model.source.container.warnings(0) == []


def test_elements_alone():
    assert tt.load(LINES.encode()).source.open().read() == MODEL


def test_several_models_are_members():
    other = own_model("variables").read_bytes()
    text = f"{XXD}char second[] = {{{elements(data=other)}}};".encode()
    assert tt.load(text, member="second").source.open().read() == other
    with pytest.raises(tt.UsageError, match="`member`: m, second"):
        tt.load(text)


@pytest.mark.parametrize(
    "text", [XXD.replace(f"= {N}", "= 99"), XXD.replace("[]", "[99]"), f"#define M_SIZE 99\n{XXD}"]
)
def test_a_length_that_disagrees_is_a_warning(text):
    assert "its length is given as 99" in cli("inspect", "-", stdin=text.encode()).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (XXD[:500], "truncated: the array m on line 1"),
        (XXD[:500].rpartition(",")[0] + XXD[XXD.index("}") :], f"truncated.*given as {N:,}"),
        (XXD.replace(",\n", ",\n256,", 1), "line 3: the array m has '256'"),
        (XXD.replace(",\n", "\n", 1), "line 2: the array m has '0x.. 0x..'"),
        (XXD.replace(",\n", ",\n#if 0\n1,\n#endif\n", 1), "line 3: .*#if"),
        (XXD.replace(",\n", ",,", 1), "has ''"),
        ("extern const unsigned char m[];", "name the file that defines it"),
        (FORMS["string"][:500], "the string m on line 2 breaks off on line 6"),
        (FORMS["string"].replace('"\n', '" MORE\n', 1), "breaks off on line 2"),
        (FORMS["string"].replace('"\n', 'fff"\n', 1), r"line 2: the string m has '.x..fff'"),
        (FORMS["string"].replace('"\n', 'é"\n', 1), "a character that is not ASCII"),
        (FORMS["16-bit words"].replace("}", ", 65536}"), "'65536' where a 16-bit word"),
        ("float weights[] = {0.5f, -1.0f, 2e-3f, 4, 5};", "If it is generated code"),
        (
            '#include "edge-impulse-sdk/a.h"\nconst int8_t tensor_data1[] = {1, -2, 3, 4, 5};',
            "code generated by Edge Impulse's EON Compiler, with no model in it",
        ),
    ],
    ids=range(14),
)
def test_faults_are_located(text, message):
    with pytest.raises(tt.ModelError, match=message):
        tt.load(text.encode())


@pytest.mark.parametrize(
    ("module", "limit"), [(c_source, "MAX_SOURCE_BYTES"), (c_text, "MAX_COMMENTS")]
)
def test_limits(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(tt.ModelError, match=r"over the limit .* C source"):
        tt.load(FORMS["comments"].encode())


@pytest.mark.parametrize(
    "piece", ["{", "{1,", "/*", '"\\', "'", " ", "(a", "a[", "0", "m_len ", "\\", '"" ']
)
def test_time_is_linear(piece):
    noise, started = piece * 100_000, time.process_time()
    for text in (noise + XXD, XXD + noise, "{0,0,0,0," + noise, XXD.replace("\n}", f",{noise}}}")):
        with contextlib.suppress(tt.Error):
            tt.load(text.encode())
    assert time.process_time() - started < 3


@given(st.binary(max_size=300), st.sampled_from([str, signed, hex, "0b{:b}".format]))
def test_any_bytes_are_read_back(tail, spell):
    data = b"\xff\0\x80\1TFL3" + tail
    text = f"char m[] = {{{elements(spell, data)}}};".encode()
    assert c_source.CSource(Source(Storage(text), "")).open(0).open().read() == data


@given(st.binary(max_size=60), st.sampled_from(["<u2", "<i2", "<u4", "<i4", "string"]))
def test_any_bytes_are_read_back_from_words_and_strings(tail, form):
    data = b"\xff\0\x80\1TFL3" + tail
    inside = literals(escaped, data) if form == "string" else words(form, str, data)
    text = f"T m[] = {{{inside}}}; int m_len = {len(data)};".encode()
    assert c_source.CSource(Source(Storage(text), "")).open(0).open().read() == data


@given(st.lists(st.tuples(st.integers(-60, 90), st.text("{}[],;/*\\\"'\n#-0x9()=<é", max_size=4))))
def test_damaged_source_raises_only_our_errors(edits):
    text = XXD
    for place, inserted in edits:
        text = text[:place] + inserted + text[place:]
    with contextlib.suppress(tt.Error):
        tt.load(text.encode())


MAIN = """
#include <stdio.h>
{declarations}
int main(void) {{
    size_t i;
    for (i = 0; i < g_1_int_len; i++) printf("%02x", g_1_int[i]);
    return (int)((size_t)g_1_int % 16);
}}
"""


@pytest.mark.parametrize("suffix", [".c", ".cc", ".h"])
@pytest.mark.parametrize("compiler", ["gcc -x c -std=c99", "g++ -x c++ -std=c++11"])
def test_output_compiles_and_holds_the_same_bytes(tmp_path, compiler, suffix):
    if not shutil.which(compiler[:3]):
        pytest.skip(f"no {compiler[:3]}")
    out, model = tmp_path / f"1-é int{suffix}", tt.load(CLASSIFIER.read_bytes())
    assert tt.save(model, out) == out.stat().st_size
    declarations = "extern const unsigned char g_1_int[]; extern const unsigned int g_1_int_len;"
    if suffix == ".h":
        declarations = f'#include "{out.name}"\n' * 2
    (tmp_path / "main.c").write_bytes(MAIN.format(declarations=declarations).encode())
    flags = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-o", tmp_path / "main"]
    subprocess.run([*compiler.split(), *flags, tmp_path / "main.c", out], check=True)
    printed = subprocess.run([tmp_path / "main"], capture_output=True, text=True, check=True).stdout
    with tt.load(out) as again:
        assert bytes.fromhex(printed) == again.source.open().read() == tt.to_bytes(model)


def test_a_source_is_overwritten_only_if_that_loses_nothing(tmp_path):
    path, labels = tmp_path / "m.h", "char labels[] = {1, 2};"
    path.write_text(XXD + labels)
    with tt.load(path) as model:
        with pytest.raises(tt.UsageError, match="would lose"):
            tt.extract(model, path)
        tt.save(model, path)
    assert path.read_text().endswith(labels)


def put_in(path, data, member="m"):
    """Write the source at `path` with other bytes in its array."""
    with tt.load(path.read_bytes(), member=member) as model, path.open("wb") as file:
        model.source.container.write(file, model.source.index, Source(Storage(data), ""))


OTHER = own_model("variables").read_bytes() + bytes([0])


@pytest.mark.parametrize("form", FORMS)
def test_every_form_takes_another_model(tmp_path, form):
    path, text = tmp_path / "m.cc", FORMS[form]
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    put_in(path, OTHER)
    once = path.read_bytes()
    with tt.load(once, member="m") as model:
        assert model.source.open().read().rstrip(b"\0") == OTHER.rstrip(b"\0")
        assert model.source.container.warnings(0) == []
    assert (b"\r\n" in once) == (form == "crlf") and (b"caf\xe9" in once) == ("latin" in form)
    put_in(path, OTHER)
    assert path.read_bytes() == once


PROJECT = """
#include <stdio.h>
#include "model.h"
int main() {
    for (int i = 0; i < app::kModelSize; i++) printf("%02x", ((unsigned char*)app::net)[i]);
    return (int)((size_t)app::net % 16);
}
"""


@pytest.mark.parametrize(
    ("type_", "initializer"),
    [
        ("unsigned char", f"{{{HEX}}}"),
        ("char", f"{{{elements(character)}}}"),
        ("int8_t", f"{{{elements(signed)}}}"),
        ("char", literals()),
        ("uint32_t", f"{{{words('<u4')}}}"),
    ],
    ids=["bytes", "characters", "signed", "string", "words"],
)
def test_the_projects_header_still_matches(tmp_path, type_, initializer):
    declarations = f"extern const {type_} net[]; extern const int kModelSize;"
    definitions = f"const {type_} net[] = {initializer};\nconst int kModelSize = {N};"
    (tmp_path / "model.h").write_text(f"#include <stdint.h>\nnamespace app {{ {declarations} }}\n")
    (tmp_path / "model.cc").write_text(f'#include "model.h"\nnamespace app {{\n{definitions}\n}}\n')
    (tmp_path / "main.cc").write_text(PROJECT)
    with tt.load(tmp_path / "model.cc") as model:
        model.description = "longer than it was " * 9
        tt.save(model, tmp_path / "new.cpp")
        assert built(tmp_path, "main.cc", "new.cpp") == tt.to_bytes(model)


def built(folder, *sources):
    """The bytes that a program prints."""
    command = [find_program("gcc"), "-Wall", "-Wextra", "-Werror", "-o", "main", *sources]
    subprocess.run(command, cwd=folder, check=True)
    return bytes.fromhex(subprocess.check_output([folder / "main"], text=True))


def test_only_its_own_lengths_change(tmp_path):
    path = tmp_path / "m.cc"
    rest = f"char b[] = {{{HEX}}}; int b_len = {N}; int arena_size = {N};"
    path.write_text(f"#define M_SIZE {N}\n{XXD.replace('[]', '[M_SIZE]')}{rest}")
    put_in(path, OTHER)
    text = path.read_text()
    assert text.endswith(f"m_len = {len(OTHER)};\n{rest}") and "m[M_SIZE]" in text
    assert text.startswith(f"#define M_SIZE {len(OTHER)}\n")


def test_another_kind_of_file_keeps_the_names(tmp_path):
    (tmp_path / "a.cc").write_text(XXD.replace("m_len", "model_size"))
    cli("rewrite", "a.cc", "-o", "b.h", cwd=tmp_path)
    text = (tmp_path / "b.h").read_text()
    assert "char m[] =" in text and "int model_size =" in text and "g_b" not in text


def test_the_shared_string_literal(tmp_path):
    path = shared("cases/built/string_literal.cc")
    (tmp_path / "main.cc").write_text(
        f'#include <stdio.h>\n#include "{path.as_posix()}"\nint main() {{ for (size_t i = 0; '
        'i + 1 < sizeof model; i++) printf("%02x", (unsigned char)model[i]); }'
    )
    with tt.load(path) as model:
        assert model.source.open().read() == built(tmp_path, "main.cc")


@pytest.mark.parametrize(("command", "suffix"), [("rewrite", ".cc"), ("extract", ".c")])
def test_a_header_is_written_beside_the_source(tmp_path, command, suffix):
    cli(command, own_model("strings"), "-o", f"1_int{suffix}", "--header", cwd=tmp_path)
    (tmp_path / "main.cc").write_text(MAIN.format(declarations='#include "1_int.h"\n' * 2))
    with tt.load(tmp_path / f"1_int{suffix}") as model:
        assert built(tmp_path, "main.cc", f"1_int{suffix}") == model.source.open().read()
        tt.save(model, tmp_path / f"1_int{suffix}", header=True)


def test_a_header_is_offered_and_replaces_no_other(tmp_path):
    assert "--header" in cli("rewrite", own_model("strings"), "-o", tmp_path / "m.cc").stdout
    (tmp_path / "n.h").write_text("mine")
    for name, message in (("n.cc", "would replace one"), ("n.tflite", "goes with a .c")):
        with pytest.raises(tt.UsageError, match=message):
            tt.save(tt.load(MODEL), tmp_path / name, header=True)
    assert {path.name for path in tmp_path.iterdir()} == {"m.cc", "n.h"}
    assert (tmp_path / "n.h").read_text() == "mine"


@pytest.mark.parametrize("length", ["", "int m_len = sizeof m;"])
def test_a_length_that_only_the_header_can_have_gets_a_warning(tmp_path, length):
    (tmp_path / "a.cc").write_text(f"unsigned char m[] = {{{elements(data=OTHER)}}}; {length}")
    said = cli("rewrite", "a.cc", "-o", "a.cc", "--strip", cwd=tmp_path).stderr
    with tt.load(tmp_path / "a.cc") as model:
        assert (f"now has {model.source.size} bytes" in said) == (not length)
