// The weather turn, and its card through reloads and swaps.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { isFirefox, library, scenario } from "./rig.js";

const FORECAST = {
  current: { time: "2026-10-03T12:30", weather_code: 2, is_day: 1, temperature_2m: 18.2, apparent_temperature: 16.4, relative_humidity_2m: 41, wind_speed_10m: 12, wind_direction_10m: 315 },
  daily: { temperature_2m_min: [9], temperature_2m_max: [21] },
};

/** @param {import("playwright-core").Locator} card */
const animations = (card) => card.evaluate((element) => element.getAnimations({ subtree: true }).filter(({ playState }) => playState === "running").length);

scenario("the weather turn shows its skill, card and statistics, through a reload, a swap and a rollback", async (rig) => {
  const { page, model } = rig;
  const file = rig.add("weather", library());
  rig.patch({ id: "weather", config: { baseUrl: `${model.url}/forecast`, geocodingUrl: `${model.url}/search` } });
  let release = () => {};
  const forecast = new Promise((resolve) => (release = () => resolve(FORECAST)));
  model.pages = { "/search": () => ({ results: [{ name: "北京", country: "中国", latitude: 39.9, longitude: 116.4 }] }), "/forecast": () => forecast };
  model.title = "北京今日天气";
  /** @type {Promise<number>[]} */
  const scripts = [];
  page.on("response", (response) => {
    assert.ok(new URL(response.url()).origin === new URL(rig.address).origin || response.url().startsWith("blob:"));
    if (response.request().resourceType() === "script" && response.url().includes("/ui/")) scripts.push(response.body().then(({ length }) => length));
  });
  await rig.open();
  await rig.see(".intro");
  await rig.shoot("empty");

  const first = (await rig.ask("北京今天天气怎么样")).send({ reasoning_content: "The user asks about Beijing's weather, and there is a skill for that." });
  await rig.see(".reasoning", "Thinking");
  first.call(["skill", { name: "weather-briefing" }]);
  (await model.next()).call(["weather", { city: "北京" }]);
  const card = page.frameLocator(".view iframe").locator(".card");
  await card.getByText("Looking at the sky").waitFor();
  await rig.shoot("weather running");
  release();
  (await model.next()).say("北京今天**多云间晴**，18°C，体感 16°C，全天 9 到 21°C，西北风 12 km/h。早晚偏凉，出门带件外套。");

  const seeAll = async () => {
    await rig.see('.call.done[data-tool="skill"]', "weather-briefing");
    await rig.see(".context", "skill-catalog");
    await rig.see(".markdown strong", "多云间晴");
    await rig.see(".statistics", /^1 turn3 stepsmodel .*tools .*first token .*tokens\/scache 75%6K in, 120 out$/);
    await rig.see(".sidebar a", "北京今日天气");
    await card.getByText("Feels like").waitFor();
    assert.match(await card.innerText(), /北京中国\s+18°\s+C\s+partly cloudy\s+Feels like\s+16°\s+Wind\s+12 km\/h NW.*9°\s+21°.*12:30.*Open-Meteo/is);
    assert.ok((await animations(card)) > 0);
  };
  await seeAll();
  const bytes = (await Promise.all(scripts)).reduce((sum, length) => sum + length);
  assert.ok(bytes < 150_000, `the page took ${bytes} bytes of JavaScript`);
  await rig.shoot("weather");
  await rig.shoot("weather dark", "dark");
  await page.reload();
  await seeAll();

  await page.evaluate(() => (document.body.dataset.kept = "yes"));
  rig.add("weather", library("WEATHER", "Feels like", "Feels LIKE"));
  await card.getByText(/Feels LIKE/).waitFor();
  rig.add("weather", library("WEATHER", "weather-briefing", "Weather Briefing"));
  await page.getByRole("link", { name: "Plugins" }).click();
  await rig.see(".recent li", /rolled back.*weather.*is no skill name.*still serving/);
  await rig.see(".recent li", /swapped.*weather/);
  await page.locator(".graph a", { hasText: "weather" }).click();
  await rig.see("aside", /geocodingUrl.*Registrations.*weather/s);
  await rig.shoot("plugins rollback");
  await page.getByRole("link", { name: "北京今日天气" }).click();
  await card.getByText(/Feels LIKE/).waitFor();

  await page.setViewportSize({ width: 375, height: 760 });
  await page.waitForFunction(() => innerWidth === 375);
  // Firefox's driver cannot change a media feature.
  if (!isFirefox) {
    await page.emulateMedia({ reducedMotion: "reduce" });
    await card.evaluate(async () => {
      while (document.getAnimations().length) await new Promise((done) => setTimeout(done, 20));
    });
  }
  assert.ok(await page.locator(".timeline").evaluate((it) => it.scrollWidth <= it.clientWidth && it.getBoundingClientRect().width === innerWidth));
  await rig.shoot("phone");
  await rig.press("Menu");
  await rig.see(".sidebar");
  await rig.shoot("phone menu", "dark");
  await page.keyboard.press("Escape");

  rmSync(file);
  rig.patch();
  await page.locator(".view").waitFor({ state: "detached" });
  await page.locator('[data-tool="weather"] .head').click();
  await rig.see('[data-tool="weather"] .result', "partly cloudy, 18.2°C");
  assert.equal(await page.evaluate(() => document.body.dataset.kept), "yes");
});

scenario("each sky moves, by day and by night", async (rig) => {
  const skies = ["clear", "partly", "overcast", "fog", "rain", "snow", "storm"];
  const readings = skies.flatMap((sky) =>
    [true, false].map((isDay) => ({ city: `${sky} <b>${isDay ? "day" : "night"}`, sky, isDay, description: sky, unit: "celsius", temperature: -0.2, low: -3, high: 4 })),
  );
  rig.add("weather", library());
  rig.patch({ id: "weather", config: { provider: "replay", readings } });
  await rig.page.setViewportSize({ width: 1040, height: 4800 });
  await rig.open();
  (await rig.ask("Show me every sky")).call(...readings.map(({ city }) => /** @type {[string, object]} */ (["weather", { city }])));
  (await rig.model.next()).say("That is all.");
  for (const [index, { city, sky, isDay }] of readings.entries()) {
    const card = rig.page.locator(".call").nth(index).frameLocator("iframe").locator(`.card.${sky}.${isDay ? "day" : "night"}`);
    assert.match(await card.innerText(), new RegExp(`^${city}\\s+0°`));
    assert.ok((await animations(card)) > 0, city);
  }
  await rig.shoot("skies");
});
