// Runs the module whose path is given, with nothing but what a browser has too: WebAssembly and TextDecoder.
import { readFile } from "node:fs/promises";

const print = (address, length) => {
  console.log(new TextDecoder().decode(new Uint8Array(instance.exports.memory.buffer, address >>> 0, length)));
};
const { instance } = await WebAssembly.instantiate(await readFile(process.argv[2]), { host: { print } });
instance.exports.check();
