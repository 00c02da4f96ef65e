// Writing: drafts, a slow link, the queue and commands.

import assert from "node:assert/strict";
import { PHONE, draftIs, holdSend, sessions } from "./conversation.js";
import { scenario } from "./rig.js";

scenario("a draft outlasts its tab, stays with its conversation, and goes from all tabs once it is sent", async (rig) => {
  const { page, model } = rig;
  await rig.open();
  (await rig.ask("Hello")).say("Hi.");
  await rig.see(".turn-end");
  const closed = await page.context().newPage();
  await closed.goto(page.url());
  await closed.getByLabel("Message").fill("第一行\nsecond line");
  await draftIs(page, "第一行\nsecond line");
  await closed.close();
  const other = await page.context().newPage();
  await other.goto(page.url());
  await draftIs(other, "第一行\nsecond line");

  await other.getByRole("link", { name: "New chat" }).click();
  await draftIs(other, "");
  await other.getByLabel("Message").fill("Another matter");
  await other.locator(".conversations a").click();
  await draftIs(other, "第一行\nsecond line");
  await other.getByLabel("Message").press("Enter");
  assert.equal((await model.next()).lastText, "第一行\nsecond line");
  await other.close();
  await draftIs(page, "");
  await page.getByRole("link", { name: "New chat" }).click();
  await draftIs(page, "Another matter");
});

scenario("over a slow link, what is typed straight after Enter stays whole, and a refused message comes back", async (rig) => {
  const { page, model } = rig;
  await rig.open();
  await rig.see("textarea:focus");
  let release = await holdSend(page);
  await page.keyboard.type("go\ngo on\ngo further");
  await rig.see(".sending", "go");
  await release(true);
  await page.keyboard.type(", and then some more, while the conversation begins");
  await rig.see(".queued", "go on");
  await draftIs(page, "go further, and then some more, while the conversation begins");
  assert.equal(sessions(rig).length, 1);
  assert.ok((await model.next()).say("One.").texts.includes("go"));
  assert.equal((await model.next()).say("Two.").lastText, "go on");
  await rig.see(".statistics", "2 turns");

  release = await holdSend(page);
  await page.getByLabel("Message").fill("first");
  await page.keyboard.type("\nsecond\nthird");
  await release(false);
  await draftIs(page, "first\n\nsecond\n\nthird");

  await holdSend(page);
  await page.keyboard.type("\nlast");
  await page.reload();
  await draftIs(page, "first\n\nsecond\n\nthird\n\nlast");
  await page.getByRole("link", { name: "New chat" }).click();
  await draftIs(page, "");
});

scenario("an input method's composition is left alone while the host answers", async (rig) => {
  const { page, model } = rig;
  await rig.open();
  const field = page.getByLabel("Message");
  // Only Chromium lets a driver compose. Elsewhere the field gets the events that a composition makes.
  const input = await page.context().newCDPSession(page).catch(() => undefined);
  /** @param {string} type @param {string} value */
  const imitate = (type, value) =>
    field.evaluate((/** @type {HTMLTextAreaElement} */ area, given) => {
      if (given.type === "compositionstart") area.dispatchEvent(new CompositionEvent(given.type));
      area.value = given.value;
      area.dispatchEvent(new InputEvent("input", { isComposing: true }));
      if (given.type === "compositionend") area.dispatchEvent(new CompositionEvent(given.type));
    }, { type, value });
  const compose = (/** @type {string} */ text) =>
    input ? input.send("Input.imeSetComposition", { text, selectionStart: text.length, selectionEnd: text.length }) : imitate("compositionstart", text);
  const confirm = (/** @type {string} */ text) => (input ? input.send("Input.insertText", { text }) : imitate("compositionend", text));

  let release = await holdSend(page);
  await field.fill("你好");
  await field.press("Enter");
  await compose("shijie");
  await release(true);
  (await model.next()).say("你好！");
  await rig.see(".turn-end");
  await confirm("世界");
  await draftIs(page, "世界");

  release = await holdSend(page);
  await field.press("Enter");
  await compose("zaijian");
  await release(false);
  await rig.see("[role=alert]");
  await confirm("再见");
  await draftIs(page, "世界\n\n再见");
});

scenario("a phone queues and withdraws with buttons", async (rig) => {
  const { page, model } = rig;
  await page.setViewportSize(PHONE);
  await rig.open();
  const turn = (await rig.ask("Write a poem")).send({ content: "Roses are red," });
  for (const text of ["Then a haiku", "Then a limerick"]) {
    await page.getByLabel("Message").fill(text);
    await rig.press("Queue");
    await rig.see(".queued", text);
  }
  await page.getByRole("button", { name: "Withdraw" }).first().click();
  await draftIs(page, "Then a haiku");
  await rig.shoot("phone queue");
  turn.say(" violets are blue.");
  const next = (await model.next()).say("There once was a poem.");
  assert.equal(next.lastText, "Then a limerick");
  assert.ok(!next.texts.includes("Then a haiku"));
  await rig.see(".statistics", "2 turns");
});

scenario("a half-typed command completes, and a refused one keeps its text", async (rig) => {
  const { page } = rig;
  await rig.open();
  const turn = (await rig.ask("Count")).send({ content: "one" });
  await rig.see(".markdown");
  await page.keyboard.type("/co\n");
  await draftIs(page, "/compact ");
  await page.keyboard.type("keep the numbers\n");
  await rig.see(".notice.failed", "the conversation is running");
  await draftIs(page, "/compact keep the numbers");
  turn.say(" two");
  await rig.see(".turn-end");

  await page.getByLabel("Message").fill("/");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.type("\nread-onyl\n");
  await rig.see(".notice.failed", "read-onyl");
  await draftIs(page, "/sandbox read-onyl");
  await rig.type("/sandbox read-only");
  await rig.see(".notice", "mode is read-only");
  await draftIs(page, "");
  assert.deepEqual(await page.locator(".user").allInnerTexts(), ["Count"]);
});
