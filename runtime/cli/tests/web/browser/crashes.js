// What a conversation has after its host was killed or interrupted.

import assert from "node:assert/strict";
import { FULL_ACCESS, draftIs, reopen, stored, until } from "./conversation.js";
import { library, scenario } from "./rig.js";

const NOTICE = "Tenon stopped during this turn.";

scenario("a reply that a kill cut off is there, with a notice, and can be resumed", async (rig) => {
  const { page, model } = rig;
  await rig.open();
  const turn = (await rig.ask("Tell a story")).send({ reasoning_content: "Something short." }).send({ content: "从前有座山，" });
  await until("the start to be kept", () => stored(rig, "reply.unfinished").includes("从前"));
  turn.send({ content: "山里有座庙。" });
  await until("the rest to be kept", () => stored(rig, "reply.unfinished").includes("有座庙"));
  await rig.kill();
  await reopen(rig);
  await rig.see(".notice", NOTICE);
  await rig.see(".reasoning", "Something short.");
  assert.deepEqual(await page.locator(".markdown").allInnerTexts(), ["从前有座山，山里有座庙。"]);
  await rig.shoot("killed reply");
  await rig.press("Resume");
  const next = (await model.next()).send({ content: "庙里" });
  assert.deepEqual(next.texts.slice(-2), ["从前有座山，山里有座庙。", "Continue."]);

  // What was kept of a reply that then came whole is not added again.
  await until("the next to be kept", () => stored(rig, "reply.unfinished").includes("庙里"));
  next.send({ content: "有个和尚。" }).call(["glob", { pattern: "*" }]);
  await model.next();
  await rig.kill();
  await reopen(rig);
  await page.locator(".notice").nth(1).waitFor();
  assert.deepEqual(await page.locator(".markdown").allInnerTexts(), ["从前有座山，山里有座庙。", "庙里有个和尚。"]);
});

scenario("a kill during a command, a job, an approval or a plugin's call leaves no card running", async (rig) => {
  const { page, model } = rig;
  rig.patch({ id: "weather", config: { baseUrl: `${model.url}/forecast`, geocodingUrl: `${model.url}/places` } });
  model.pages["/places"] = () => new Promise(() => {});
  rig.add("weather", library());
  await rig.open();
  (await rig.ask("Build it")).call(["bash", { command: "sleep 600", run_in_background: true }], ["bash", { command: "echo half; echo way; sleep 600" }]);
  await rig.see(".call.running", "in the background");
  await until("the output to be kept", () => stored(rig, "calls.unfinished").includes("half\\nway"));
  await rig.kill();
  await reopen(rig);
  await rig.see(".call.stopped", /interrupted.*half\nway/s);
  await rig.see(".call.stopped", "bash-1 · no result");

  await rig.press("Resume");
  (await model.next()).call(["bash", { command: "touch ../outside", ...FULL_ACCESS }]);
  await rig.see(".prompt");
  await rig.kill();
  await reopen(rig);
  await rig.see(".call.stopped", /not run.*touch/s);

  await rig.press("Resume");
  (await model.next()).call(["weather", { city: "Oslo" }]);
  await rig.see(".view iframe:not([inert])");
  await until("the call", () => model.visits.includes("/places"));
  await rig.kill();
  await reopen(rig);
  await rig.see('.call.stopped[data-tool="weather"]', "interrupted");
  await page.getByRole("button", { name: "Resume" }).waitFor();
  await rig.shoot("killed calls");
  assert.equal(await page.locator(".prompt, .call.running, .call.waiting, .view iframe:not([inert])").count(), 0);
});

for (const signal of /** @type {const} */ (["SIGKILL", "SIGINT"])) {
  scenario(`after ${signal}, what was queued waits to be sent or withdrawn`, async (rig) => {
    const { page, model } = rig;
    await rig.open();
    (await rig.ask("Look around")).send({ content: "Looking" });
    await rig.type("Then write a file", "Alt+Enter");
    await rig.type("And be quick");
    await rig.see(".queued", "And be quick");
    await rig.kill(signal);
    await reopen(rig);
    await page.getByText("Not sent").nth(1).waitFor();
    await rig.shoot(`held after ${signal}`);

    const next = (await rig.ask("no, forget that")).say("Forgotten.");
    assert.equal(next.lastText, "no, forget that");
    assert.doesNotMatch(next.texts.join(), /write a file|be quick/);
    await rig.see(".statistics", "2 turns");
    await page.getByRole("button", { name: "Stop", exact: true }).waitFor({ state: "detached" });
    await page.reload();
    await page.getByRole("button", { name: "Withdraw" }).first().click();
    await draftIs(page, "Then write a file");
    await rig.press("Send now");
    const last = (await model.next()).say("Quickly done.");
    assert.equal(last.lastText, "And be quick");
    assert.doesNotMatch(last.texts.join(), /write a file/);
    await page.reload();
    await rig.see(".markdown", "Quickly done.");
    assert.equal(await page.locator(".queued").count(), 0);
  });
}
