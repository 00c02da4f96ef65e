// The shapes that the API sends, and those that several modules share.

type Dictionary<T> = { [key: string]: T };

interface LogRecord {
  type: string;
  seq: number;
  time: number;
  data: any;
  replaces?: [number, number];
}

interface Message {
  source: string;
  content: { type: string; text: string; id: string; name: string; arguments: string }[];
}

interface FileChange {
  path: string;
  oldText: string | null;
  newText: string;
}

/** All kinds of card in one; `card` says which fields count. */
interface Card {
  card: "generic" | "terminal" | "diff";
  title: string;
  kind?: string;
  content?: string;
  description?: string;
  output?: string;
  exitCode?: number;
  signal?: string;
  diffs?: FileChange[];
}

/** A row of the timeline. `version` counts its changes; `open` is the user's choice to fold or unfold it. */
interface Row {
  seq: number;
  version?: number;
  open?: boolean;
}

interface CallItem extends Row {
  kind: "call";
  tool: string;
  arguments: string;
  state: "running" | "waiting" | "done" | "failed";
  began: number;
  children: CallItem[];
  parent?: CallItem;
  card?: Card;
  text?: string;
  error?: string;
  meta?: any;
  ms?: number;
  verdict?: string;
  /** A subagent's conversation. */
  session?: string;
  /** Of its plugin's view, when that was last drawn. */
  height?: number;
}

interface Reply {
  text: string;
  reasoning: string;
  calling?: string | null;
}

type Item =
  | CallItem
  | (Row & Reply & { kind: "reply" })
  | (Row & { kind: "user"; text: string })
  | (Row & { kind: "context"; source: string; text: string })
  | (Row & { kind: "notice"; text: string; failed?: boolean })
  | (Row & { kind: "end"; reason: string; code?: string; message?: string; answer: string });

interface Conversation {
  id: string;
  title: string | null;
  updatedAt: number;
  cwd: string;
  running: boolean;
  parent: string | null;
  createdAt: number;
  forkedFrom: string | null;
  seedLength: number;
}

/** A conversation in the list. */
interface Line extends Conversation {
  /** Its number among the forks of one conversation. */
  fork?: number;
  /** What a search found in it. */
  excerpt?: unknown;
}

interface ModelChoice {
  provider: string;
  model: string;
}

interface Setup {
  models: { provider: string; id: string }[];
  defaultModel: ModelChoice;
  keys: Dictionary<{ name: string; missing: boolean; source: string | null; writable: boolean }>;
  commands: [name: string, description: string][];
  cwd: string;
}

interface Question {
  question: string;
  options: { label: string; description: string }[];
  multiple: boolean;
}

interface Approval {
  call: { name: string; arguments: unknown };
  reason: string;
}

interface OpenPrompt {
  id: string;
  agent: { session: string; ancestors: string[] } | null;
  prompt: { approval?: Approval; question?: { questions: Question[] } };
}

interface Update {
  setup?: Setup;
  conversations?: Conversation[];
  changed?: Dictionary<Conversation | null>;
  prompts?: OpenPrompt[];
  records?: LogRecord[];
  more?: boolean;
  reply?: (Reply & { fresh: boolean }) | null;
  error?: string;
}

interface Offer {
  chat: boolean;
  tools: string[];
  /** The build of each plugin that has a `client.js`. */
  clients: Dictionary<string>;
}

/** A plugin's browser half. */
interface Client {
  plugin: string;
  build: string;
  source: string;
  tools: string[];
  error?: string;
}

/** What a frame says. Nothing in it can be trusted to have these types. */
interface FrameReport {
  tools?: string[];
  height?: number;
  error?: string;
}

interface State {
  link: "connecting" | "open" | "lost" | "refused";
  page: "chat" | "plugins" | "settings";
  /** The conversation or plugin that the address names. */
  id: string;
  offer?: Offer;
  setup?: Setup;
  conversations: Map<string, Conversation>;
  prompts: OpenPrompt[];
  log: import("./chat/log.js").Log;
  reply?: Reply;
  /** The choice for a conversation that is yet to begin. */
  model?: ModelChoice;
  /** The provider whose key the user wants to replace. */
  newKey?: string;
  toast?: string;
  menu: boolean;
}

interface Registration {
  label: string;
  members?: Registration[];
}

interface Wait {
  service: string;
  provider: [id: string, state: string] | null;
  near: string | null;
  cycle: string[];
}

interface PluginRow {
  id: string;
  name: string;
  version: string;
  build: string;
  state: string;
  child: boolean;
  linked: boolean;
  file: string | null;
  config?: unknown;
  inject: string[];
  provides: string[];
  waits_for: Wait[];
  failure: { stage: string; message: string } | null;
  running_calls: number;
  effects: Registration[];
}

interface Problem {
  plugin: string | null;
  file: string | null;
  cause: string;
  serving: string | null;
  text: string;
}

interface HostEvent {
  at: number;
  changed?: Record<"loaded" | "swapped" | "removed" | "restarted" | "started" | "waiting", string[]> & {
    builds: Dictionary<string>;
    elapsed: { secs: number; nanos: number };
  };
  failed?: Problem;
}

interface HostStatus {
  plugins: PluginRow[];
  disabled: string[];
  disabled_rows: { id: string; linked: boolean; provides: string[] }[];
  problems: Problem[];
  warnings: string[];
  still_mapped: { library: string; reason: string }[];
  recent: HostEvent[];
}

/** A line of the plugins page: a plugin, a row that is switched off, or a library that was not loaded. */
interface Entry {
  id: string;
  state: string;
  builtIn: boolean;
  canSwitch: boolean;
  provides: string[];
  plugin?: PluginRow;
  /** What is wrong with it. `details` is the host's whole message. */
  notes: { kind: "problem" | "warning"; text: string; details?: string }[];
}

/** The parts of a JSON Schema that a form is made from. */
interface Schema {
  $ref?: string;
  $defs?: Dictionary<Schema>;
  type?: string | string[];
  description?: string;
  default?: unknown;
  const?: unknown;
  enum?: unknown[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  items?: Schema;
  properties?: Dictionary<Schema>;
  additionalProperties?: Schema | boolean;
  required?: string[];
}

/** One control of a config's form. */
interface Field {
  path: string[];
  kind: "choice" | "integer" | "number" | "text" | "lines" | "json" | "expression";
  description?: string;
  choices?: unknown[];
  fallback?: unknown;
  required?: boolean;
  /** What the config has now. */
  value?: unknown;
}

/** A plugin, a disabled row, the folded built-ins, the host, a service that nothing provides, or a lane for a line. */
interface GraphNode {
  id: string;
  label: string;
  state: string;
  needs: GraphNode[];
  /** Its neighbours in the columns beside it, lanes included. */
  left: GraphNode[];
  right: GraphNode[];
  column: number;
  y: number;
}
