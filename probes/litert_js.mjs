// Runs models on LiteRT.js for litert_js.py: one JSON request a line in, and one reply a line out.
// The argument is the folder that holds node_modules.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const ARRAYS = { float32: Float32Array, int32: Int32Array, uint8: Uint8Array };
const root = resolve(process.argv[2], "node_modules", "@litertjs", "core");

// The package loads its WebAssembly as a web worker would.
globalThis.self = globalThis;
globalThis.navigator ??= {};
globalThis.importScripts = (path) => {
  const source = `${readFileSync(path, "utf8")}; return ModuleFactory;`;
  const script = new Function("require", "__filename", "__dirname", source);
  globalThis.ModuleFactory = script(createRequire(path), path, dirname(path));
};
console.log = console.info = console.warn = console.error;

const litert = await import(pathToFileURL(join(root, "dist", "index.js")));
await litert.loadLiteRt(join(root, "wasm"));

const decoded = (text) => new Uint8Array(Buffer.from(text, "base64"));
const encoded = (array) =>
  Buffer.from(array.buffer, array.byteOffset, array.byteLength).toString("base64");

async function run({ model, signature, inputs }) {
  const compiled = await litert.loadAndCompile(decoded(model), { accelerator: "wasm" });
  const runner = compiled.signatures[signature] ?? compiled;
  const given = runner.getInputDetails().map(({ name, index, dtype }) => {
    const { data, shape } = inputs[name] ?? inputs[index];
    return new litert.Tensor(new ARRAYS[dtype](decoded(data).buffer), shape);
  });
  const results = await runner.run(given);
  const outputs = runner.getOutputDetails().map(({ name, dtype }, index) => ({
    name,
    dtype,
    shape: [...results[index].type.layout.dimensions],
    data: encoded(results[index].toTypedArray()),
  }));
  for (const each of [...given, ...results, compiled]) each.delete();
  return { outputs };
}

for await (const line of createInterface({ input: process.stdin })) {
  const reply = await run(JSON.parse(line)).catch((error) => ({
    message: String(error),
    crashed: error instanceof WebAssembly.RuntimeError,
  }));
  process.stdout.write(`${JSON.stringify(reply)}\n`);
}
