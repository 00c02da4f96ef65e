// The agent at work, with the built-in tools.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { scenario } from "./rig.js";

const SUM = "# Prints the sum of its arguments.\nsum() {\n    echo $(($1 - $2))\n}\n";
const CHECK = `. ./sum.sh
[ "$(sum 2 3)" = 5 ] || { printf '\\033[31mFAIL\\033[0m sum 2 3 gave %s\\n' "$(sum 2 3)"; exit 1; }
echo 'ok: 1 test passed'
`;

scenario("a scripted model fixes a failing test, with the right cards", async (rig) => {
  const { page, model } = rig;
  const source = rig.write("work/sum.sh", SUM);
  rig.write("work/test.sh", CHECK);
  model.title = "Fix the failing sum test";
  await rig.open();
  const check = /** @type {[string, object]} */ (["bash", { command: "sh test.sh", description: "Run the tests" }]);
  (await rig.ask("The tests fail. Can you fix them?")).call(check);
  (await model.next()).call(["grep", { pattern: "sum\\(" }], ["read", { file_path: "sum.sh" }]);
  (await model.next()).call(["edit", { file_path: "sum.sh", old_string: "$1 - $2", new_string: "$1 + $2" }]);
  (await model.next()).call(check);
  (await model.next()).say("`sum` subtracted its arguments. It now adds them, and the test passes.");
  await rig.see(".turn-end");

  const calls = await page.locator(".call").evaluateAll((all) => all.map((call) => `${call.dataset.tool} ${call.classList[1]} ${call.children[0].classList[2]}`));
  assert.deepEqual(calls, ["bash failed terminal", "grep done generic", "read done generic", "edit done diff", "bash done terminal"]);
  await rig.see(".call.failed", /exit 1.*sh test\.shFAIL sum 2 3 gave -1/s);
  await rig.see(".change pre del", "echo $(($1 - $2))");
  await rig.see(".change pre ins", "echo $(($1 + $2))");
  await rig.see(".call.done .screen", "ok: 1 test passed");
  assert.equal(readFileSync(source, "utf8"), SUM.replace("-", "+"));
  await rig.shoot("work");
  await rig.shoot("work dark", "dark");

  const escalation = { sandbox_permissions: "danger-full-access", justification: "The report belongs beside the project." };
  (await rig.ask("Save a report one folder up")).call(["bash", { command: "sh test.sh > ../report", ...escalation }]);
  await rig.see(".prompt", "sh test.sh > ../report");
  await rig.shoot("escalation");
  await rig.press("Allow once");
  await model.next();
  assert.equal(readFileSync(join(rig.root, "report"), "utf8"), "ok: 1 test passed\n");
});
