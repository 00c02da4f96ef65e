// Fails unless each text of the page has its Chinese, with the same placeholders, and each Chinese text is used.

import { readFileSync, readdirSync } from "node:fs";
import chat from "./page/locales/zh/chat.js";
import shell from "./page/locales/zh/shell.js";

const PAGE = new URL("page/", import.meta.url);
const LITERAL = String.raw`"(?:[^"\\]|\\.)*"`;
/** A call, and the text that it looks up if that is a literal. */
const CALL = new RegExp(String.raw`(?<![\w$]|\w\.)(?:t\(\s*|plural\((?:[^"\n]*?,\s*${LITERAL},\s*)?)(${LITERAL})?`, "g");

/** @param {string} text */
const placeholders = (text) => [...new Set(text.match(/\{\w+\}/g))].toSorted().join(" ");

const chinese = new Map(Object.entries({ ...shell, ...chat }));
const used = new Set();
const faults = [];

for (const file of readdirSync(PAGE, { recursive: true, encoding: "utf8" })) {
  if (!file.endsWith(".js") || /^(vendor|locales|i18n)\b/.test(file)) continue;
  const source = readFileSync(new URL(file, PAGE), "utf8");
  for (const { 1: literal, index } of source.matchAll(CALL)) {
    const place = `${file}:${source.slice(0, index).split("\n").length}`;
    if (!literal) {
      faults.push(`${place}: the text is not a literal in double quotes`);
      continue;
    }
    const english = JSON.parse(literal);
    used.add(english);
    if (!chinese.has(english)) faults.push(`${place}: no Chinese for ${literal}`);
  }
}

for (const [english, text] of chinese) {
  if (!used.has(english)) faults.push(`"${english}" is translated, but not used`);
  if (placeholders(english) !== placeholders(text)) faults.push(`"${english}" has other placeholders in Chinese`);
  if (Object.hasOwn(shell, english) && shell[english] !== text) faults.push(`"${english}" has two translations`);
}

for (const fault of faults) console.error(fault);
process.exitCode = faults.length ? 1 : 0;
