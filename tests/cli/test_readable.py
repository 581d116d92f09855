import re

import pytest
from ai_edge_litert import schema_py_generated as schema
from hypothesis import given
from hypothesis import strategies as st

from tests.builder import Builder, normal
from tests.support import cli, cli_json, own_model
from tflite_types.cli import output
from tflite_types.names import Names

LAYERS = range(9, 13)


def torch_name(layer, part):
    """As litert-torch names what it has fused: 900 characters, with the layer in the middle."""
    package = "transformers.models.gpt2.modeling_gpt2"
    scopes = ["GPT2LMHeadModel_m", "GPT2Model_transformer", f"GPT2Block_{layer}", "GPT2MLP_mlp"]
    path = "/".join(f"{package}.{scope}" for scope in scopes)
    return ";;".join([f"{path}/transformers.pytorch_utils.Conv1D_{part}"] * 3 + [path]) + ";"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    b, path = Builder(), tmp_path_factory.mktemp("names") / "model.tflite"
    x = b.input((1, 32))
    for layer in LAYERS:
        x = b.dense(x, normal(32, 32, seed=layer), name=torch_name(layer, "weight"))
        b.graph.tensors[x].name = torch_name(layer, "c_fc")
    b.tensor([8], name=torch_name(7, "bias"), data=bytes(64))
    path.write_bytes(b.finish(x))
    return path


def layers_in(done):
    assert max(map(len, done.stdout.splitlines())) <= 80 and len(done.stderr) < 400
    return [int(number) for number in re.findall(r"Block_(\d+)", done.stdout + done.stderr)]


def test_every_command_keeps_the_layer_number(exported, monkeypatch):
    monkeypatch.chdir(exported.parent)
    model = exported.name
    assert len(torch_name(9, "c_fc")) > 900
    assert layers_in(cli("inspect", model, "--cost")) == [12, *LAYERS, 9]
    assert layers_in(cli("check", model))[0] == 7
    done = cli("rewrite", model, "-o", "half.tflite", "--weights", "float16")
    assert layers_in(done)[:4] == [12, 9, 10, 11]
    assert layers_in(cli("compare", model, "half.tflite", "--layers"))[-5:] == [*LAYERS, 12]


def test_names_stay_whole_where_they_are_copied_from(exported):
    assert torch_name(10, "c_fc") in cli("inspect", exported, "--tensors").stdout
    assert torch_name(7, "bias") in cli_json("check", exported)["findings"][0]["location"]
    done = cli("rewrite", exported, "--dry-run", "--output-tensor", "Block_12", status=2)
    assert torch_name(12, "c_fc") in done.stderr


_SCOPES = st.sampled_from(["attn", "mlp", "q_proj", "k_proj", "torch.nn.Linear", "x" * 40, "ü"])


@given(st.lists(st.lists(_SCOPES, max_size=12), min_size=1, max_size=6), st.integers(26, 60))
def test_short_names_fit_differ_and_have_their_layer(tails, most):
    layers = {
        "/".join(["model" * 9, f"layers.{layer}", *tail]): layer
        for layer in (1, 11)
        for tail in tails
    }
    names = Names(layers)
    shown = {names.short(name, most): layer for name, layer in layers.items()}
    assert len(shown) == len(layers) and max(map(len, shown)) <= most
    assert all(re.search(rf"layers\.{layer}\b", text) for text, layer in shown.items())


@given(st.text(min_size=21), st.integers(20, 60))
def test_any_text_can_be_shortened(text, most):
    assert 0 < len(Names([text, text + "1"]).short(text, most)) <= most


def signed(b, inputs, outputs):
    def maps(names, tensors):
        pairs = [(schema.TensorMapT(), *pair) for pair in zip(names, tensors, strict=True)]
        for entry, name, tensor in pairs:
            entry.name, entry.tensorIndex = name, tensor
        return [pair[0] for pair in pairs]

    signature = schema.SignatureDefT()
    signature.signatureKey = "decode"
    signature.inputs, signature.outputs = (
        maps(inputs, b.graph.inputs),
        maps(outputs, b.graph.outputs),
    )
    b.tree.signatureDefs = [signature]
    return b.finish()


def test_signature_names_stand_beside_inputs_and_outputs():
    b = Builder()
    x = b.input((1, 4), name="serving_default_args_0:0")
    b.graph.outputs.append(b.op("TANH", [x], (1, 4), name="PartitionedCall:0"))
    model = signed(b, ["image"], ["scores"])
    text = cli("inspect", "-", stdin=model).stdout
    assert "in   image (serving_default_args_0:0)" in text and "scores (PartitionedCall:0)" in text
    assert cli_json("inspect", "-", stdin=model)["outputs"][0]["signature_name"] == "scores"


@pytest.mark.parametrize("alike", [True, False])
def test_many_inputs_fit_one_screen(alike):
    b, names = Builder(), [f"kv_cache_{side}_{n}" for side in "kv" for n in range(32)]
    for n, name in enumerate(names):
        shape, q = (1, 1280, 4, 64 if alike else n + 1), (0.0123456 + n, -128)
        x = b.input(shape, "int8", q, f"decode_{name}:0")
        b.graph.outputs.append(b.op("RELU", [x], shape, "int8", q, f"StatefulPartitionedCall:{n}"))
    b.input((1, 1), "int32", name="decode_tokens:0")
    lines = cli("inspect", "-", stdin=signed(b, [*names, "tokens"], names)).stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    text = "\n".join(lines)
    assert ("and 63 like it" in text and "tokens" in text) if alike else "and 63 more" in text


@pytest.mark.parametrize(
    "value", ["zero point -128", "scale 0.0039", "52.7 KiB", "35.2 dB", "--target tflm", "3x ADD"]
)
def test_no_line_breaks_inside_a_value(value, capsys):
    for lead in range(output.width() - 24, output.width()):
        text = f"{'a' * lead}, {value}, and so on"
        output.say(text)
        output.table(None, [["row", text[8:]]])
        assert capsys.readouterr().out.count(value) == 2


def test_a_long_path_does_not_push_the_scheme_off_its_line(tmp_path):
    path = tmp_path / ("folder" * 12) / "model.tflite"
    path.parent.mkdir()
    path.write_bytes(own_model("classifier_int8").read_bytes())
    assert cli("inspect", path).stdout.startswith("model.tflite: int8, ")
