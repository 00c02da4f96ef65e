// The plugins page.

import { readFileSync } from "node:fs";
import { library, scenario } from "./rig.js";

scenario("plugins are switched off and on, unless the profile needs them", async (rig) => {
  const { page } = rig;
  rig.add("weather", library());
  await rig.open();
  await page.getByRole("link", { name: "Plugins" }).click();
  await rig.see(".graph a.ACTIVE", "weather");
  await rig.shoot("plugins");
  /** @param {string} id */
  const flip = (id) => page.getByRole("switch", { name: `Enable ${id}`, exact: true }).press("Space");
  await flip("skill");
  await rig.see(".toast", /nothing was changed.*tool-skill/s);
  await rig.shoot("plugins refusal", "dark");
  await flip("weather");
  await rig.see(".graph a.DISABLED", "weather");
  await page.setViewportSize({ width: 375, height: 760 });
  await rig.shoot("plugins phone");
  await flip("weather");
  await rig.see(".graph a.ACTIVE", "weather");
});

scenario("the plugins page works for a host with no agent, and says why a plugin waits", async (rig) => {
  const docs = readFileSync(new URL("../../../../../docs/web.md", import.meta.url), "utf8");
  const config = rig.write("page.yml", /```yaml\n(# page\.yml\n.*?)```/s.exec(docs)?.[1] ?? "");
  await rig.open(["web", "--config", config, "--no-open", "--port", "0"]);
  await rig.see("header", "2 active");
  rig.add("weather", library());
  await rig.see(".graph a.MISSING", "tools?");
  await rig.page.locator("td a", { hasText: "weather" }).click();
  await rig.see("aside", "It waits for `tools`, which nothing provides");
  await rig.page.getByRole("link", { name: "New chat" }).waitFor({ state: "detached" });
  await rig.shoot("no agent");
});
