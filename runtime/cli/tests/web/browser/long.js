// A long conversation.

import assert from "node:assert/strict";
import { utimesSync } from "node:fs";
import { SESSION, writeHistory } from "./history.js";
import { scenario } from "./rig.js";

scenario("a conversation of 4,000 steps opens at its end, and only what is near is drawn", async (rig) => {
  const { page } = rig;
  writeHistory(rig, 4000);
  for (let id = 0; id < 120; id++) utimesSync(rig.write(`home/sessions/${id}/log.jsonl`, '{"version":1,"id":"","createdAt":0,"cwd":"/"}\n'), id, id);
  await rig.open();
  await rig.press("Show older");
  await rig.see('.conversations a:nth-of-type(121)[href="#/chat/0"]');
  await page.locator(`a[href$="${SESSION}"]`).click();
  /** @param {string} text */
  const seeInView = (text) =>
    page.waitForFunction((wanted) => {
      const box = [...document.querySelectorAll(".markdown")].find((it) => it.textContent.includes(wanted))?.getBoundingClientRect();
      return box && box.top > 0 && box.bottom < innerHeight;
    }, text);
  await seeInView("Step 4000 ");
  await rig.see(".statistics", "200 turns4,000 steps");
  assert.ok((await page.locator(".call").count()) < 100);
  await page.locator(".timeline").press("Home");
  await seeInView("Step 1 ");
  await rig.shoot("long");
  await rig.press("Go to the end");
  await seeInView("Step 4000 ");
  assert.ok((await page.locator(".call").count()) < 100);
});
