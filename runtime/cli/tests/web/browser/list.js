// The list of conversations.

import assert from "node:assert/strict";
import { mkdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scenario } from "./rig.js";

/** One conversation for each hour before noon on 1 March 2024. @param {import("./rig.js").Rig} rig @param {number} number */
function writeConversations(rig, number) {
  const message = (/** @type {string} */ role, /** @type {string} */ source, /** @type {string} */ text) => ({ message: { role, source, content: [{ type: "text", text }] } });
  for (let id = 0; id < number; id++) {
    const folder = join(rig.root, `home/sessions/c${id}`);
    const answer = id === number - 1 ? "Early in the morning, take the Überlandbus to 颐和园 (a+b)." : "Nothing to add.";
    const records = [
      { type: "user/message", data: message("user", "user", `Question ${id}`) },
      { type: "user/message", data: message("user", "skill-catalog", "unspoken") },
      { type: "assistant/message", data: { ...message("assistant", "model", answer), usage: null, firstTokenMs: 1, durationMs: 2 } },
    ];
    const lines = [{ version: 1, id: `c${id}`, createdAt: 0, cwd: "/" }, ...records.map((record, seq) => ({ ...record, seq, time: 0 }))];
    const seconds = new Date(2024, 2, 1, 12).getTime() / 1000 - id * 3600;
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    writeFileSync(join(folder, "title"), `Topic ${id}`);
    writeFileSync(join(folder, "log.jsonl"), lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
    utimesSync(join(folder, "log.jsonl"), seconds, seconds);
  }
}

scenario("5,000 conversations are searched by title and by what was said, and have dates", async (rig) => {
  const { page } = rig;
  writeConversations(rig, 5000);
  await rig.open();
  await rig.see(".conversations h2", "February 2024");
  await rig.see('a[href="#/chat/c0"] time', "Mar 1");
  const search = page.getByLabel("Search conversations");
  /** @param {string} query */
  const find = async (query) => {
    await search.fill(query);
    await page.locator(".conversations p", { hasNotText: "Searching" }).waitFor();
    return page.locator(".conversations a > span").allInnerTexts();
  };
  assert.deepEqual(await find("topic 4321"), ["Topic 4321"]);
  assert.deepEqual(await find("unspoken"), []);
  await rig.see(".conversations", "No conversation has these words.");
  assert.equal((await find("nothing")).length, 50);
  await rig.see(".conversations p", "Older conversations match too");
  assert.deepEqual(await find("überland 颐和园 (a+"), ["Topic 4999"]);
  await rig.see(".excerpt mark", "Überland");
  await rig.see(".conversations h2", "August 2023");
  await rig.shoot("search");
  await search.press("Enter");
  await rig.see(".markdown", "颐和园");

  (await rig.ask("And then?")).say("Walk to 圆明园.");
  await rig.see(".markdown", "圆明园");
  await rig.see(".turn-end");
  assert.equal((await find("圆明园 morning")).length, 1);
  await rig.see(".conversations h2", "Today");
});

scenario("the list is one stop for Tab, with arrows within it and a way past it", async (rig) => {
  const { page } = rig;
  writeConversations(rig, 30);
  await rig.open();
  await rig.see("textarea:focus");
  await page.getByLabel("Search conversations").focus();
  for (const key of ["ArrowDown", "End", "ArrowUp"]) await page.keyboard.press(key);
  await rig.see(".conversations a:focus", "Topic 28");
  await page.getByLabel("Search conversations").press("Tab");
  await rig.see(".conversations a:focus", "Topic 0");
  await page.keyboard.press("Tab");
  await rig.see("main :focus");
  await page.getByRole("button", { name: "Skip the list" }).press("Enter");
  await rig.see("textarea:focus");
});

scenario("forks are told apart from their origin and from each other", async (rig) => {
  const { page, model } = rig;
  await rig.open();
  (await rig.ask("Write a poem")).say("Roses.");
  await rig.see("h1", model.title);
  for (const number of [1, 2]) {
    await page.locator("header").getByRole("button", { name: "Fork" }).click();
    await rig.see('.conversations [aria-current="page"]', `fork ${number}`);
  }
  assert.equal(await page.locator(".conversations a").count(), 3);
  assert.deepEqual(await page.locator(".conversations small.fork").allInnerTexts(), ["fork 2", "fork 1"]);
  await rig.shoot("forks");
});
