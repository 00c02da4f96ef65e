/** CSS for the view's frame. The variables follow the page's theme. */
export const style = `
  .card { padding: 16px; border: 1px solid var(--border); border-radius: 12px; background: var(--surface) }
  .card small { display: block; color: var(--muted) }
`;

/** A view for each tool, by name. It is drawn again whenever its call changes. */
export const views = {
  /**
   * @param {{state: "running" | "done" | "failed", meta?: {name: string, letters: number}}} call
   * @param {HTMLElement} root
   * @returns {boolean} false for the generic card
   */
  my_plugin({ state, meta }, root) {
    if (state !== "done" || !meta) return false;
    const card = root.appendChild(document.createElement("div"));
    card.className = "card";
    // `textContent` keeps text from becoming markup.
    card.appendChild(document.createElement("strong")).textContent = `Hello, ${meta.name}!`;
    card.appendChild(document.createElement("small")).textContent = `${meta.letters} letters`;
    return true;
  },
};
