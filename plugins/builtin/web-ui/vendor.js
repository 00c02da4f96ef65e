// Copies the libraries' own builds and licences into page/vendor, so that `cargo build` needs no Node.

import { readFileSync, writeFileSync } from "node:fs";

const LIBRARIES = [
  { name: "preact", build: "preact/dist/preact.mjs", types: 'export * from "preact";' },
  { name: "hooks", build: "preact/hooks/dist/hooks.mjs", types: 'export * from "preact/hooks";' },
  { name: "htm", build: "htm/dist/htm.module.js", types: 'export { default } from "htm";' },
  { name: "marked", build: "marked/lib/marked.esm.js", types: 'export * from "marked";' },
  { name: "purify", build: "dompurify/dist/purify.min.js", types: global("DOMPurify", 'import("dompurify").DOMPurify') },
];

/** @param {string} name @param {string} type */
function global(name, type) {
  return `export {};\ndeclare global {\n  const ${name}: ${type};\n}`;
}

/** @param {string} path */
const installed = (path) => readFileSync(new URL(`node_modules/${path}`, import.meta.url), "utf8");
/** @param {string} name @param {string} text */
const write = (name, text) => writeFileSync(new URL(`page/vendor/${name}`, import.meta.url), `${text.trimEnd()}\n`);

for (const { name, build, types } of LIBRARIES) {
  // A browser resolves no bare names, and the source maps are not served.
  write(`${name}.js`, installed(build).replace('from"preact"', 'from"./preact.js"').replace(/^\/\/# sourceMappingURL=.*$/m, ""));
  write(`${name}.d.ts`, types);
}
const licences = [...new Set(LIBRARIES.map(({ build }) => build.split("/")[0]))].map(
  (name) => `== ${name} ${JSON.parse(installed(`${name}/package.json`)).version}\n\n${installed(`${name}/LICENSE`)}`,
);
write("licences.txt", licences.join("\n"));
