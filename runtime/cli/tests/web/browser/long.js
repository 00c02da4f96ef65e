// A long conversation.

import assert from "node:assert/strict";
import { SESSION, writeHistory } from "./history.js";
import { scenario } from "./rig.js";

scenario("a conversation of 2,000 steps opens at its end, and only what is near is drawn", async (rig) => {
  const { page } = rig;
  writeHistory(rig, 2000);
  await rig.open();
  await page.locator(`a[href$="${SESSION}"]`).click();
  /** @param {string} text */
  const seeInView = (text) =>
    page.waitForFunction((wanted) => {
      const box = [...document.querySelectorAll(".markdown")].find((it) => it.textContent.includes(wanted))?.getBoundingClientRect();
      return box && box.top > 0 && box.bottom < innerHeight;
    }, text);
  await seeInView("Step 2000 ");
  await rig.see(".statistics", "100 turns2,000 steps");
  assert.ok((await page.locator(".call").count()) < 100);
  await page.locator(".timeline").press("Home");
  await seeInView("Step 1 ");
  await rig.shoot("long");
  await rig.press("Go to the end");
  await seeInView("Step 2000 ");
  assert.ok((await page.locator(".call").count()) < 100);
});
