// Folds a conversation's records into what the page shows. Live and reloaded pages share this one path.

/** @param {Message} message @param {string} type */
const textOf = ({ content }, type) => content.map((block) => (block.type === type ? block.text : "")).join("");

export class Log {
  next = 0;
  isLoaded = false;
  error = "";
  isCompacting = false;
  /** @type {Item[]} */
  items = [];
  /** @type {Map<number, string>} */
  queued = new Map();
  /** @type {{content: string, status: string}[]} */
  todos = [];
  /** @type {ModelChoice | undefined} */
  model;
  stats = { turns: 0, steps: 0, modelMs: 0, toolMs: 0, firstMs: 0, writingMs: 0, input: 0, cached: 0, output: 0 };
  /** @type {Map<string, CallItem>} */
  #open = new Map();
  /** @type {Message["content"]} */
  #requested = [];
  #answer = "";
  #time = 0;

  /** @param {string} session */
  constructor(session) {
    this.session = session;
  }

  /** @param {LogRecord[]} records @param {boolean} areLast */
  add(records, areLast) {
    for (const record of records) {
      // Calls that overlap count once, and waiting for the user does not count.
      const open = [...this.#open.values()];
      const isWorking = open.length && open.every(({ state }) => state === "running") && record.data?.error !== "TOOL_OUTCOME_UNKNOWN";
      if (isWorking) this.stats.toolMs += record.time - this.#time;
      if (!record.replaces || record.type === "user/message") this.#fold(record);
      this.#time = record.time;
      this.next = record.seq + 1;
    }
    this.isLoaded ||= areLast;
    this.error = "";
  }

  /** @param {LogRecord} record */
  #fold({ type, seq, time, data }) {
    /** @param {string} text @param {boolean} [failed] */
    const notice = (text, failed) => this.items.push({ kind: "notice", seq, text, failed });
    switch (type) {
      case "turn/start":
        this.#answer = "";
        this.isCompacting = false;
        return this.stats.turns++;
      case "turn/end":
        this.isCompacting = false;
        return this.items.push({ ...data, kind: "end", seq, answer: this.#answer });
      case "user/message": {
        const { source } = data.message;
        return this.items.push({ kind: source === "user" || source === "parent" ? "user" : "context", seq, source, text: textOf(data.message, "text") });
      }
      case "assistant/message":
        return this.#reply(seq, data);
      case "tool/call":
        return this.#call(seq, time, data);
      case "tool/result": {
        const { callId, text, error, meta, card } = data;
        const call = this.#open.get(callId) ?? this.#call(seq, time, { ...this.#requested.find(({ id }) => id === callId), ...data });
        const state = error ? "failed" : "done";
        this.#change(callId, { state, text, error, meta, card: card ? { ...call.card, ...card } : call.card, ms: time - call.began });
        return this.#open.delete(callId);
      }
      case "approval/asked":
        return this.#change(data.call.id, { state: "waiting" });
      case "approval/decided":
        return this.#change(data.callId, { state: "running", verdict: data.verdict, began: time });
      case "subagent/started":
        return this.#change(data.callId, { session: data.session });
      case "inbox/added":
        return data.message.source === "user" && this.queued.set(seq, textOf(data.message, "text"));
      case "inbox/removed":
        return data.seqs.forEach((/** @type {number} */ taken) => this.queued.delete(taken));
      case "agent/model":
        return (this.model = data);
      case "todo/list":
        return (this.todos = data.todos);
      case "llm/retry":
        return notice(`Attempt ${data.attempt} failed, trying again: ${data.failure.message}`);
      case "hook/result": {
        // The card of a call that was blocked or asked about shows the reason already.
        const isShown = data.outcome === "blocked" || data.outcome === "asked";
        return data.message && !isShown && notice(`${data.event} hook: ${data.message}`, data.outcome === "failed");
      }
      case "command/ran":
        return notice(`/${data.name}: ${data.text}`, data.failed);
      case "compaction/start":
        return (this.isCompacting = true);
      case "compaction/end":
        this.isCompacting = false;
        return data.error && notice(`Compaction failed: ${data.error}`, true);
    }
  }

  /** @param {number} seq @param {any} data */
  #reply(seq, { message, usage, firstTokenMs, durationMs }) {
    const { stats } = this;
    const [text, reasoning] = [textOf(message, "text"), textOf(message, "reasoning")];
    if (text.trim() || reasoning.trim()) this.items.push({ kind: "reply", seq, text, reasoning });
    this.#answer = text || this.#answer;
    this.#requested = message.content;
    stats.steps++;
    stats.modelMs += durationMs;
    stats.firstMs += firstTokenMs;
    if (!usage) return;
    stats.writingMs += durationMs - firstTokenMs;
    stats.input += usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;
    stats.cached += usage.cacheReadTokens;
    stats.output += usage.outputTokens;
  }

  /** @param {number} seq @param {number} began @param {any} data */
  #call(seq, began, { callId, name = "", arguments: written = "", card, parent }) {
    /** @type {CallItem} */
    const call = { kind: "call", seq, began, tool: name, arguments: written, card, state: "running", children: [] };
    call.parent = this.#open.get(parent);
    (call.parent?.children ?? this.items).push(call);
    this.#open.set(callId, call);
    this.#change(callId, {});
    return call;
  }

  /** @param {string} id @param {Partial<CallItem>} change */
  #change(id, change) {
    let call = this.#open.get(id);
    if (call) Object.assign(call, change);
    for (; call; call = call.parent) call.version = (call.version ?? 0) + 1;
  }
}
