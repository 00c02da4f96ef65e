// What a plugin's browser half can and cannot do.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { library, scenario } from "./rig.js";

scenario("a view reaches nothing outside its frame, and one that fails leaves the generic card", async (rig) => {
  const { page, model } = rig;
  rig.add("easel", library("EASEL"));
  await rig.open();
  const note = `${model.url}/from-the-frame`;
  (await rig.ask("Paint")).call(["paint", { subject: "outside", note }], ["paint", { subject: "mess" }], ["paint", { subject: "away", note }]);
  (await model.next()).say("Done.");
  const [outside, mess] = [0, 1].map((index) => page.locator(".call").nth(index));
  const outcome = await outside.frameLocator("iframe").getByText("finished").innerText();
  assert.equal(outcome, `${["page", "cookie", "storage", "api", "fetch", "image", "script", "peer"].map((name) => `${name} refused; `).join("")}finished`);
  await mess.locator("iframe").waitFor({ state: "detached" });
  await mess.getByRole("button").click();
  await rig.see(".result", "painted mess");
  while (!rig.errors.some((error) => error.includes("frame-src"))) await page.waitForEvent("console");
  assert.deepEqual(model.visits, []);

  await page.getByRole("link", { name: "Plugins" }).click();
  await rig.see(".warning", "the paint spilled");
  await rig.see('[data-plugin="easel"] .warning', "has a view for `sculpt`, and there is no such tool");
  rig.add("easel", library("EASEL", "export const views", "export const (iews"));
  await rig.see('[data-plugin="easel"] .warning', "client.js: SyntaxError");
  rig.errors = [];
});

scenario("the view in the manual draws", async (rig) => {
  const docs = readFileSync(new URL("../../../../../docs/web.md", import.meta.url), "utf8");
  const original = readFileSync(new URL("../../../../../tests/fixtures/easel/client.js", import.meta.url), "utf8");
  rig.add("easel", library("EASEL", original, /```js\n(.*?)```/s.exec(docs)?.[1].padEnd(original.length)));
  await rig.open();
  (await rig.ask("Paint")).call(["paint", { subject: "a fence" }]);
  await rig.page.frameLocator(".view iframe").getByText("painted a fence").waitFor();
});

scenario("a view is no taller than 1,200 px", async (rig) => {
  const original = readFileSync(new URL("../../../../../tests/fixtures/easel/client.js", import.meta.url), "utf8");
  const tall = 'export const views = { paint(call, root) { root.style.height = "9999px"; } };';
  rig.add("easel", library("EASEL", original, tall.padEnd(original.length)));
  await rig.open();
  (await rig.ask("Paint")).call(["paint", { subject: "a fence" }]);
  await rig.page.waitForFunction(() => document.querySelector(".view iframe")?.clientHeight === 1200);
});
