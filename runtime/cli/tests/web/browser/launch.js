// Starts the browser that TEST_BROWSER names. It can look up no name, so it contacts no other host, nor its maker.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium, firefox } from "playwright-core";

const { PATH = "", TEST_BROWSER = "chromium", CHROMIUM, FIREFOX } = process.env;

export const isFirefox = TEST_BROWSER === "firefox";

/** @param {string[]} names */
const onPath = (...names) => PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name))).find(existsSync);

export function launch() {
  if (isFirefox) {
    // This channel drives an ordinary Firefox, through WebDriver BiDi.
    return firefox.launch({
      channel: "moz-firefox",
      executablePath: FIREFOX ?? onPath("firefox-esr", "firefox"),
      firefoxUserPrefs: { "network.dns.disabled": true, "network.trr.mode": 5, "network.proxy.type": 0 },
    });
  }
  return chromium.launch({
    executablePath: CHROMIUM ?? onPath("chromium"),
    args: ["--disable-gpu", "--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
}
