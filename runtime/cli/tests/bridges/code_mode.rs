//! `run_code`.

use crate::common::{example, remove};
use crate::host::{Nothing, Trace};
use crate::support::*;
use tenon_harness::prelude::*;
use tenon_runtime::{Runtime, block_on};

struct Engine {
    tools: Tools,
    _runtime: Runtime,
}

impl Engine {
    fn with(limits: Value) -> Self {
        let patch = json!([{"id": "tools", "config": {"mode": "both"}}, {"id": "code-mode", "config": limits}]);
        let builder =
            Runtime::builder().plugin(tenon_builtins::tools::PLUGIN).plugin(tenon_builtins::code_mode::PLUGIN);
        let runtime = builder.patch("test", &patch.to_string()).start().unwrap();
        let tools = runtime.get::<Tools>().unwrap();
        tools.register(Tool::new("echo", async |args: Value| Ok(args))).unwrap();
        Self { tools, _runtime: runtime }
    }

    fn run(&self, code: &str) -> String {
        block_on(self.tools.call("run_code", &json!({"code": code}).to_string())).unwrap().text
    }

    #[track_caller]
    fn gives(&self, cases: &[(&str, &str)]) {
        let wrong = cases.iter().map(|(code, expected)| (code, expected, self.run(code)));
        let wrong = Vec::from_iter(wrong.filter(|(_, expected, text)| text != *expected));
        assert!(wrong.is_empty(), "{wrong:#?}");
    }
}

