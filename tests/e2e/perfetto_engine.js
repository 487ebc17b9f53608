// node perfetto_engine.js FOLDER: runs the engine of the Perfetto UI in FOLDER, with its RPC on stdin and stdout.
// The engine is built as a web worker, so this supplies the little that it needs of a browser.
const fs = require('fs');
const path = require('path');
const vm = require('vm');

const read = name => fs.readFileSync(path.join(process.argv[2], name));

console.log = console.error;
globalThis.self = globalThis;
globalThis.location = {href: ''};
globalThis.importScripts = () => {};
globalThis.crypto ??= require('crypto').webcrypto;
globalThis.fetch = undefined;
globalThis.XMLHttpRequest = class {
  open(method, name) { this.response = read(name); }
  send() {}
};
vm.runInThisContext(read('engine_bundle.js').toString());

const port = {postMessage: bytes => process.stdout.write(bytes)};
self.onmessage({data: port});
process.stdin.on('data', data => port.onmessage({data}));
