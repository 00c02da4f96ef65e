// A long conversation, written as the host would have.

export const SESSION = "1a3f0c2e5b7-9d41c0aa";

/** Turns of 20 steps, each with reasoning, Markdown and a command. The last of each shows a diff. @param {import("./rig.js").Rig} rig @param {number} steps */
export function writeHistory(rig, steps) {
  /** @type {[string, object][]} */
  const records = [];
  for (let count = 1; count <= steps; count++) {
    const [turn, step] = [Math.ceil(count / 20), ((count - 1) % 20) + 1];
    const call = { name: "bash", arguments: JSON.stringify({ command: `make part-${count}` }) };
    const card = { card: "terminal", title: `make part-${count}` };
    const output = `compiling part ${count}\n`.repeat(4);
    const diffs = [{ path: "parts.txt", oldText: output, newText: `${output}built\n` }];
    const content = [
      { type: "reasoning", text: "The last part built, so the next one is due. ".repeat(4) },
      { type: "text", text: `Step **${count}** builds \`part-${count}\`:\n\n- check its inputs\n- then link it` },
      { type: "tool-call", id: "c0", ...call },
    ];
    if (step === 1) records.push(["turn/start", { turn }]);
    records.push(["step/start", { step }]);
    if (step === 1) records.push(["user/message", { message: { role: "user", source: "user", content: [{ type: "text", text: `Go on with batch ${turn}` }] } }]);
    records.push(
      ["assistant/message", { message: { role: "assistant", source: "model", content }, usage: null, firstTokenMs: 300, durationMs: 900 }],
      ["tool/call", { callId: "c0", ...call, card }],
      ["tool/result", { callId: "c0", text: output, card: step === 20 ? { card: "diff", title: "parts.txt", diffs } : { ...card, output, exitCode: 0 } }],
      ["step/end", { step }],
    );
    if (step === 20) records.push(["turn/end", { turn, reason: "completed" }]);
  }
  const header = { version: 1, id: SESSION, createdAt: 0, cwd: `${rig.root}/work`, seedLength: 0 };
  const lines = [header, ...records.map(([type, data], seq) => ({ type, seq, time: seq * 100, data }))];
  rig.write(`home/sessions/${SESSION}/log.jsonl`, lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
}
