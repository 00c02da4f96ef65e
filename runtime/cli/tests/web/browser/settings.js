// The settings page, and the page in Chinese.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { library, scenario } from "./rig.js";

scenario("any provider's key is changed at any time, and replay is no choice of model", async (rig) => {
  const { page } = rig;
  rig.env = { ANTHROPIC_API_KEY: "sk-from-the-environment" };
  rig.write("home/.credentials.yaml", "version: 1\nrefs:\n  DEEPSEEK_API_KEY: sk-first-0123456789\n");
  await rig.open();
  await page.locator("select option", { hasText: "deepseek" }).first().waitFor({ state: "attached" });
  assert.doesNotMatch((await page.getByLabel("Model").textContent()) ?? "", /replay/);
  await page.getByRole("link", { name: "Settings" }).click();
  await rig.see('[data-provider="anthropic"]', "set in the environment");
  for (const provider of ["openai", "gemini", "openrouter"]) await rig.see(`[data-provider="${provider}"]`, "no key");
  const field = page.getByLabel("Key for deepseek");
  await field.fill("two words");
  await field.press("Enter");
  await rig.see('[data-provider="deepseek"] .refused', "a space");
  await field.fill("sk-second-0123456789");
  await field.press("Enter");
  await rig.see('[data-provider="deepseek"] .saved');
  assert.equal(await field.inputValue(), "");
  await rig.shoot("settings keys");
  await page.getByRole("link", { name: "New chat" }).click();
  assert.equal((await rig.ask("Hello")).headers.authorization, "Bearer sk-second-0123456789");
});

scenario("a config is edited in a form, and takes effect whole or not at all", async (rig) => {
  const { page } = rig;
  const MINE = "# Mine.\n- id: note\n  config: { stuck: !!js 1 - 1, text: { a: 1, b: 2 } }\n";
  const file = rig.write("home/profiles/web/cordis.patch.yml", MINE);
  rig.add("note", library("NOTE"));
  await rig.open();
  await page.getByRole("link", { name: "Plugins" }).click();
  await page.locator(".entry a", { hasText: "note" }).click();
  await page.getByRole("link", { name: "Change" }).click();
  await rig.see(".field", "This many disposers never end.");
  assert.equal(await page.getByLabel("stuck").inputValue(), "!!js 1 - 1");

  await page.getByLabel("text").fill('{"a": "北京: #1"');
  await rig.press("Apply");
  await rig.see(".refused", "text is not valid JSON");
  await page.getByLabel("text").fill('{"a": "北京: #1"}');
  await page.getByLabel("exit").fill("999");
  await rig.press("Apply");
  await rig.see(".refused", /nothing was changed.*`exit`/s);
  await page.getByLabel("exit").fill("");
  await page.getByLabel("fail").selectOption("true");
  await rig.press("Apply");
  await rig.see(".refused", /nothing was changed.*told to fail/s);
  await rig.shoot("settings refused", "dark");
  assert.equal(readFileSync(file, "utf8"), MINE);

  await page.getByRole("link", { name: "Plugins" }).click();
  await rig.see('[data-plugin="note"] .ACTIVE');
  await page.goBack();
  await page.getByLabel("fail").selectOption("");
  await rig.press("Apply");
  await rig.see(".saved", file);
  assert.equal(readFileSync(file, "utf8"), `${MINE}- id: note\n  merge: {text: {a: "北京: #1", b: null}}\n  mayBeAbsent: true\n`);
  await page.getByRole("link", { name: "Plugins" }).click();
  await page.locator(".entry a", { hasText: "note" }).click();
  await rig.see("aside li", 'text {"a":"北京: #1"}');
});

scenario("every built-in has a form, and a change goes to the file that decides", async (rig) => {
  const { page } = rig;
  rig.patch({ id: "llm", config: { model: "deepseek-flash" } });
  await rig.open();
  await page.getByRole("link", { name: "Settings" }).click();
  await page.getByLabel("Plugin", { exact: true }).waitFor();
  for (const id of await page.locator("optgroup option").allTextContents()) {
    await page.getByLabel("Plugin", { exact: true }).selectOption(id);
    await rig.see(`.config[data-plugin="${id}"] .field`);
  }
  await page.getByLabel("maxBodyBytes").fill("100000");
  await page.getByLabel("maxBodyBytes").press("Enter");
  await rig.see(".saved");

  await page.getByLabel("Plugin", { exact: true }).selectOption("llm");
  await page.getByLabel("model", { exact: true }).fill("deepseek-v4-pro");
  await page.getByLabel("temperature").fill("０.5");
  await rig.press("Apply");
  await rig.see(".saved", join(rig.root, "home/cordis.patch.yml"));
  await rig.shoot("settings config");
  await page.getByRole("link", { name: "New chat" }).click();
  assert.equal((await rig.ask("Hello")).body.model, "deepseek-v4-pro");
});

scenario(
  "a Chinese browser gets the pages in Chinese, and a dead host in words",
  async (rig) => {
    const { page } = rig;
    rig.add("weather", library());
    await rig.open();
    await page.getByRole("link", { name: "插件" }).click();
    await rig.see('[data-plugin="weather"]', "运行中");
    assert.deepEqual(await page.evaluate(() => [document.documentElement.lang, document.title]), ["zh-CN", "插件 · Tenon"]);
    await rig.kill();
    await rig.see(".trouble", "连接已断开");
    await page.getByRole("switch", { name: "启用 weather" }).click();
    await rig.see(".toast", "Tenon 没有响应");
    await rig.shoot("dead host");
    await page.getByRole("link", { name: "设置" }).click();
    await rig.see(".missing", "没有加载成功");
  },
  { locale: "zh-CN" },
);
