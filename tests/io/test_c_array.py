import contextlib
import shutil
import subprocess
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tflite_types as tt
from tests.support import CLASSIFIER, cli, own_model
from tflite_types.format.source import Source, Storage
from tflite_types.io.containers import c_source

MODEL = own_model("strings").read_bytes()
N = len(MODEL)


def elements(spell="0x{:02x}".format, data=MODEL, between=", "):
    return between.join(map(spell, data))


def signed(byte):
    return str(byte - 256 * (byte > 127))


def character(byte):
    return repr(bytes([byte]))[1:].replace('"\'"', r"'\''")


HEX = elements()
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
    ],
    ids=range(7),
)
def test_faults_are_located(text, message):
    with pytest.raises(tt.ModelError, match=message):
        tt.load(text.encode())


@pytest.mark.parametrize("limit", ["MAX_SOURCE_BYTES", "MAX_COMMENTS"])
def test_limits(monkeypatch, limit):
    monkeypatch.setattr(c_source, limit, 1)
    with pytest.raises(tt.ModelError, match=r"over the limit .* C source"):
        tt.load(FORMS["comments"].encode())


@pytest.mark.parametrize(
    "piece", ["{", "{1,", "/*", '"\\', "'", " ", "(a", "a[", "0", "m_len ", "\\"]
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


def test_a_source_is_overwritten_only_if_it_holds_nothing_else(tmp_path):
    path = tmp_path / "m.h"
    for text in (XXD, None):
        if text:
            path.write_text(text)
        with tt.load(path) as model:
            tt.save(model, path)
    path.write_text(XXD + "char labels[] = {1, 2};")
    with tt.load(path) as model, pytest.raises(tt.UsageError, match="would lose"):
        tt.save(model, path)
