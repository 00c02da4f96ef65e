// Runs in a card's sandboxed frame: it imports a plugin's `client.js`, and draws the calls that the page sends.

// A content security policy does not cover peer connections.
for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection"]) Reflect.deleteProperty(window, name);

addEventListener("message", (event) => event.source === parent && event.ports[0] && start(event.data, event.ports[0]));

/** @param {string} source @param {MessagePort} port */
async function start(source, port) {
  /** @param {FrameReport} report */
  const tell = (report) => port.postMessage(report);
  /** @param {unknown} error */
  const fail = (error) => tell({ error: String(error) });
  addEventListener("error", (event) => fail(event.error ?? event.message));
  addEventListener("unhandledrejection", (event) => fail(event.reason));
  addEventListener("keydown", (event) => event.key === "Escape" && !event.defaultPrevented && !event.isComposing && tell({ escape: true }));

  const { views, style = "" } = await import(URL.createObjectURL(new Blob([source], { type: "text/javascript" })));
  if (typeof views !== "object" || !views) return fail("it must export `views`, an object with a function for each tool");
  document.head.append(Object.assign(document.createElement("style"), { textContent: style }));
  tell({ tools: Object.keys(views) });

  const measure = () => tell({ height: document.body.offsetHeight });
  new ResizeObserver(measure).observe(document.body);
  port.addEventListener("message", async ({ data: call }) => {
    // A root of its own, so that a slow view of an older state cannot draw over this one.
    const root = document.createElement("div");
    document.body.replaceChildren(root);
    if ((await views[call.tool](call, root)) === false) root.remove();
    measure();
  });
  port.start();
}
