//! Seeded random input.

use fastrand::Rng;
use serde_json::{Value, json};
use tenon_compose::{Error, Inputs, LayerKind, Reader, Row, compose, edit};

use crate::support::{Fixture, environment};

const PIECES: &[&str] = &[
    "a", "é", "模", " ", ": ", ":", " #", "-", "- ", "\n", "\r\n", "\t", "'", "\"", "\\", "true", "~", "1", ".", "e3",
    "<<", "*a", "&a ", "!!js ", "[", "]", "{", "}", ",", "|", ">", "?", "---", "/", "\u{85}", "\u{2028}", "id: a",
    "name: ",
];

fn text(rng: &mut Rng, pieces: usize) -> String {
    (0..rng.usize(..=pieces)).map(|_| *rng.choice(PIECES).unwrap()).collect()
}

fn value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 5 } else { 7 }) {
        0 => json!(rng.bool().then(|| rng.bool())),
        1 => json!(rng.i64(..)),
        2 => json!(rng.f64() * 10f64.powi(rng.i32(-30..30))),
        3 | 4 => json!(text(rng, 3)),
        5 => (0..rng.u8(..4)).map(|_| value(rng, depth - 1)).collect(),
        _ => Value::Object((0..rng.u8(..4)).map(|_| (text(rng, 2), value(rng, depth - 1))).collect()),
    }
}

fn row(rng: &mut Rng, depth: u8) -> Value {
    let mut row = match rng.u8(..if depth == 0 { 1 } else { 2 }) {
        0 => json!({"name": rng.choice(["a", "b", "@s/c", "./d", "~/e.so"]), "config": value(rng, 3)}),
        _ => json!({"group": true, "config": Vec::from_iter((0..rng.u8(..4)).map(|_| row(rng, depth - 1)))}),
    };
    for key in ["disabled", "optional", "process", "isolate", "inject"] {
        let setting = match key {
            "isolate" => json!({text(rng, 1): rng.choice([json!(true), json!("true")])}),
            "inject" => json!([rng.choice(["s", "t:u", "1"])]),
            _ => json!(rng.bool()),
        };
        if rng.u8(..4) == 0 {
            row[key] = setting;
        }
    }
    row
}

#[test]
fn a_dump_loads_as_the_same_rows() {
    let fixture = Fixture::new("=== lib/a.so");
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let config = value(rng, 3);
        fixture.write("cordis.yml", json!([{"id": "first", "name": "f"}, row(rng, 3), row(rng, 3)]).to_string());
        fixture.write("user.yml", json!([{"insert": [row(rng, 2)]}, {"id": "first", "config": config}]).to_string());
        let tree = fixture.compose().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(tree.rows(&environment()).unwrap()[0].config.evaluate(&environment(), None).unwrap(), config);
        fixture.assert_dump_reloads(&tree);
    }
}

fn patched(file: &[u8]) -> Result<Vec<Row>, Error> {
    let reader = Reader::default();
    let bundles = &[reader.text(LayerKind::Rows, "base", "[{name: a}, {name: b}, {name: c}]", None)?];
    let patches = &[reader.text(LayerKind::Patches, "user", std::str::from_utf8(file).unwrap(), None)?];
    compose(&Inputs { bundles, patches, ..Inputs::default() })?.rows(&environment())
}

#[test]
fn edits_change_one_row_and_keep_every_comment() {
    let block = [
        "- id: ID # é\n  disabled: true\n",
        "- disabled: false # é\n  # é\n  config: 'x # y'\n  id: ID\n\n",
        "# é\n- {id: \"ID\", disabled: true, merge: {}, config: {}} # é\n",
        "-\n  id: ID\n  config:\n    text: >\n      ü #\n    none:\n",
    ];
    let flow = ["{id: ID}, # é\n", " {disabled: true, # é\n id: ID, config: [1]},"];
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let (ids, is_flow) = (["a", "b", "c"], rng.bool());
        let shapes = if is_flow { &flow[..] } else { &block[..] };
        let items: String =
            (0..rng.u8(..5)).map(|_| rng.choice(shapes).unwrap().replace("ID", ids[rng.usize(..3)])).collect();
        let mut file = if is_flow { format!("[{items}]") } else { items.clone() }.into_bytes();
        let mut expected = patched(&file).unwrap();
        for _ in 0..6 {
            let (index, action) = (rng.usize(..3), rng.u8(..4));
            expected[index].disabled = action == 0;
            let edited = match action {
                0 | 1 => edit::set_disabled("user", &file, ids[index], action == 0),
                2 => edit::clear_disabled("user", &file, ids[index]),
                _ => {
                    expected[index].config = Default::default();
                    edit::drop_patches("user", &file, &[ids[index]])
                }
            };
            file = edited.unwrap_or_else(|error| panic!("seed {seed}: {error}\n{}", String::from_utf8_lossy(&file)));
            assert_eq!(patched(&file).unwrap(), expected, "seed {seed}");
            assert_eq!(
                String::from_utf8_lossy(&file).matches("# é").count(),
                items.matches("# é").count(),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn any_text_is_read_or_refused_with_its_place() {
    for seed in 0..20_000 {
        let rng = &mut Rng::with_seed(seed);
        let file = [rng.choice(["", "- ", "- id: a\n  config: ", "[{id: a, "]).unwrap(), &text(rng, 8)].concat();
        match patched(file.as_bytes()) {
            Err(error) => assert!(error.to_string().contains("user:"), "{file:?}: {error}"),
            Ok(_) => {
                let dropped = edit::drop_patches("user", file.as_bytes(), &["a"]);
                let disabled = edit::set_disabled("user", file.as_bytes(), "b", true);
                assert!(dropped.is_err() || patched(&dropped.unwrap()).unwrap()[0].config == Default::default());
                assert!(disabled.is_err() || patched(&disabled.unwrap()).unwrap()[1].disabled, "{file:?}");
            }
        }
    }
}
