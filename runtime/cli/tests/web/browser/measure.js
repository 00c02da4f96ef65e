// For the benchmark: prints, as JSON, what the page costs in a browser. The argument is the number of steps.

import { SESSION, writeHistory } from "./history.js";
import { Rig, launch } from "./rig.js";

const steps = Number(process.argv[2]);
const browser = await launch();
const rig = new Rig(await (await browser.newContext()).newPage());
const { page } = rig;

const scriptBytes = () =>
  page.evaluate(() => {
    const loads = /** @type {PerformanceResourceTiming[]} */ (performance.getEntriesByType("resource"));
    return loads.filter(({ name }) => name.endsWith(".js")).reduce((sum, { decodedBodySize }) => sum + decodedBodySize, 0);
  });

/** From the start of a reload to the first frame with the conversation's end. */
async function open() {
  await page.reload({ waitUntil: "commit" });
  const shown = await page.waitForFunction((last) => document.querySelector(".timeline")?.textContent.includes(last) && performance.now(), `Step ${steps} `);
  return Number(await shown.jsonValue());
}

/** The time between frames while it scrolls up by 100 px in each. */
const scroll = () =>
  page.locator(".timeline").evaluate(async (timeline) => {
    /** @type {number[]} */
    const times = [];
    for (let frame = 0; frame <= 240; frame++) {
      times.push(await new Promise(requestAnimationFrame));
      timeline.scrollBy(0, -100);
    }
    return times.slice(1).map((time, index) => time - times[index]).toSorted((a, b) => a - b);
  });

try {
  await rig.model.start();
  writeHistory(rig, steps);
  await rig.open();
  await rig.see(".conversations a");
  const firstBytes = await scriptBytes();
  await page.locator(`a[href$="${SESSION}"]`).click();
  const openMs = [await open(), await open(), await open()].toSorted((a, b) => a - b)[1];
  await rig.see(".change");
  const frames = await scroll();
  console.log(JSON.stringify({ firstBytes, chatBytes: await scriptBytes(), openMs, frameMs: frames[120], slowFrameMs: frames[228], slowestFrameMs: frames.at(-1) }));
} finally {
  await rig.close();
  await browser.close();
}
