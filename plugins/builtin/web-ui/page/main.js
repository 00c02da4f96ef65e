// The frame of the page, and what its address means.

import { takeKey } from "./api.js";
import { Chat } from "./chat/chat.js";
import { Log } from "./chat/log.js";
import { connect } from "./connection.js";
import { Sidebar } from "./sidebar.js";
import { changes, current, state, update } from "./state.js";
import { html, iconButton, lazy } from "./ui.js";
import { render } from "./vendor/preact.js";

const Plugins = lazy(() => import("./plugins/page.js"), "Plugins");

/** @type {Dictionary<string>} */
const TROUBLE = {
  lost: "The connection to Tenon is lost. Trying again…",
  refused: "This page is signed out. Open the address that Tenon printed.",
};

function App() {
  const { link, offer, toast, menu } = state;
  const isChat = state.page === "chat" && offer?.chat;
  document.title = `${state.prompts.length ? "● " : ""}${isChat ? (current()?.title ?? "New chat") : "Plugins"} · Tenon`;
  return html`
    <${Sidebar} isChat=${isChat} />
    ${menu && html`<div class="scrim" onClick=${() => update({ menu: false })} />`}
    <main inert=${menu}>
      ${TROUBLE[link] && html`<p class="trouble" role="alert">${TROUBLE[link]}</p>`}
      ${offer && (isChat ? html`<${Chat} key=${state.log.session} />` : html`<${Plugins} />`)}
      ${toast && html`<div class="toast" role="alert"><pre>${toast}</pre>${iconButton("failed", "Dismiss", () => update({ toast: "" }))}</div>`}
    </main>`;
}

function route() {
  takeKey();
  const [, page, id = ""] = location.hash.split("/");
  const name = new URLSearchParams(`id=${id}`).get("id") ?? "";
  const isNew = page !== "plugins" && name !== state.log.session;
  if (isNew) update({ log: new Log(name), reply: undefined });
  update({ page: page === "plugins" ? page : "chat", id: name, menu: false, toast: "" });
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
route();
