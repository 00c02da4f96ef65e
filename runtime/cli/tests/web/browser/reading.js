// Reading along: stopping, copying, and long messages.

import assert from "node:assert/strict";
import { until } from "./conversation.js";
import { library, scenario } from "./rig.js";

scenario("Esc stops wherever the focus is", async (rig) => {
  const { page, model } = rig;
  rig.patch({ id: "weather", config: { timeoutMs: 600_000, baseUrl: `${model.url}/forecast`, geocodingUrl: `${model.url}/places` } });
  model.pages["/places"] = () => new Promise(() => {});
  rig.add("weather", library());
  await rig.open();
  /** @type {[(turn: import("./model.js").Turn) => unknown, string][]} */
  const places = [
    [(turn) => turn.send({ content: "Some text" }), ".markdown"],
    [() => {}, "header h1"],
    [(turn) => turn.call(["ask_user_question", { questions: [{ question: "Which?" }] }]), ".prompt input"],
    [(turn) => turn.call(["weather", { city: "Oslo" }]), ".view iframe:not([inert])"],
  ];
  for (const [index, [reply, place]] of places.entries()) {
    reply(await rig.ask("Go"));
    await page.getByRole("button", { name: "Stop", exact: true }).waitFor();
    await page.locator(place).click();
    await page.keyboard.press("Escape");
    await page.locator(".notice", { hasText: "Stopped." }).nth(index).waitFor();
  }
});

scenario("Copy works while a reply streams, and takes the whole answer", async (rig) => {
  const { page, model } = rig;
  await rig.open();
  await rig.see("textarea:focus");
  /** What a paste gives. @param {string} text */
  const clipboardHas = (text) =>
    until(`${text} on the clipboard`, async () => {
      const field = page.getByLabel("Message");
      await field.fill("");
      await field.press("ControlOrMeta+v");
      return (await field.inputValue()).trimEnd() === text;
    });
  (await rig.ask("Explain")).send({ content: "First I look." }).call(["glob", { pattern: "*" }]);
  const turn = (await model.next()).send({ content: "Run this:\n\n```sh\nmake all\n```\n\nIt" });
  await rig.see(".markdown", /It\s*$/);
  await page.getByRole("button", { name: "Copy", exact: true }).hover();
  await page.mouse.down();
  turn.send({ tool_calls: [{ index: 0, id: "c0", function: { name: "glob", arguments: "" } }], content: " builds" });
  await rig.see(".activity", "Preparing glob");
  await page.mouse.up();
  await clipboardHas("make all");
  await rig.see(".markdown", "It builds");

  await rig.press("Copy the answer");
  const said = "First I look.\n\nRun this:\n\n```sh\nmake all\n```\n\nIt builds";
  await clipboardHas(said);
  turn.send({ tool_calls: [{ index: 0, function: { arguments: '{"pattern":"*"}' } }] }, "tool_calls");
  (await model.next()).say("That is all.");
  await page.locator(".turn-end").getByRole("button", { name: "Copy the answer" }).click();
  await clipboardHas(`${said}\n\nThat is all.`);
});

scenario("a long paste is sent whole and shown folded", async (rig) => {
  const { page } = rig;
  await rig.open();
  const log = Array.from({ length: 500 }, (_, line) => `error on line ${line + 1}`).join("\n");
  assert.ok((await rig.ask(log)).say("That is a lot.").texts.includes(log));
  await rig.see(".turn-end");
  (await rig.ask("长".repeat(5000))).say("太长了。");
  await rig.see(".markdown", "太长了");
  const heights = await page.locator(".user").evaluateAll((all) => all.map((message) => message.clientHeight));
  assert.ok(heights.length === 2 && heights.every((height) => height < 500), heights.join());
  await rig.shoot("long paste");
  await rig.press("Show all 500 lines");
  await rig.see(".user", "error on line 500");
  await rig.press("Show less");
  await page.getByText("error on line 500").waitFor({ state: "detached" });
});
