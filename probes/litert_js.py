"""Runs models on LiteRT.js, in Node. It takes only float32, int32 and uint8 inputs and outputs."""

import base64
import contextlib
import json
import subprocess
from pathlib import Path

import numpy as np
from ai_edge_litert.schema_py_generated import Model

from probes.worker import Reply


class JsWorker(contextlib.AbstractContextManager):
    """As `Worker`. `folder` is where `probes.wheels` installed the package."""

    def __init__(self, node, folder):
        self._command = [node, Path(__file__).with_suffix(".mjs"), folder]
        self._process = None

    def __exit__(self, *_):
        self._stop()

    def refresh(self):
        """Each model is compiled anew, and only a crash leaves the process unfit for the next."""

    def run(self, _engine, model, inputs=(), _invocations=1):
        signature, input_names, output_names = _main_signature(model)
        given = [{"data": _encoded(values.tobytes()), "shape": values.shape} for values in inputs]
        named = {name: given[position] for name, position in input_names.items()}
        request = {"model": _encoded(model), "signature": signature, "inputs": named or given}
        reply = self._exchange(request)
        if "outputs" not in reply:
            if reply["crashed"]:
                self._stop()
            return Reply(
                message="crash " * reply["crashed"] + reply["message"], crashed=reply["crashed"]
            )
        outputs = sorted(reply["outputs"], key=lambda output: output_names.get(output["name"], 0))
        return Reply([_array(output) for output in outputs])

    def _exchange(self, request):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._process = self._process or subprocess.Popen(self._command, text=True, **pipes)
        with contextlib.suppress(OSError, json.JSONDecodeError):
            print(json.dumps(request), file=self._process.stdin, flush=True)
            return json.loads(self._process.stdout.readline())
        return {"message": "Node ended", "crashed": True}

    def _stop(self):
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None


def _encoded(data):
    return base64.b64encode(data).decode()


def _array(output):
    return np.frombuffer(base64.b64decode(output["data"]), output["dtype"]).reshape(output["shape"])


def _main_signature(model):
    """The main subgraph's key, and the positions of its inputs and outputs by their names."""
    root = Model.GetRootAs(model)
    graph = root.Subgraphs(0)
    inputs = [graph.Inputs(i) for i in range(graph.InputsLength())]
    outputs = [graph.Outputs(i) for i in range(graph.OutputsLength())]
    for found in map(root.SignatureDefs, range(root.SignatureDefsLength())):
        if found.SubgraphIndex() == 0:
            return (
                (found.SignatureKey() or b"").decode(),
                _positions(map(found.Inputs, range(found.InputsLength())), inputs),
                _positions(map(found.Outputs, range(found.OutputsLength())), outputs),
            )
    return None, {}, {}


def _positions(entries, side):
    pairs = ((entry.Name().decode(), entry.TensorIndex()) for entry in entries)
    return {name: side.index(index) for name, index in pairs if index in side}