#[test]
fn types_are_erased_and_javascript_is_left_alone() {
    Engine::with(json!({})).gives(&[
        ("interface A { a: 1 }\ntype B<T> = T[]\nconst b: B<number> = [1]; let c!: A; return b", "[1]"),
        ("function f<T extends {}>(this: void, a: T, b?: number, ...c: T[]): T { return a }\nreturn f<number>(2)", "2"),
        ("function f(a: 1): 1;\nfunction f(a: any): a is 1 { return a }\nreturn f(1)", "1"),
        ("const f = async <T,>(a: T): Promise<{\n a: T\n}> => ({ a }); return await f<number>(1)", r#"{"a":1}"#),
        ("const m = new Map<string, Array<number>>([['a', [1]]]); return m.get('a')![0]! + (<number>1)", "2"),
        ("const a = { b: 1 } as const satisfies object as any\n;[a].length\nreturn `${a.b as number}`", "1"),
        ("let a = 1 as number\ntype T = 1\n(a = 2)\nreturn a", "2"),
        ("const r = await tools.echo<{ a: number }>({ a: 1 }); return (r as any).a", "1"),
        ("const [r] = await Promise.all<any>([tools.echo({ a: 1 })]); return r", r#"{"a":1}"#),
        ("try { throw 1 } catch (e: unknown) { for (const x of [e] as number[]) return x }", "1"),
        (
            "abstract class A<T> { abstract f(): T; declare z: 1; [k: string]: any; protected static readonly n?: number = 1 }\n\
             class B extends A<number> implements I { private x!: 1; public override f(): number { return B.n } }\n\
             return new B().f()",
            "1",
        ),
        ("declare const 北京: string; import type { A } from 'a'\nconst s: '京' = '京'; return s", "京"),
        ("const type = 1, as = 2, a = 3; return [type < as, as > a, a ? (type) : as, /a<b>:/.test('a<b>:'), 'x: y as z']", r#"[true,false,1,true,"x: y as z"]"#),
        ("\u{feff}const a: number = 1;\r\nreturn a // the end", "1"),
        ("console.log('a', 1, { b: [2n] }, new Set([1]), undefined, null); return '😀'.slice(0, 1)", "a 1 {\"b\":[\"2\"]} [1] undefined null\n\u{fffd}"),
        ("async function main() { console.log(await tools.echo({})) }\nmain()", "{}"),
        ("", "(it printed and returned nothing)"),
    ]);
}

#[test]
fn errors_name_the_lines_as_they_were_written() {
    Engine::with(json!({})).gives(&[
        (
            "interface A {\n  a: 1\n}\nconst f = (a?: A) => a!.a;\nconsole.log('so far');\nf();",
            "Error: TypeError: cannot read property 'a' of undefined\n  at line 4: const f = (a?: A) => a!.a;\n  at line 6: f();\n\
             It had printed:\nso far",
        ),
        ("1;\nconst = 2;", "Error: SyntaxError: variable name expected\n  at line 2: const = 2;"),
        ("1;\nawait tools.ecko({});", "Error: ToolCallError: ecko: there is no tool `ecko`; did you mean `echo`?\n  at line 2: await tools.ecko({});"),
        ("try { await tools.echo(1) } catch (e) { return [e instanceof ToolCallError, e.toolName, e.code] }", r#"[true,"echo","INVALID_ARGS"]"#),
        ("return tools.run_code({ code: '' }).catch((e) => e.message)", "run_code: `run_code` cannot be called from inside a call"),
        ("\nenum A { B }", "Error: SyntaxError: cannot run `enum`; use an object\n  at line 2: enum A { B }"),
        ("throw { a: 1 }", r#"Error: it threw {"a":1}"#),
        ("Promise.reject('lost'); return 1", "Error: it threw lost"),
        ("await new Promise(() => {})", "Error: the code awaits a promise that nothing will settle"),
    ]);
}

#[test]
fn the_engine_has_no_way_out_and_keeps_nothing() {
    let globals = "return ['process', 'require', 'fetch', 'std', 'os', 'kept'].filter((name) => name in globalThis)";
    Engine::with(json!({})).gives(&[
        ("globalThis.kept = 1; return Object.keys(tools)", r#"["echo"]"#),
        (globals, "[]"),
        ("return Promise.allSettled(['os', 'qjs:std', './a.js'].map((it) => import(it))).then((all) => all.map((it) => it.status).join())", "rejected,rejected,rejected"),
    ]);
}

#[test]
fn limits_end_a_run_whatever_it_catches() {
    let timed = Engine::with(json!({"computeMs": 50}));
    for code in ["for (;;) try { for (;;); } catch {}", "for (;;) await 0", "/(a+)+b/.test('a'.repeat(99))"] {
        assert_eq!(timed.run(code), "Error: the code computed for more than its limit of 50 ms");
    }
    let small = Engine::with(json!({"memoryBytes": 4_000_000, "outputBytes": 1000, "maxCalls": 3}));
    for (code, cause) in [
        ("const all = []; for (;;) all.push('x'.repeat(1e5) + all.length)", "4000000 bytes of memory"),
        ("let all = []; for (;;) all = [all, {}]", "4000000 bytes of memory"),
        ("for (;;) try { console.log('') } catch {}", "limit of 1000 bytes"),
        ("return 'x'.repeat(1001)", "limit of 1000 bytes"),
        ("for (;;) await tools.echo({})", "limit of 3 calls"),
        ("const f = () => f(); f()", "stack size"),
        (&"(".repeat(20_000), "stack size"),
        (&" ".repeat(300_000), "256 KiB at most"),
    ] {
        assert_contains(&small.run(code), cause);
    }
    assert_eq!(small.run("return 1"), "1");
}

#[test]
fn calls_that_are_made_together_overlap() -> Result<()> {
    let (engine, trace) = (Engine::with(json!({})), Trace::default());
    for (name, other) in [("ping", "pong"), ("pong", "ping")] {
        let trace = trace.clone();
        let tool = Tool::new(name, async move |Nothing {}| {
            trace.note(name);
            trace.wait_for(other);
            Ok(name)
        });
        engine.tools.register(tool.parallel())?;
    }
    assert_eq!(engine.run("return Promise.all([tools.ping(), tools.pong()])"), r#"["ping","pong"]"#);
    Ok(())
}

#[test]
fn declarations_come_from_the_schemas() -> Result<()> {
    #[derive(Serialize, JsonSchema)]
    struct Tree {
        children: Vec<Tree>,
    }
    let engine = Engine::with(json!({}));
    let tool = Tool::new("get-tree", async |_: Value| Ok(Tree { children: Vec::new() })).description("Ends */ early.");
    let properties = json!({
        "unit": {"enum": ["c", 1], "description": "The\nunit."},
        "a b": {"anyOf": [{"$ref": "#/$defs/pair"}, {"type": ["integer", "null"]}]},
    });
    let pair = json!({"type": "array", "prefixItems": [{"const": true}, {"type": "object", "additionalProperties": {"type": "string"}}]});
    engine
        .tools
        .register(tool.parameters(json!({"properties": properties, "required": ["unit"], "$defs": {"pair": pair}})))?;
    let expected = r#"declare const tools: {
  echo(args: {}): Promise<unknown>;
  /** Ends *\/ early. */
  "get-tree"(args: {
    "a b"?: [true, Record<string, string>] | number | null;
    /** The unit. */
    unit: "c" | 1;
  }): Promise<{
    children: Array<unknown>;
  }>;
};"#;
    assert_contains(&engine.tools.list(None)?[2].description, expected);
    Ok(())
}

#[test]
fn a_model_in_code_mode_reaches_tools_only_through_the_gates() {
    let sandbox = Sandbox::with(&["greet-tool", "permission-gate", "fixture-noisy"]);
    let gate = "- { id: permission-gate, config: { deny: [count] } }\n";
    sandbox.patch(&(example("code-mode.md", 0).replace("both", "code") + gate));
    let run = sandbox.start(&["go"]);
    let first = sandbox.model.next();
    assert_eq!(first.tools(), ["run_code"]);
    assert_contains(&first.body, "greet(args: {");
    assert_contains(&first.body, "How to count");
    let code =
        [&example("code-mode.md", 1), "await tools.count({ text: '' })"].map(|code| json!({"code": code}).to_string());
    first.call(&[("run_code", &code[0]), ("run_code", &code[1]), ("greet", ADA)]);

    let second = sandbox.model.next();
    let results = second.texts().split_off(second.texts().len() - 3);
    assert_eq!(results[0], "2 greetings\nHello, Grace!");
    assert_contains(&results[1], "permission-gate denies the tool `count`\n  at line 1");
    assert_contains(&results[2], "only be called from inside `run_code`");
    assert!(!second.body.contains("Hello, Ada") && !run.stdout().contains("noisy counts"));
    let logged = sandbox.logged("tool/result");
    let summary = Vec::from_iter(logged.iter().map(|it| json!([it["callId"], it["parent"], it["error"]])));
    let expected = json!([
        ["c0:code:1", "c0", null],
        ["c0:code:2", "c0", null],
        ["c0", null, null],
        ["c1:code:1", "c1", "DENIED"],
        ["c1", null, "CODE_RUN_FAILED"],
        ["c2", null, "UNKNOWN_TOOL"],
    ]);
    assert_eq!(json!(summary), expected);

    second.call(&[("run_code", r#"{"code": "await tools.wait()"}"#)]);
    tenon_tests::wait_until("the inner call", || run.stdout().contains("noisy waits"));
    run.signal("INT");
    run.fails(130, "");
    remove(&sandbox, "fixture-noisy");
    assert_eq!(sandbox.resume().iter().filter(|text| text.contains("cancel")).count(), 1);
}

#[test]
fn the_mode_decides_what_is_offered() {
    let sandbox = Sandbox::with(&[]);
    let answer = r#"{"code": "return 6 * 7"}"#;
    sandbox.tool(&["run_code", answer]).fails(1, "UNKNOWN_TOOL");
    sandbox.patch(&example("code-mode.md", 0));
    assert_eq!(sandbox.tool(&["run_code", answer]).succeeds(), "42\n");
    let run = sandbox.start(&["go"]);
    let offered = sandbox.model.next().say("ok").tools();
    assert!(offered.contains(&"run_code".into()) && offered.contains(&"skill".into()));
    run.succeeds();
    sandbox.patch(&(example("code-mode.md", 0) + "- { id: code-mode, disabled: true }"));
    sandbox.start(&["go"]).fails(1, "enable the row `code-mode`");
}
