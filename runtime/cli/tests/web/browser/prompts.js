// Approvals and questions, and double clicks.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { FULL_ACCESS, PHONE, doubleClick, sessions } from "./conversation.js";
import { scenario } from "./rig.js";

const YES_OR_NO = [{ label: "Yes" }, { label: "No" }];

/** @param {object[]} questions @returns {[string, object]} */
const asking = (...questions) => ["ask_user_question", { questions }];

scenario("a double click answers, allows, resumes or forks once", async (rig) => {
  const { page, model } = rig;
  await rig.open();
  const questions = ["First?", "Second?", "Third?"].map((question) => asking({ question, options: YES_OR_NO }));
  const commands = ["one", "two"].map((name) => /** @type {[string, object]} */ (["bash", { command: `touch ../${name}`, ...FULL_ACCESS }]));
  (await rig.ask("Ask me")).call(...questions, ...commands);
  await page.getByLabel("Yes").check();
  await doubleClick(rig, "Answer", () => page.getByRole("group", { name: "Second?" }).getByLabel("No").focus().then(() => page.keyboard.press("Space")));
  await doubleClick(rig, "Skip", () => rig.see("legend", "Third?"));
  await page.getByLabel("No").check();
  await rig.press("Answer");
  await doubleClick(rig, "Allow once", () => rig.see(".prompt", "touch ../two"));
  await rig.press("Deny");
  const turn = (await model.next()).send({ content: "Noted" });
  assert.match(turn.texts.slice(-5).join("|"), /First\?\nA: Yes\|.*declined.*\|Q: Third\?\nA: No\|/s);
  assert.deepEqual(["one", "two"].map((name) => existsSync(join(rig.root, name))), [true, false]);

  await rig.press("Stop");
  await page.getByRole("button", { name: "Resume" }).dblclick();
  (await model.next()).say("Done.");
  await rig.see(".markdown", "Done.");
  await page.getByRole("button", { name: "Stop", exact: true }).waitFor({ state: "detached" });
  assert.deepEqual(await page.locator(".user").allInnerTexts(), ["Ask me", "Continue."]);

  /** @param {number} count */
  const listed = (count) => rig.see(`.conversations a[aria-current="page"]:not([href$="${sessions(rig).toSorted()[count - 2]}"])`);
  await doubleClick(rig, "Fork", () => listed(2));
  await page.getByRole("button", { name: "Fork from here" }).last().dblclick();
  await listed(3);
  await rig.ask("Go on");
  assert.equal(sessions(rig).length, 3);
});

scenario("typed words replace an option, and Enter leaves the other questions waiting", async (rig) => {
  const { page, model } = rig;
  await rig.open();
  const extras = { question: "Which extras?", multiple: true, options: [{ label: "Backups" }, { label: "Metrics" }] };
  const four = asking({ question: "Which database?", options: [{ label: "SQLite" }] }, { question: "Its name?" }, { question: "Encrypt it?", options: YES_OR_NO }, extras);
  (await rig.ask("Plan the storage")).call(four);
  await page.getByLabel("SQLite").check();
  await page.getByPlaceholder("Or in your own words").first().focus();
  await page.keyboard.type("DuckDB\nledger\n");
  assert.ok(!(await page.getByLabel("SQLite").isChecked()));
  await rig.press("Answer");
  await rig.see(".prompt [role=status]", "2 questions have no answer.");
  await rig.shoot("questions");

  await page.getByRole("link", { name: "New chat" }).click();
  await page.locator(".conversations a").click();
  await page.getByPlaceholder("Or in your own words").last().fill("perhaps");
  await page.getByLabel("Yes").check();
  await page.getByLabel("Metrics").check();
  await page.getByPlaceholder("Anything to add").fill("Tracing");
  await page.keyboard.press("Enter");
  const turn = (await model.next()).call(four);
  assert.deepEqual(turn.lastText.match(/(?<=A: ).*/g), ["DuckDB", "ledger", "Yes", "Metrics; Tracing"]);

  await page.getByLabel("SQLite").check();
  await rig.press("Answer");
  await rig.press("Send the others");
  assert.deepEqual((await model.next()).lastText.match(/(?<=A: ).*/g), ["SQLite", "(none)", "(none)", "(none)"]);
});

scenario("all of a long command, its mode and its reason come before the buttons", async (rig) => {
  const { page, model } = rig;
  rig.write("work/子目录/file", "");
  await rig.open();
  const command = [...Array.from({ length: 46 }, (_, line) => `echo "step ${line + 1}"\t# quoted`), "touch ../../last"].join("\n");
  (await rig.ask("Release it")).call(["bash", { command, workdir: "子目录", ...FULL_ACCESS }]);
  await rig.see(".prompt .facts", /danger-full-access.*It writes beside the project\..*子目录/s);
  assert.equal(await page.locator(".prompt pre").textContent(), command);
  assert.doesNotMatch(await page.locator(".prompt").innerText(), /\\[n"t]/);
  await rig.shoot("long approval");
  for (const size of [PHONE, { width: 1280, height: 860 }]) {
    await page.setViewportSize(size);
    await page.getByRole("button", { name: "Allow once" }).evaluate((button) => button.scrollIntoView({ block: "end" }));
    const isLastLineSeen = await page.locator(".prompt pre b").evaluate((text) => {
      const range = new Range();
      range.selectNodeContents(text);
      const last = /** @type {DOMRect} */ ([...range.getClientRects()].at(-1));
      return document.elementFromPoint(last.left + 2, last.top + last.height / 2) === text;
    });
    assert.ok(isLastLineSeen);
    await rig.shoot(`long approval, end ${size.width}`, "dark");
  }
  await rig.press("Allow once");
  await model.next();
  assert.ok(existsSync(join(rig.root, "last")));
});
