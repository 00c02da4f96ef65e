// Cards say what happened.

import assert from "node:assert/strict";
import { FULL_ACCESS, stored } from "./conversation.js";
import { scenario } from "./rig.js";

/** @param {number} count @param {(number: number) => string} line */
const lines = (count, line) => Array.from({ length: count }, (_, index) => `${line(index + 1)}\n`).join("");

scenario("a diff has the lines that changed and their true number, however long the file", async (rig) => {
  const { page, model } = rig;
  const line = (/** @type {number} */ number) => `${number} ${[5, 1991].includes(number) ? "needle" : "hay"} ${"-".repeat(44)}`;
  rig.write("work/long.txt", lines(2000, line).replaceAll("\n", "\r\n"));
  await rig.open();
  (await rig.ask("Change them")).call(["read", { file_path: "long.txt" }], ["edit", { file_path: "long.txt", old_string: "needle", new_string: "pin", replace_all: true }]);
  await rig.see(".change > p", "long.txt+2−2");
  const changed = await page.locator(".change pre :is(ins, del)").evaluateAll((all) => all.map((it) => `${it.dataset.line}: ${it.textContent.replace(/ -+$/, "")}`));
  assert.deepEqual(changed, ["5: 5 needle", "5: 5 pin", "1991: 1991 needle", "1991: 1991 pin"]);
  await rig.shoot("diff");

  (await model.next()).call(["write", { file_path: "new.txt", content: lines(3000, (number) => `${number} ${"x".repeat(32)}`) }]);
  await rig.see(".change > p", "new.txt+3000−0");
  await rig.press("2,000 more lines");
  await rig.see('.change ins[data-line="3000"]', "3000 x");

  (await model.next()).call(["write", { file_path: "huge.txt", content: lines(3000, () => "y".repeat(1023)) }]);
  await rig.see(".change", /huge\.txt\+3000−0.*2,872 changed lines are left out/s);
});

scenario("a denied call is the user's choice, and a refused edit has no diff", async (rig) => {
  const { page, model } = rig;
  rig.write("work/notes.txt", "old\n");
  await rig.open();
  const edit = { file_path: "notes.txt", old_string: "old", new_string: "new" };
  (await rig.ask("Edit it")).call(["edit", edit], ["edit", { ...edit, ...FULL_ACCESS }], ["bash", { command: "touch ../outside", ...FULL_ACCESS }]);
  await rig.see(".call.failed .error", "has not been read");
  await rig.see(".prompt", /new_stringnew.*old_stringold/s);
  await rig.press("Deny");
  await rig.see(".prompt", "touch ../outside");
  await rig.press("Deny");
  await rig.see('.call.denied[data-tool="bash"]', "you denied it");
  await page.locator('.call.denied[data-tool="edit"] .head', { hasText: "you denied it" }).click();
  await rig.see(".call.denied .arguments");
  assert.equal(await page.locator(".change, .call.denied .error").count(), 0);
  assert.doesNotMatch(await page.locator(".timeline").innerText(), /TOOL_FAILED/);
  await rig.shoot("denied and refused");
  (await model.next()).say("I will not.");
  await rig.see(".turn-end");

  await rig.kill();
  rig.patch({ id: "user-approval", config: { policy: "never" } });
  await rig.open();
  (await rig.ask("Try again")).call(["bash", { command: "touch ../outside", ...FULL_ACCESS }]);
  await rig.see(".call.denied small", /^denied$/);
});

scenario("a command's card has its folder, its time limit, and its output as it comes and after Stop", async (rig) => {
  const { page, model } = rig;
  rig.write("work/子目录/file", "");
  rig.write("work/key", `${rig.env.DEEPSEEK_API_KEY}\n`);
  await rig.open();
  (await rig.ask("Run them")).call(["bash", { command: "ls; sleep 600", workdir: "子目录", timeoutMs: 1500 }]);
  await rig.see(".call.failed", /timed out after 1\.5 s.*In 子目录/s);
  assert.doesNotMatch(await page.locator(".call").innerText(), /SIGTERM/);

  const escapes = String.raw`\033]0;title\007\033[1;32mgreen\033(B\033[m \033]8;;http://a.test\033\\link\033]8;;\033\\\r\n10%%\r\033[K100%%\nab\bc\n`;
  (await model.next()).call(["bash", { command: `printf '${escapes}'; cat key; until [ -e go ]; do sleep 0.02; done; echo later >&2; sleep 600` }]);
  const early = "green link\n100%\nac\n[redacted]\n";
  await rig.see(".call.running samp", "[redacted]");
  assert.equal(await page.locator(".call.running samp").textContent(), early);
  await page.reload();
  await rig.see(".call.running samp", "100%");
  rig.write("work/go", "");
  await rig.see(".call.running samp", "later");
  await rig.shoot("live output");
  await rig.press("Stop");
  await rig.see(".call.stopped samp");
  await page.reload();
  assert.equal(await page.locator(".call.stopped samp").textContent(), `${early}later\n`);
  assert.ok(!stored(rig, "log.jsonl").includes(`${rig.env.DEEPSEEK_API_KEY}`));
});

scenario("a job's cards follow the job, and a subagent in the background can be opened", async (rig) => {
  const { page, model } = rig;
  await rig.open();
  const job = (/** @type {string} */ command) => /** @type {[string, object]} */ (["bash", { command, run_in_background: true }]);
  (await rig.ask("Build it")).call(job("until [ -e go ]; do sleep 0.02; done; printf '\\033[31mbroken\\033[0m'; exit 7"));
  (await model.next()).call(["job_output", { job_id: "bash-1", wait: true }]);
  await rig.see('.call.running[data-tool="bash"]', "bash-1 · in the background");
  rig.write("work/go", "");
  const turn = await model.next();
  assert.match(turn.lastText, /\[status: failed, exit code: 7]/);
  await rig.see('.call.failed[data-tool="bash"]', "exit 7");
  await rig.see('.call.failed[data-tool="job_output"]', /exit 7.*broken\n\[status/s);
  turn.call(job("true"), ["job_output", { job_id: "bash-2", wait: true }]);
  await rig.see('.call.done[data-tool="bash"]', "bash-2 · completed");

  (await model.next()).call(["subagent", { description: "Find the cause", prompt: "Why is it broken?", run_in_background: true }]);
  const requests = [await model.next(), await model.next()];
  const child = /** @type {import("./model.js").Turn} */ (requests.find(({ texts }) => texts.includes("Why is it broken?")));
  requests.find((request) => request !== child)?.say("A subagent is on it.");
  child.send({ content: "A missing file." });
  await rig.see(".turn-end");
  await rig.see('.call.running[data-tool="subagent"]');
  await rig.shoot("jobs");
  await page.getByRole("link", { name: "Open the subagent's conversation" }).click();
  await rig.see(".markdown", "A missing file.");
  await page.keyboard.press("Escape");
  await rig.see(".notice", "Stopped.");
  await page.getByRole("link", { name: "Back to the parent" }).click();
  await rig.see('.call.failed[data-tool="subagent"]', "the subagent did not finish");
});
