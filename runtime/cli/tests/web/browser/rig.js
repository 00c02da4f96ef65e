// A home, a model, a running `tenon web` and a page, for one test.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, extname, join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { isFirefox, launch } from "./launch.js";
import { Model } from "./model.js";

const { TENON_BIN = "", PATH = "", TENON_PAGE_FOLDER, SCREENSHOTS, PATIENCE_MS = "60000" } = process.env;
/** @type {Promise<import("playwright-core").Browser> | undefined} */
let browser;
let unfinished = 0;

export { isFirefox, launch };

/** One of the libraries that cargo built, as another build if `from` is changed `to` text of the same length. */
export function library(name = "WEATHER", from = "", to = "") {
  const bytes = readFileSync(process.env[`${name}_LIBRARY`] ?? "");
  assert.ok(bytes.includes(from) && Buffer.byteLength(from) === Buffer.byteLength(to));
  for (let at = -1; from && (at = bytes.indexOf(from, at + 1)) >= 0; ) bytes.write(to, at);
  return bytes;
}

export class Rig {
  root = realpathSync(mkdtempSync(join(tmpdir(), "tenon-")));
  model = new Model();
  address = "";
  stderr = "";
  /** @type {Record<string, string | undefined>} */
  env = { DEEPSEEK_API_KEY: "sk-test-0123456789" };
  /** What the page threw, and what its policy refused. @type {string[]} */
  errors = [];
  /** @type {import("node:child_process").ChildProcess | undefined} */
  #host;

  /** @param {import("playwright-core").Page} page */
  constructor(page) {
    this.page = page;
    page.context().setDefaultTimeout(Number(PATIENCE_MS));
    // Firefox looks for an icon even on the blank page of a sign-in, and reports that it may not.
    page.on("pageerror", (error) => String(error).includes("/favicon.ico") || this.errors.push(String(error)));
    page.on("console", (message) => /Content Security Policy|TrustedHTML/.test(message.text()) && this.errors.push(message.text()));
    page.on("dialog", (dialog) => dialog.accept("A better title"));
    for (const folder of ["home/plugins", "work/.git"]) mkdirSync(join(this.root, folder), { recursive: true, mode: 0o700 });
  }

  /** @param {string} name @param {string | Buffer} content */
  write(name, content) {
    const [path, partial] = [join(this.root, name), join(this.root, "partial")];
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(partial, content, { mode: 0o600 });
    renameSync(partial, path);
    return path;
  }

  /** @param {string} name @param {Buffer} bytes */
  add(name, bytes) {
    return this.write(`home/plugins/${name}${extname(process.env.WEATHER_LIBRARY ?? "")}`, bytes);
  }

  /** @param {object[]} rows */
  patch(...rows) {
    this.write("home/cordis.patch.yml", JSON.stringify(rows));
  }

  async start(args = ["web", "--no-open", "--port", "0"]) {
    const env = { PATH, TENON_PAGE_FOLDER, HOME: this.root, TENON_HOME: join(this.root, "home"), DEEPSEEK_BASE_URL: this.model.url, ...this.env };
    const host = (this.#host = spawn(TENON_BIN, args, { cwd: join(this.root, "work"), env, stdio: ["ignore", "pipe", "pipe"] }));
    host.stderr.on("data", (text) => (this.stderr += text));
    for await (this.address of createInterface(host.stdout)) return;
    throw new Error("tenon ended without an address");
  }

  /** @param {string[]} [args] */
  async open(args) {
    await this.start(args);
    await this.page.goto(this.address);
  }

  /** @param {NodeJS.Signals} [signal] */
  async kill(signal = "SIGKILL") {
    if (this.#host?.kill(signal)) await once(this.#host, "exit");
  }

  async close() {
    await this.page.context().close();
    await this.kill();
    this.model.stop();
    rmSync(this.root, { recursive: true });
  }

  /** Sends a message, and gives the request that follows. @param {string} text */
  async ask(text) {
    await this.type(text);
    return this.model.next();
  }

  /** @param {string} text */
  async type(text, key = "Enter") {
    const field = this.page.getByLabel("Message");
    await field.fill(text);
    await field.press(key);
    await this.page.waitForFunction(() => location.hash.startsWith("#/chat/") && document.querySelector("textarea")?.value === "");
  }

  /** @param {string} selector @param {string | RegExp} [hasText] */
  see(selector, hasText) {
    return this.page.locator(selector, { hasText }).first().waitFor();
  }

  /** @param {string} name */
  press(name) {
    return this.page.getByRole("button", { name, exact: true }).last().click();
  }

  /** @param {string} name @param {"light" | "dark"} [colorScheme] */
  async shoot(name, colorScheme = "light") {
    if (!SCREENSHOTS) return;
    await this.page.emulateMedia({ colorScheme });
    await this.page.waitForTimeout(350);
    await this.page.screenshot({ path: join(SCREENSHOTS, `${name}.png`) });
  }
}

/**
 * Declares a test, unless ONLY is set and is no part of its name.
 * @param {string} name @param {(rig: Rig) => Promise<unknown>} body
 * @param {import("playwright-core").BrowserContextOptions} [options] Such as a `locale`.
 */
export function scenario(name, body, options) {
  if (!name.includes(process.env.ONLY ?? "")) return;
  unfinished++;
  void test(name, async (context) => {
    const running = await (browser ??= launch());
    // Also when the rig cannot be made, or the open browser would keep the process alive.
    context.after(() => --unfinished === 0 && running.close());
    const rig = new Rig(await (await running.newContext({ viewport: { width: 1280, height: 860 }, locale: "en-US", ...options })).newPage());
    try {
      await rig.model.start();
      await body(rig);
      assert.deepEqual(rig.errors, []);
    } catch (error) {
      context.diagnostic([rig.stderr, ...rig.errors].join("\n"));
      await rig.shoot(`failed ${name}`);
      throw error;
    } finally {
      await rig.close();
    }
  });
}
