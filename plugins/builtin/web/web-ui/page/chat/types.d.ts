// What the conversation adds to the page's shapes.

/** Changed lines and a few around them. Each starts with `+`, `-` or a space, and keeps its line ending. */
interface Hunk {
  /** How many lines of the old text and of the new come before it. */
  after: [number, number];
  lines: string[];
}

interface FileChange {
  hunks: Hunk[];
}

/** What `write` and `edit` say of a whole change, of which their card may have only a part. */
interface ChangedLines {
  added: number;
  removed: number;
  omitted: number;
  /** For each diff, the number of its first line before and after. */
  starts: [number, number][];
}

interface Card {
  cwd?: string | null;
}

interface Job {
  id: string;
  state: "running" | "completed" | "killed" | "failed";
  detail: string | null;
  /** The calls that started or read it. */
  calls: CallItem[];
}

interface CallItem {
  id: string;
  job?: Job;
  /** Its verdict came from a page, and from no policy or plugin. */
  isUsersVerdict?: boolean;
  /** It ended while it waited for an approval. */
  wasUnanswered?: boolean;
}

/** How a call stands, in a word for its style and in a few for the user. */
interface Outcome {
  state: "running" | "waiting" | "done" | "failed" | "denied" | "stopped";
  note: string;
}

/** A message that the host has, and no turn has taken. */
interface QueuedMessage {
  seq: number;
  text: string;
  delivery: string;
  /** It will not run unless it is sent again. */
  isHeld: boolean;
  wasSentInTurn: boolean;
}

/** The card of a call that is still running. */
interface CallProgress {
  callId: string;
  /** The number that the next record had. */
  at: number;
  card: Card;
}

/** What the user has filled in for one question. */
interface Entered {
  chosen: string[];
  typed: string;
}

interface Update {
  progress?: CallProgress[];
  jobs?: string[];
}

interface State {
  /** The ids of the open conversation's running jobs. */
  jobs?: string[];
}

interface FrameReport {
  escape?: boolean;
}
