//! `!!js`, with and without the engine.

use crate::support::{Fixture, check};

fn config(code: &str) -> String {
    format!("- name: a\n  config:\n    x: !!js {}", serde_json::json!(code))
}

#[test]
fn dumping_evaluates_nothing() {
    let dump = Fixture::new("- {name: a, disabled: !!js boom(), config: [!!js 'a ? 1 : 2']}").compose().unwrap().dump();
    assert!(dump.ends_with("  disabled: !!js \"boom()\"\n  config:\n    - !!js \"a ? 1 : 2\"\n"), "{dump}");
}

#[test]
#[cfg(not(feature = "js"))]
fn an_expression_needs_the_feature() {
    check(&[(&config("1"), "cordis.yml:3:8 … no JavaScript engine … `js`")]);
}

#[cfg(feature = "js")]
mod engine {
    use std::cell::RefCell;

    use serde_json::json;
    use tenon_compose::ErrorKind;

    use super::*;
    use crate::support::environment;

    #[test]
    fn expressions_see_the_environment() {
        check(&[
            (&config("process.env.MODE === 'fast' ? 1 : 2"), r#"a {"x":1}"#),
            (&config("[process.env.EMPTY ?? 'a', process.env.EMPTY || 'b'];"), r#"a {"x":["","b"]}"#),
            (&config("process.env.UNSET ?? process.cwd() + '/x' // why"), r#"a {"x":"/cwd/x"}"#),
            (
                &config("{home: tenonHomePath(), same: dshHomePath === tenonHomePath}"),
                r#"a {"x":{"home":"/home/.tenon","same":true}}"#,
            ),
            (&config("dshHomePath('sessions').slice(-8)"), r#"a {"x":"sessions"}"#),
            (&config("process.env.UNSET"), "a {}"),
            (&config("null"), r#"a {"x":null}"#),
            ("- {name: a, config: [1, !!js undefined]}", "a [1]"),
            ("- name: a\n  config: !!js |\n    JSON.parse('[1.5]')\n", "a [1.5]"),
            (
                "- name: a\n  disabled: !!js process.env.MODE\n- name: b\n  disabled: !!js process.platform === 'beos'",
                "a off; b",
            ),
            (
                "- {id: g, group: true, disabled: true, config: [{name: a, disabled: !!js boom()}]}",
                "g group off; a off",
            ),
            (
                "- {id: i, name: 'cordis:include', config: {path: x.yml, patches: [{id: a, config: !!js 1 + 1}]}}\n=== x.yml\n- name: a",
                "i group; i:a <a> 2",
            ),
            (
                &config("[typeof require, typeof std, typeof os, typeof fetch].every(t => t == 'undefined')"),
                r#"a {"x":true}"#,
            ),
        ]);
    }

    #[test]
    fn failures_and_limits_are_named() {
        check(&[
            (&config("proces.env.X"), "cordis.yml:3:8 … proces is not defined"),
            (&config("1 +"), "cordis.yml:3:8 … unexpected token"),
            (&config("Number(process.env.UNSET)"), "cannot evaluate … NaN"),
            (&config("process.cwd"), "cannot evaluate … Function"),
            (&config("import('node:fs')"), "cannot evaluate … Promise"),
            (&config("ctx.web"), "cannot evaluate … whole service"),
            (&config("(() => { for (;;) try { for (;;); } catch {} })()"), "cannot evaluate … time limit of 1s"),
            (&config("/(a+)+b/.test('a'.repeat(60))"), "cannot evaluate … time limit"),
            (&config("Array(2 ** 32 - 1).reverse().length"), "cannot evaluate … time limit"),
            (&config("new ArrayBuffer(1e9)"), "cannot evaluate … memory limit"),
            (&config("(function f() { return f() + 1 })()"), "cannot evaluate … stack"),
            ("- {name: a, disabled: !!js ctx.web.port}", "`ctx.web.port` … before any service starts"),
        ]);
    }

    #[test]
    fn services_are_read_at_each_evaluation() {
        let rows = |text| Fixture::new(text).compose().unwrap().rows(&environment()).unwrap();
        let config =
            &rows("- {name: a, config: [!!js ctx.web.port ?? 3080, !!js ctx.web.port + ctx.web.step]}")[0].config;
        assert_eq!(config.evaluate(&environment(), None).unwrap_err().kind, ErrorKind::NeedsService("web".into()));

        let lasting = environment();
        for (port, expected) in [(json!(80), json!([80, 81])), (json!(null), json!([3080, 1]))] {
            let asked = RefCell::new(Vec::new());
            let fields = |service: &str, field: &str| {
                asked.borrow_mut().push(format!("{service}.{field}"));
                Ok(if field == "port" { port.clone() } else { json!(1) })
            };
            assert_eq!(config.evaluate(&lasting, Some(&fields)).unwrap(), expected);
            assert_eq!(*asked.borrow(), ["web.port", "web.step"]);
        }

        let refused = config.evaluate(&environment(), Some(&|_, _| Err("not injected".into()))).unwrap_err();
        assert!(refused.to_string().contains("cannot read `ctx.web.port`: not injected"));

        let unsound = &rows("- {name: a, config: [!!js ctx.web.port, !!js boom()]}")[0].config;
        assert_eq!(unsound.evaluate(&environment(), None).unwrap_err().kind, ErrorKind::Expression);
    }
}
