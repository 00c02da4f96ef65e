// The ways to the pages, and the list of conversations with its search.

import { t } from "./i18n.js";
import { Recent, useConversations } from "./list.js";
import { state, update } from "./state.js";
import { html, icon, lazy, useEffect, useRef, useState } from "./ui.js";

const Results = lazy(() => import("./search.js"), "Results");

/** @param {string} selector */
const focus = (selector) => /** @type {HTMLElement | null} */ (document.querySelector(selector))?.focus();

/** The whole list is one stop for Tab, and these keys move within it. @param {KeyboardEvent} event */
function move(event) {
  const stops = /** @type {HTMLElement[]} */ ([...document.querySelectorAll(".sidebar input, .conversations :is(a, button)")]);
  const at = stops.indexOf(/** @type {HTMLElement} */ (event.target));
  /** @type {Dictionary<number>} */
  const targets = at > 0 ? { ArrowDown: at + 1, ArrowUp: at - 1, Home: 1, End: stops.length - 1 } : { ArrowDown: 1 };
  if (at < 0 || event.isComposing || !(event.key in targets)) return;
  event.preventDefault();
  stops[targets[event.key]]?.focus();
}

/** @param {{open: string}} props */
function Conversations({ open }) {
  const [query, setQuery] = useState("");
  const all = useConversations();
  /** @param {KeyboardEvent} event */
  function press(event) {
    if (event.isComposing || event.keyCode === 229 || !query) return;
    if (event.key === "Enter") /** @type {HTMLElement | null} */ (document.querySelector(".conversations a"))?.click();
    if (event.key !== "Escape") return;
    // Elsewhere this key stops the turn.
    event.stopPropagation();
    setQuery("");
  }
  return all.length > 0 && html`
    <label>${icon("search")}<input type="search" aria-label=${t("Search conversations")} placeholder=${t("Search")} value=${query}
      onInput=${(/** @type {{target: HTMLInputElement}} */ { target }) => setQuery(target.value)} onKeyDown=${press} /></label>
    <div class="conversations" tabindex="-1">
      ${query.trim() ? html`<${Results} all=${all} open=${open} query=${query.trim()} />` : html`<${Recent} all=${all} open=${open} />`}
    </div>`;
}

/** @param {{page: State["page"]}} props */
export function Sidebar({ page }) {
  const { menu, offer } = state;
  const nav = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => void (menu && nav.current?.querySelector("a")?.focus()), [menu]);
  /** @param {{target: Element}} click */
  const closeMenu = ({ target }) => menu && target.closest("a") && update({ menu: false });
  const skip = () => focus(document.querySelector("main textarea") && page === "chat" ? "main textarea" : "main :is(a, input, select, button:not(.menu))");
  return html`<nav ref=${nav} class="sidebar ${menu && "open"}" onClick=${closeMenu} onKeyDown=${move}>
    ${!menu && html`<button class="skip" onClick=${skip}>${t("Skip the list")}</button>`}
    <div class="brand"><img src="/ui/icon.svg" alt="" />Tenon</div>
    ${offer?.chat && html`<a class="new" href="#/">${icon("plus")}${t("New chat")}</a>`}
    <a href="#/plugins" aria-current=${page === "plugins" && "page"}>${icon("plugins")}${t("Plugins")}</a>
    <a href="#/settings" aria-current=${page === "settings" && "page"}>${icon("settings")}${t("Settings")}</a>
    ${offer?.chat && html`<${Conversations} open=${page === "chat" ? state.id : ""} />`}
  </nav>`;
}
