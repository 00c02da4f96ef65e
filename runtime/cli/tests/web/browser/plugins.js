// The plugins page.

import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isFirefox, library, scenario } from "./rig.js";

/** @param {import("./rig.js").Rig} rig @param {string[]} [args] */
async function openPlugins(rig, args) {
  await rig.open(args);
  await rig.page.getByRole("link", { name: "Plugins" }).click();
  await rig.see(".graph");
}

/** @param {import("./rig.js").Rig} rig @param {string} id */
const switchOf = (rig, id) => rig.page.getByRole("switch", { name: `Enable ${id}`, exact: true });

/** Switches a row, and waits until that has been done. @param {import("./rig.js").Rig} rig @param {string} id @param {boolean} isOn */
async function flip(rig, id, isOn) {
  await switchOf(rig, id).click();
  await rig.see(`[data-plugin="${id}"] .switch[aria-checked="${isOn}"][aria-busy="false"]`);
}

/** @param {import("./rig.js").Rig} rig */
const unfold = (rig) => rig.page.locator(".built-ins button").click();

/** @param {import("./rig.js").Rig} rig */
function saved(rig) {
  const file = join(rig.root, "home/profiles/web/cordis.patch.yml");
  return existsSync(file) ? readFileSync(file, "utf8") : "";
}

scenario("plugins are switched off and on, unless the profile needs them", async (rig) => {
  const { page } = rig;
  rig.add("weather", library());
  await openPlugins(rig);
  await rig.see(".graph a.ACTIVE", "weather");
  assert.deepEqual(await page.locator(".entry > a").allInnerTexts(), ["weather"]);
  assert.ok((await page.locator(".graph a").count()) < 8);
  await rig.shoot("plugins");
  await page.locator(".graph .FOLDED").click();
  await rig.see(".graph a", "tool-bash");
  assert.ok(await page.locator(".graph rect").first().evaluate((box) => box.getBoundingClientRect().height >= 28));
  await rig.shoot("plugins whole graph");

  await unfold(rig);
  await switchOf(rig, "skill").press("Space");
  await rig.see(".toast", /nothing was changed.*tool-skill/s);
  await rig.shoot("plugins refusal", "dark");
  await flip(rig, "weather", false);
  await rig.see(".graph a.DISABLED", "weather");
  await page.setViewportSize({ width: 375, height: 760 });
  await rig.shoot("plugins phone");
  await flip(rig, "weather", true);
  await rig.see(".graph a.ACTIVE", "weather");
  assert.equal(saved(rig), "");
});

scenario("a double click on a switch is one action, and no row moves", async (rig) => {
  const { page } = rig;
  await openPlugins(rig);
  await unfold(rig);
  let requests = 0;
  page.on("request", (request) => (requests += Number(request.url().endsWith("/switch"))));
  const places = () => page.locator(".entry").evaluateAll((rows) => rows.map((row) => [row.firstChild?.textContent, row.getBoundingClientRect().top]));
  await switchOf(rig, "tool-todo").hover();
  const before = await places();
  await flip(rig, "tool-todo", false);
  // The second click comes after the host has answered the first. Firefox counts clicks by its own clock.
  if (!isFirefox) {
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
  }
  assert.deepEqual(await places(), before);
  await switchOf(rig, "tool-web").dblclick();
  await rig.see('[data-plugin="tool-web"] .DISABLED');
  assert.equal(requests, 2);
  await unfold(rig);
  assert.deepEqual(await page.locator(".entry > a").allInnerTexts(), ["tool-todo", "tool-web"]);
});

scenario("a plugin that fails shows why, is not switched on again, and holds up no other switch", async (rig) => {
  rig.add("note", library("NOTE"));
  rig.add("junk", Buffer.from("no library"));
  rig.patch({ id: "note", mayBeAbsent: true, config: { fail: true } });
  await openPlugins(rig);
  await rig.see('[data-plugin="note"] .problem > p', /^[^│=]*told to fail$/);
  await rig.see('[data-plugin^="junk"] .problem');
  await rig.shoot("plugins failed");
  await flip(rig, "note", false);
  const before = saved(rig);
  await switchOf(rig, "note").click();
  await rig.see(".toast", /nothing was changed.*told to fail/s);
  assert.equal(saved(rig), before);

  await unfold(rig);
  await flip(rig, "tool-bash", false);
  await rig.page.getByRole("link", { name: "New chat" }).click();
  const tools = JSON.stringify((await rig.ask("Hello")).body.tools);
  assert.ok(tools.includes('"name":"read"') && !tools.includes('"name":"bash"'));
});

scenario("while the host refuses an edit of the file, a switch says so and saves nothing", async (rig) => {
  rig.add("note", library("NOTE"));
  await openPlugins(rig);
  const edit = "- { id: note, config: { fail: true } }\n- { id: tool-todo, disabled: true }\n";
  rig.write("home/profiles/web/cordis.patch.yml", edit);
  await rig.see('[data-plugin="note"] .problem');
  await unfold(rig);
  for (const id of ["tool-todo", "tool-web"]) {
    await switchOf(rig, id).click();
    await rig.see(".toast", /nothing was changed.*note: told to fail/s);
    await rig.press("Dismiss");
  }
  assert.equal(saved(rig), edit);
  await flip(rig, "note", false);
  await rig.see('[data-plugin="tool-todo"] .DISABLED');
});

scenario("a library that was switched off can be deleted", async (rig) => {
  const file = rig.add("weather", library());
  await openPlugins(rig);
  await flip(rig, "weather", false);
  await rig.kill();
  rmSync(file);
  await openPlugins(rig);
  assert.equal(await rig.page.locator(".entry, .problem, .warning").count(), 0);
});

scenario("a switch says which layer decides, and a plugin which provider is switched off", async (rig) => {
  // The manual's demo, with a build in place of the crate.
  const demo = readFileSync(new URL("../../../../../plugins/examples/weather/replay.yml", import.meta.url), "utf8");
  const patch = rig.write("demo/replay.yml", demo.replace("name: ./ ", `name: ${process.env.WEATHER_LIBRARY} `));
  await openPlugins(rig, ["web", "--patch", patch, "--no-open", "--port", "0"]);
  await switchOf(rig, "weather").click();
  await rig.see(".toast", `${patch} decides that`);
  assert.equal(saved(rig), "");
  await rig.kill();

  rig.add("weather", library());
  rig.patch(...["skill", "skill-filesystem", "skill-plugin-development", "tool-skill"].map((id) => ({ id, disabled: true, mayBeAbsent: true })));
  await openPlugins(rig);
  await rig.see('[data-plugin="weather"] .warning', "whose provider skill is switched off");
  assert.equal(await rig.page.locator(".graph .MISSING").count(), 0);
  await rig.shoot("plugins waiting");
});

scenario("the plugins page works for a host with no agent, and says why a plugin waits", async (rig) => {
  const docs = readFileSync(new URL("../../../../../docs/web.md", import.meta.url), "utf8");
  const config = rig.write("page.yml", /```yaml\n(# page\.yml\n.*?)```/s.exec(docs)?.[1] ?? "");
  await rig.open(["web", "--config", config, "--no-open", "--port", "0"]);
  await rig.see("header", "2 active");
  rig.add("weather", library());
  await rig.see(".graph a.MISSING", "tools?");
  await rig.page.locator(".entry a", { hasText: "weather" }).click();
  await rig.see("aside", "It waits for `tools`, which nothing provides");
  await rig.page.getByRole("link", { name: "New chat" }).waitFor({ state: "detached" });
  await rig.shoot("no agent");
});
