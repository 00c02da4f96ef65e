// Talking to the agent.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { isFirefox, library, scenario } from "./rig.js";

const MARKDOWN = `## What changed

The cache now drops the **oldest** entry, as [the manual](https://example.test/manual) says.

\`\`\`rust
if self.entries.len() > LIMIT && a < b {
    self.entries.pop_front();
}
\`\`\`

| Size | Before | After |
|---|--:|--:|
| 1,000 | 41 ms | 3 ms |

3. Run \`cargo test\`
4. Ship it

> Nothing else was touched, ~~much~~ *at all*.
`;

scenario("a first start asks for a key, and Chinese input does not send early", async (rig) => {
  const { page } = rig;
  rig.env = {};
  await rig.start();
  // As the browser is opened at the start: from a file, which is another site.
  await page.goto(pathToFileURL(rig.write("open.html", `<meta http-equiv="refresh" content="0; url=${rig.address}">`)).href);
  await page.getByLabel("API key").fill("sk-typed-0123456789");
  assert.equal(page.url(), new URL("/", rig.address).href);
  assert.equal(await page.evaluate(() => document.cookie), "");
  await rig.shoot("key");
  await page.keyboard.press("Enter");
  await rig.see("textarea:focus");
  assert.match(readFileSync(join(rig.root, "home/.credentials.yaml"), "utf8"), /sk-typed-0123456789/);

  await page.getByLabel("Model").selectOption("deepseek-v4-pro");
  if (isFirefox) {
    // Its driver has no input method, so this is the event that one sends.
    await page.getByLabel("Message").fill("nihao");
    await page.getByLabel("Message").dispatchEvent("keydown", { key: "Enter", isComposing: true });
    await page.getByLabel("Message").fill("你好");
  } else {
    const input = await page.context().newCDPSession(page);
    await input.send("Input.imeSetComposition", { text: "nihao", selectionStart: 5, selectionEnd: 5 });
    await input.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 13 });
    await input.send("Input.insertText", { text: "你好" });
  }
  await page.keyboard.press("Enter");
  const turn = await rig.model.next();
  assert.deepEqual([turn.headers.authorization, turn.body.model], ["Bearer sk-typed-0123456789", "deepseek-v4-pro"]);
  assert.ok(turn.texts.includes("你好"));

  turn.response.writeHead(401).end('{"error": {"message": "Your key is not valid"}}');
  await rig.see(".notice.failed", "Your key is not valid");
  await rig.press("Change the key");
  await page.getByLabel("API key").fill("sk-second-0123456789");
  await rig.shoot("failed turn", "dark");
  await rig.press("Save");
  await page.getByLabel("API key").waitFor({ state: "detached" });
  await page.getByLabel("Model").selectOption("deepseek-flash");
  await page.reload();
  await rig.press("Resume");
  const next = await rig.model.next();
  assert.deepEqual([next.headers.authorization, next.body.model], ["Bearer sk-second-0123456789", "deepseek-flash"]);
});

scenario("a reply streams as Markdown to two tabs, and markup in it stays text", async (rig) => {
  const { page, model } = rig;
  await rig.open();
  const turn = await rig.ask("Why <b>is</b> it faster?");
  const [before, after] = [MARKDOWN.slice(0, 160), MARKDOWN.slice(160)];
  turn.send({ content: before });
  await rig.see(".markdown pre", "self.entries.len()");
  const second = await page.context().newPage();
  await second.goto(page.url());
  await second.locator(".markdown pre").waitFor();
  turn.send({ content: after });
  for (const tab of [page, second]) await tab.getByText("at all").waitFor();
  for (const tab of [page, second]) await tab.locator(".hljs-keyword").first().waitFor();
  const streamed = await page.locator(".markdown").innerHTML();
  turn.say("");
  for (const tab of [page, second]) {
    await tab.locator(".turn-end").waitFor();
    assert.equal(await tab.locator(".markdown").innerHTML(), streamed);
  }
  await second.close();
  for (const part of ['ol[start="3"]', "strong", "em", "del", "td"]) await rig.see(`.markdown ${part}`);
  await rig.shoot("markdown");

  const tag = `<img src="${model.url}/tag" onerror="document.title = 'ran'">`;
  (await rig.ask("more")).say(`${tag}\n\n<script>x</script> ![chart](${model.url}/image) [a](javascript:x) [b](/api/x) Vec<T> &lt;`);
  await rig.see(".markdown", `${tag} <script>x</script> Image: chart a b Vec<T> <`);
  await rig.see(".user", "Why <b>is</b> it faster?");
  const links = await page.locator(".markdown").last().locator("a[href]").evaluateAll((all) => all.map((link) => link.getAttribute("href")));
  assert.ok(links.includes(`${model.url}/image`) && links.every((link) => link?.startsWith(model.url)));
  assert.equal(await page.locator(".timeline :is(img, script)").count(), 0);
  assert.deepEqual(model.visits, []);
});

