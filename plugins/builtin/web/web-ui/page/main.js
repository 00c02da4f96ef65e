// The frame of the page, and what its address means.

import { SIGNED_OUT, takeKey } from "./api.js";
import { Chat } from "./chat/chat.js";
import { Log } from "./chat/log.js";
import { connect } from "./connection.js";
import { isChinese, language, t } from "./i18n.js";
import { Sidebar } from "./sidebar.js";
import { changes, current, state, update } from "./state.js";
import { html, iconButton, lazy } from "./ui.js";
import { render } from "./vendor/preact.js";

const Plugins = lazy(() => import("./plugins/page.js"), "Plugins");
const Settings = lazy(() => import("./settings/page.js"), "Settings");

/** @type {Dictionary<string>} */
const TROUBLE = {
  lost: t("The connection to Tenon is lost. If it has stopped, start it again and open the address that it prints."),
  refused: SIGNED_OUT,
};

function App() {
  const { link, offer, toast, menu } = state;
  const page = state.page === "chat" && !offer?.chat ? "plugins" : state.page;
  const isChat = page === "chat";
  const title = { chat: current()?.title ?? t("New chat"), plugins: t("Plugins"), settings: t("Settings") }[page];
  document.title = `${state.prompts.length ? "● " : ""}${title} · Tenon`;
  return html`
    <${Sidebar} page=${page} />
    ${menu && html`<div class="scrim" onClick=${() => update({ menu: false })} />`}
    <main inert=${menu}>
      ${TROUBLE[link] && html`<p class="trouble" role="alert">${TROUBLE[link]}</p>`}
      ${offer && (isChat ? html`<${Chat} />` : html`<${page === "settings" ? Settings : Plugins} />`)}
      ${toast && html`<div class="toast" role="alert"><p>${toast}</p>${iconButton("failed", t("Dismiss"), () => update({ toast: "" }))}</div>`}
    </main>`;
}

function route() {
  takeKey();
  const [, first, id = ""] = location.hash.split("/");
  const page = first === "plugins" || first === "settings" ? first : "chat";
  const name = new URLSearchParams(`id=${id}`).get("id") ?? "";
  const isNew = page === "chat" && name !== state.log.session;
  if (isNew) update({ log: new Log(name), reply: undefined });
  update({ page, id: name, menu: false, toast: "" });
  if (isNew || state.link === "connecting") void connect();
}

let isDue = false;
let drawingMs = 0;

function draw() {
  const began = performance.now();
  isDue = false;
  render(html`<${App} />`, /** @type {HTMLElement} */ (document.getElementById("app")));
  drawingMs = performance.now() - began;
}

changes.addEventListener("change", () => {
  if (isDue) return;
  isDue = true;
  // The open block of a reply is parsed again whenever it grows, so a long one is drawn less often.
  setTimeout(draw, state.reply ? 3 * drawingMs : 0);
});
addEventListener("hashchange", route);
addEventListener("keydown", ({ key }) => key === "Escape" && state.menu && update({ menu: false }));
document.documentElement.lang = isChinese ? "zh-CN" : language;
route();
