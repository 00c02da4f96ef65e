// What the tests of the conversation share.

import { existsSync, readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

export const FULL_ACCESS = { sandbox_permissions: "danger-full-access", justification: "It writes beside the project." };
export const PHONE = { width: 390, height: 780 };

/** @typedef {import("./rig.js").Rig} Rig */

/** @param {string} what @param {() => unknown} isTrue */
export async function until(what, isTrue) {
  for (const began = Date.now(); !(await isTrue()); await setTimeout(20)) {
    if (Date.now() - began > Number(process.env.PATIENCE_MS ?? 60_000)) throw new Error(`gave up waiting for ${what}`);
  }
}

/** @param {Rig} rig */
export const sessions = (rig) => readdirSync(join(rig.root, "home/sessions"));

/** A file in the folder of the first conversation, or no text. @param {Rig} rig @param {string} name */
export function stored(rig, name) {
  const path = join(rig.root, "home/sessions", sessions(rig).toSorted()[0], name);
  return existsSync(path) ? readFileSync(path, "utf8") : "";
}

/** Starts the host again, and opens the conversation that was open. @param {Rig} rig */
export async function reopen(rig) {
  const { hash } = new URL(rig.page.url());
  await rig.open();
  await rig.page.locator(`a[href="${hash}"]`).click();
}

/** @param {import("playwright-core").Page} page @param {string} text */
export const draftIs = (page, text) => page.waitForFunction((wanted) => document.querySelector("textarea")?.value === wanted, text);

/** The second click comes once `between` is over, at the same spot. @param {Rig} rig @param {string} name @param {() => Promise<unknown>} between */
export async function doubleClick({ page }, name, between) {
  await page.getByRole("button", { name, exact: true }).last().hover();
  await page.mouse.down();
  await page.mouse.up();
  await between();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
}

/** Holds back the page's next `chat/send`, as a slow link does, and gives the way to let it go on or fail. @param {import("playwright-core").Page} page */
export async function holdSend(page) {
  await page.evaluate(() => {
    const real = window.fetch;
    const verdict = new Promise((decide) => addEventListener("link", (event) => decide(/** @type {CustomEvent} */ (event).detail), { once: true }));
    window.fetch = async (path, options) => {
      if (path !== "/api/chat/send") return real(path, options);
      window.fetch = real;
      if (await verdict) return real(path, options);
      throw new TypeError("the link is down");
    };
  });
  return (/** @type {boolean} */ arrives) => page.evaluate((detail) => dispatchEvent(new CustomEvent("link", { detail })), arrives);
}
