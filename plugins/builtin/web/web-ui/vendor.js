// Copies the libraries' own builds and licences into page/vendor, so that `cargo build` needs no Node.

import { copyFileSync, readFileSync, writeFileSync } from "node:fs";

const HIGHLIGHT_TYPES = `declare const hljs: {
  getLanguage(name: string): object | undefined;
  highlight(code: string, options: { language: string }): { value: string };
};
export default hljs;`;

const LIBRARIES = [
  { name: "preact", build: "preact/dist/preact.mjs", types: 'export * from "preact";' },
  { name: "hooks", build: "preact/hooks/dist/hooks.mjs", types: 'export * from "preact/hooks";' },
  { name: "htm", build: "htm/dist/htm.module.js", types: 'export { default } from "htm";' },
  { name: "marked", build: "marked/lib/marked.esm.js", types: 'export * from "marked";' },
  { name: "highlight", build: "@highlightjs/cdn-assets/es/highlight.min.js", types: HIGHLIGHT_TYPES },
  // Only its build for a classic script is minified.
  { name: "temml", build: "temml/dist/temml.min.js", types: 'export { default } from "temml";', ending: "\nexport default temml;" },
];
/** What Temml's formulas need beside its script. */
const ASSETS = ["Temml-Local.css", "Temml.woff2"];

/** @param {string} path */
const installed = (path) => readFileSync(new URL(`node_modules/${path}`, import.meta.url), "utf8");
/** @param {string} name @param {string} text */
const write = (name, text) => writeFileSync(new URL(`page/vendor/${name}`, import.meta.url), `${text.trimEnd()}\n`);

for (const { name, build, types, ending = "" } of LIBRARIES) {
  // A browser resolves no bare names, and the source maps are not served.
  write(`${name}.js`, installed(build).replace('from"preact"', 'from"./preact.js"').replace(/^\/\/# sourceMappingURL=.*$/m, "") + ending);
  write(`${name}.d.ts`, types);
}
for (const name of ASSETS) copyFileSync(new URL(`node_modules/temml/dist/${name}`, import.meta.url), new URL(`page/vendor/${name}`, import.meta.url));
const licences = [...new Set(LIBRARIES.map(({ build }) => build.split("/", build.startsWith("@") ? 2 : 1).join("/")))].map(
  (name) => `== ${name} ${JSON.parse(installed(`${name}/package.json`)).version}\n\n${installed(`${name}/LICENSE`)}`,
);
write("licences.txt", licences.join("\n"));
