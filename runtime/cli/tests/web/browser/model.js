// A loopback server that plays the model, and notes any other request.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const USAGE = { prompt_tokens: 2000, prompt_cache_hit_tokens: 1500, completion_tokens: 40 };

/** Why DeepSeek would refuse these messages, if it would. @param {any} body */
function refusal({ messages, thinking }) {
  /** @type {string[]} */
  let unanswered = [];
  for (const { role, content, tool_calls: calls = [], tool_call_id: answers, reasoning_content: reasoning } of messages) {
    if (typeof content !== "string" && !calls.length) return "content or tool_calls must be set";
    if (role === "assistant" && thinking?.type !== "disabled" && !reasoning) return "reasoning_content must be passed back";
    if (role === "tool" ? !unanswered.includes(answers) : unanswered.length) return "each call must be followed by its result";
    unanswered = role === "tool" ? unanswered.filter((id) => id !== answers) : calls.map((/** @type {any} */ call) => call.id);
  }
  return unanswered.length ? "the last calls have no result" : undefined;
}

/** A request to the model, which the test answers. */
export class Turn {
  /** @param {import("node:http").IncomingMessage} request @param {any} body @param {import("node:http").ServerResponse} response */
  constructor(request, body, response) {
    this.headers = request.headers;
    this.body = body;
    this.response = response;
    /** @type {string[]} */
    this.texts = body.messages.map((/** @type {any} */ message) => message.content ?? "");
    this.lastText = this.texts.at(-1) ?? "";
  }

  /** @param {object} delta @param {string} [finish] */
  send(delta, finish) {
    this.response.write(`data: ${JSON.stringify({ choices: [{ delta, finish_reason: finish }], usage: finish && USAGE })}\n\n`);
    if (finish) this.response.end("data: [DONE]\n\n");
    return this;
  }

  /** @param {string} content */
  say(content) {
    return this.send({ content }, "stop");
  }

  /** @param {[name: string, arguments: object][]} calls */
  call(...calls) {
    const written = calls.map(([name, given], index) => ({ index, id: `c${index}`, function: { name, arguments: JSON.stringify(given) } }));
    return this.send({ tool_calls: written }, "tool_calls");
  }
}

export class Model {
  url = "";
  title = "A title from the model";
  /** The prompts that it was asked to title. @type {string[]} */
  titled = [];
  /** The paths of the requests that were not for the model. @type {string[]} */
  visits = [];
  /** @type {Record<string, () => unknown>} */
  pages = {};
  /** @type {Turn[]} */
  #waiting = [];
  #server = createServer(async (request, response) => {
    const path = request.url?.split("?")[0] ?? "";
    if (path !== "/chat/completions") {
      this.visits.push(path);
      return response.end(JSON.stringify((await this.pages[path]?.()) ?? {}));
    }
    const turn = new Turn(request, JSON.parse(await text(request)), response);
    const message = refusal(turn.body);
    if (message) return response.writeHead(400).end(JSON.stringify({ error: { message } }));
    if (turn.texts[0].startsWith("Write a title")) {
      this.titled.push(turn.lastText);
      return turn.say(this.title);
    }
    this.#waiting.push(turn);
    return this.#server.emit("turn");
  });

  async start() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (this.#server.address()).port}`;
    return this;
  }

  async next() {
    if (!this.#waiting.length) await once(this.#server, "turn", { signal: AbortSignal.timeout(60_000) });
    return /** @type {Turn} */ (this.#waiting.shift());
  }

  stop() {
    this.#server.close().closeAllConnections();
  }
}
