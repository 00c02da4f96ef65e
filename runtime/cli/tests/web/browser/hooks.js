// What hooks tell the user.

import assert from "node:assert/strict";
import { scenario } from "./rig.js";

/** @param {string[]} commands */
const running = (...commands) => [{ hooks: commands.map((command) => ({ type: "command", command })) }];

scenario("a hook's message, failure and block are shown, and a blocked prompt reaches no model", async (rig) => {
  const { page, model } = rig;
  const hooks = {
    UserPromptSubmit: running("! grep -q hunter2 || { echo 'No passwords' >&2; exit 2; }"),
    PreToolUse: running("echo 'Not today' >&2; exit 2"),
    Stop: running(`echo '{"systemMessage": "All <b>tidy</b>"}'`, "echo 'The linter is missing' >&2; exit 1"),
  };
  rig.patch({ insert: [{ name: "claude-hooks", config: { file: rig.write("hooks.json", JSON.stringify({ hooks })) } }] });
  await rig.open();
  await rig.type("My password is hunter2");
  await rig.see(".notice.failed", "No passwords");
  (await rig.ask("Look around")).call(["glob", { pattern: "*" }]);
  (await model.next()).say("I may not.");
  await rig.see(".call.failed", "Not today");
  await rig.see(".notice:not(.failed)", "Stop hook: All <b>tidy</b>");
  await rig.see(".notice.failed", /Stop hook: .*The linter is missing/s);
  assert.equal(await page.locator(".notice").count(), 3);
  await rig.see("h1", model.title);
  assert.deepEqual(model.titled, ["Look around"]);
  await rig.shoot("hooks");
});
