// TeX as MathML, which the browser sets.

import { html, useLayoutEffect, useRef } from "../ui.js";
import temml from "../vendor/temml.js";

document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href: "/ui/vendor/Temml-Local.css" }));

/** What is no formula shows as its `source`. @param {{tex: string, display: boolean, source: string}} props */
export function Formula({ tex, display, source }) {
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    const root = /** @type {HTMLElement} */ (element.current);
    try {
      temml.render(tex, root, { displayMode: display, throwOnError: true, wrap: "none", maxSize: [20, 300] });
    } catch {
      root.textContent = source;
    }
  }, [tex, display]);
  return html`<span ref=${element} />`;
}
