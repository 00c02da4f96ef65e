// Questions, plans, subagents, nested calls and commands.

import assert from "node:assert/strict";
import { scenario } from "./rig.js";

scenario("the agent plans, asks and delegates, and the conversation is compacted", async (rig) => {
  const { page, model } = rig;
  await rig.open();
  const todos = [
    { content: "Read the schema", status: "completed" },
    { content: "Choose a database", status: "in_progress" },
    { content: "Write the migration", status: "pending" },
  ];
  (await rig.ask("Plan the storage")).call(["todo_write", { todos }]);
  const options = [{ label: "SQLite", description: "One file, no server" }, { label: "PostgreSQL", description: "For many writers" }];
  (await model.next()).call(["ask_user_question", { questions: [{ question: "Which database?", options }, { question: "What is it called?" }] }]);
  await page.locator(".todos summary", { hasText: "1 of 3 done" }).click();
  await page.getByLabel("SQLite").check();
  await page.getByPlaceholder("Your answer").fill("账本");
  await rig.shoot("question");
  await page.keyboard.press("Enter");
  const answered = (await model.next()).call(["subagent", { description: "Draft the migration", prompt: "Write it for SQLite." }]);
  assert.match(answered.lastText, /SQLite.*账本/s);

  const child = (await model.next()).send({ content: "The migration has two tables." });
  await page.getByRole("link", { name: "Open the subagent's conversation" }).click();
  await rig.see(".markdown", "two tables");
  await rig.see(".user", "Write it for SQLite.");
  assert.deepEqual([await page.locator("textarea").count(), await page.locator(".conversations a").count()], [0, 1]);
  child.say("");
  await rig.shoot("subagent");
  await page.getByRole("link", { name: "Back to the parent" }).click();
  (await model.next()).say("The plan is ready. ".repeat(60));
  await rig.see(".turn-end");
  (await rig.ask("Thanks")).say("You are welcome.");
  await rig.see(".markdown", "welcome");

  await page.getByLabel("Message").fill("/comp");
  await rig.see(".command", "/compact");
  await rig.shoot("commands", "dark");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await model.next();
  await rig.see(".activity", "Compacting");
  await rig.press("Stop");
  await rig.see(".notice.failed", "/compact: it was cancelled");
  await page.getByRole("button", { name: "Stop" }).waitFor({ state: "detached" });
  (await rig.ask("/compact")).say("They chose SQLite.");
  await rig.see(".notice", "/compact: Compacted");
  await rig.see(".context", "compaction");
  await rig.see(".user", "Plan the storage");
  await rig.shoot("compacted");
});

scenario("the calls that code makes are nested in its card", async (rig) => {
  rig.patch({ id: "tools", config: { mode: "both" } });
  rig.write("work/notes.txt", "three little words\n");
  await rig.open();
  const code = 'await tools.read({ file_path: "notes.txt" });\nawait tools.read({ file_path: "gone.txt" }).catch(() => {});\nreturn "read one";';
  (await rig.ask("Read my notes")).call(["run_code", { code, description: "Read both notes" }]);
  (await rig.model.next()).say("One of the two exists.");
  await rig.see('.call.done[data-tool="run_code"] .nested .call.done', "notes.txt");
  await rig.see('.call.done[data-tool="run_code"] .nested .call.failed', "gone.txt");
  await rig.page.locator('[data-tool="run_code"] .head').first().click();
  await rig.shoot("nested");
});
