// Folds a conversation's records into what the page shows. Live and reloaded pages share this one path.

import { t } from "../i18n.js";

/** @param {Message} message @param {string} type */
const textOf = ({ content }, type) => content.map((block) => (block.type === type ? block.text : "")).join("");

/** @param {string} before @param {string} text */
export const joinAnswer = (before, text) => [before, text].filter((part) => part.trim()).join("\n\n");

/** Has the call and those that it is nested in drawn again. @param {CallItem | undefined} call @param {Partial<CallItem>} fields */
function change(call, fields) {
  if (call) Object.assign(call, fields);
  for (let outer = call; outer; outer = outer.parent) outer.version = (outer.version ?? 0) + 1;
}

export class Log {
  next = 0;
  isLoaded = false;
  error = "";
  isCompacting = false;
  /** @type {Item[]} */
  items = [];
  /** @type {Map<number, QueuedMessage>} */
  queued = new Map();
  /** @type {{content: string, status: string}[]} */
  todos = [];
  /** @type {ModelChoice | undefined} */
  model;
  /** @type {{seq: number, name: string, failed: boolean} | undefined} */
  lastCommand;
  /** All that the model has said in the last turn. */
  answer = "";
  stats = { turns: 0, steps: 0, modelMs: 0, toolMs: 0, firstMs: 0, writingMs: 0, input: 0, cached: 0, output: 0 };
  /** @type {Map<string, CallItem>} */
  #open = new Map();
  /** @type {Message["content"]} */
  #requested = [];
  /** The last job of each id: they count from 1 again in each host. @type {Map<string, Job>} */
  #jobs = new Map();
  #isInTurn = false;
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

  /** @param {CallProgress[]} reports */
  showProgress(reports) {
    for (const { callId, at, card } of reports) {
      // A later step may use the id again.
      const call = this.#open.get(callId);
      if (call && call.seq < at) change(call, { card });
    }
  }

  /** @param {LogRecord} record */
  #fold({ type, seq, time, data }) {
    /** @param {string} text @param {boolean} [failed] */
    const notice = (text, failed) => this.items.push({ kind: "notice", seq, text, failed });
    switch (type) {
      case "turn/start":
        this.answer = "";
        this.#isInTurn = true;
        this.isCompacting = false;
        return this.stats.turns++;
      case "turn/end":
        this.#isInTurn = false;
        this.isCompacting = false;
        return this.items.push({ ...data, kind: "end", seq, answer: this.answer });
      case "user/message": {
        const { source } = data.message;
        return this.items.push({ kind: source === "user" || source === "parent" ? "user" : "context", seq, source, text: textOf(data.message, "text") });
      }
      case "assistant/message":
        return this.#reply(seq, data);
      case "tool/call":
        return this.#call(seq, time, data);
      case "tool/result":
        return this.#result(seq, time, data);
      case "approval/asked":
        return change(this.#open.get(data.call.id), { state: "waiting", isUsersVerdict: false });
      case "approval/answered":
        return change(this.#open.get(data.callId), { isUsersVerdict: true });
      case "approval/decided":
        return change(this.#open.get(data.callId), { state: "running", verdict: data.verdict, began: time });
      case "subagent/started":
        return change(this.#delegator(data.callId), { session: data.session });
      case "job/state":
        return this.#job(data);
      case "inbox/added": {
        const { delivery, message } = data;
        if (message.source !== "user") return;
        return this.queued.set(seq, { seq, text: textOf(message, "text"), delivery, isHeld: false, wasSentInTurn: this.#isInTurn });
      }
      case "inbox/held":
        for (const held of data.seqs) Object.assign(this.queued.get(held) ?? {}, { isHeld: true });
        return;
      case "inbox/removed":
        for (const taken of data.seqs) if (!this.queued.get(taken)?.isHeld) this.queued.delete(taken);
        return;
      case "inbox/withdrawn":
        return this.queued.delete(data.seq);
      case "agent/model":
        return (this.model = data);
      case "todo/list":
        return (this.todos = data.todos);
      case "llm/retry":
        return notice(t("Attempt {attempt} failed, trying again: {cause}", { attempt: data.attempt, cause: data.failure.message }));
      case "hook/result": {
        // The card of a call that was blocked or asked about shows the reason already.
        const isShown = data.outcome === "blocked" || data.outcome === "asked";
        return data.message && !isShown && notice(t("{event} hook: {message}", data), data.outcome === "failed");
      }
      case "command/ran":
        this.lastCommand = { seq, name: data.name, failed: data.failed };
        return notice(`/${data.name}: ${data.text}`, data.failed);
      case "compaction/start":
        return (this.isCompacting = true);
      case "compaction/end":
        this.isCompacting = false;
        return data.error && notice(t("Compaction failed: {error}", data), true);
    }
  }

  /** @param {number} seq @param {any} data */
  #reply(seq, { message, usage, firstTokenMs, durationMs, interrupted }) {
    const { stats } = this;
    const [text, reasoning] = [textOf(message, "text"), textOf(message, "reasoning")];
    if (text.trim() || reasoning.trim()) this.items.push({ kind: "reply", seq, text, reasoning });
    this.answer = joinAnswer(this.answer, text);
    this.#requested = message.content;
    // A reply that was saved from a crash has no figures.
    if (interrupted && !durationMs) return;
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
    const call = { kind: "call", id: callId, seq, began, tool: name, arguments: written, card, state: "running", children: [] };
    call.parent = this.#open.get(parent);
    (call.parent?.children ?? this.items).push(call);
    this.#open.set(callId, call);
    change(call, {});
    return call;
  }

  /** @param {number} seq @param {number} time @param {any} data */
  #result(seq, time, data) {
    const { callId, text, error, meta, card } = data;
    const call = this.#open.get(callId) ?? this.#call(seq, time, { ...this.#requested.find(({ id }) => id === callId), ...data });
    const job = this.#jobs.get(meta?.jobId ?? meta?.outputOf);
    job?.calls.push(call);
    change(call, {
      state: error ? "failed" : "done",
      wasUnanswered: call.state === "waiting" || call.verdict === "cancelled",
      card: card ? { ...call.card, ...card } : call.card,
      ms: time - call.began,
      text,
      error,
      meta,
      job,
    });
    this.#open.delete(callId);
  }

  /** @param {Omit<Job, "calls">} now */
  #job(now) {
    const known = this.#jobs.get(now.id);
    if (now.state === "running") this.#jobs.set(now.id, { ...now, calls: [] });
    if (known?.state !== "running") return;
    // One whose id is taken again died with its host.
    Object.assign(known, now.state === "running" ? { state: "killed" } : now);
    for (const call of known.calls) change(call, {});
  }

  /** A subagent in the background may begin after its call has ended, when the id is already another's. @param {string} callId */
  #delegator(callId) {
    const running = [...this.#jobs.values()].filter(({ id, state }) => state === "running" && id.startsWith("subagent-"));
    const starter = running.map(({ calls }) => calls[0]).find((call) => call?.id === callId && !call.session);
    return starter ?? this.#open.get(callId);
  }
}