scenario("steer, stop, resume, fork, rename and delete", async (rig) => {
  const { page, model } = rig;
  await rig.open();
  const first = (await rig.ask("Write a poem")).send({ content: "Roses are red," });
  await rig.see(".markdown");
  await rig.type("Make it rhyme");
  await rig.see(".queued", "Make it rhyme");
  await rig.shoot("steering");
  first.say(" violets are blue.");
  assert.equal((await model.next()).send({ content: "Sugar is" }).lastText, "Make it rhyme");
  await rig.see(".markdown", "Sugar is");
  await rig.type("And then a haiku", "Alt+Enter");
  await rig.see(".queued", "haiku");
  await page.keyboard.press("Escape");
  await rig.see(".notice", "Stopped.");
  await page.waitForFunction(() => document.querySelector("textarea")?.value === "And then a haiku");
  await rig.shoot("stopped");
  await rig.press("Resume");
  assert.ok((await model.next()).say("Sweet.").texts.includes("Sugar is"));
  await rig.see(".statistics", "2 turns");
  await rig.see("h1", model.title);

  await page.getByRole("button", { name: "Fork from here" }).first().click();
  await rig.see(".statistics", "1 turn");
  await rig.press("Rename");
  await rig.see("h1", "A better title");
  assert.ok(!(await rig.ask("Another ending")).texts.includes("Sweet."));
  await rig.press("Delete");
  await rig.see(".intro", "What shall we work on?");
  await page.getByRole("link", { name: "A better title" }).waitFor({ state: "detached" });
  assert.deepEqual(await page.locator(".conversations a > span").allInnerTexts(), [model.title]);
});

scenario("a call is denied and approved, with the keyboard alone", async (rig) => {
  const { page, model } = rig;
  rig.add("easel", library("EASEL"));
  await rig.open();
  await rig.see("textarea:focus");
  await page.keyboard.type("Paint the wall\n");
  /** @param {number} tabs */
  const answer = async (tabs) => {
    await rig.see(".prompt:focus", /Allow paint\?.*does not come off.*<i>\\u\{202e\}.*wall/s);
    for (let tab = 0; tab < tabs; tab++) await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await rig.see("textarea:focus");
    return model.next();
  };
  const paint = /** @type {[string, object]} */ (["paint", { note: " <i>\u202e", subject: "wall" }]);
  (await model.next()).call(paint);
  await rig.see(".call.waiting");
  await page.reload();
  await rig.see(".prompt");
  await rig.shoot("approval");
  assert.match((await answer(1)).call(paint).lastText, /^Error: /);
  await rig.see(".call.denied", "you denied it");
  assert.match((await answer(3)).call(paint).lastText, /^painted wall/);
  await rig.see(".call.done", "approved");
  await rig.see(".prompt");
  await rig.press("Stop");
  await page.locator(".prompt").waitFor({ state: "detached" });
  await rig.see(".call.stopped", "not run");
  await rig.shoot("denied", "dark");
});

scenario("a lost connection recovers with nothing missed or doubled", async (rig) => {
  const { page } = rig;
  await rig.open();
  const turn = (await rig.ask("Count")).send({ content: "one " });
  await rig.see(".markdown", "one");
  await page.route("**/api/**", (route) => route.abort());
  // A swap of the server closes every connection.
  rig.patch({ id: "web-server", config: { maxBodyBytes: 100_000 } });
  await rig.see(".trouble", "lost");
  await rig.shoot("lost");
  turn.send({ content: "two " });
  await page.unrouteAll();
  await rig.see(".markdown", /^one two\s*$/);
  turn.say("three");
  await rig.see(".turn-end");
  assert.deepEqual(await page.locator(".markdown, .user").allInnerTexts(), ["Count", "one two three"]);

  await rig.kill();
  await rig.start(["web", "--no-open", "--port", new URL(rig.address).port]);
  await rig.see(".trouble", "signed out");
  await (await page.context().newPage()).goto(rig.address);
  await page.locator(".trouble").waitFor({ state: "detached" });
  assert.deepEqual(await page.locator(".markdown, .user").allInnerTexts(), ["Count", "one two three"]);
});
