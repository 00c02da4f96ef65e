//! Damaged input for the parsers at the boundary. `TENON_SEEDS=500` tries more.

use crate::support::*;
use fastrand::Rng;
use serde_json::{Value, json};
use tenon_loader::LibraryFile;
use tenon_runtime::ChildProgram;
use tenon_tests::{Cargo, Library, mutated, seeds};

#[test]
fn a_manifest_is_read_or_refused() {
    let sound = b"tenon-plugin\nabi=1\nname=a\nversion=1.2.3\ninject=b\nprovide=c\nintercept=d/e\nstate=true\n";
    let outcomes = seeds().flat_map(|mut rng| (0..2000).map(move |_| mutated(&mut rng, sound)));
    let names = outcomes.filter_map(|bytes| tenon_abi::manifest::Manifest::parse(&bytes).ok()).map(|it| it.name);
    let names = Vec::from_iter(names);
    assert!(!names.is_empty());
    // A name ends up in paths, log lines and URLs.
    let is_plain = |name: &String| !name.is_empty() && !name.contains(|c: char| c.is_control() || c.is_whitespace());
    assert_eq!(names.iter().find(|name| !is_plain(name)), None);
}

#[test]
fn a_library_with_damaged_tables_is_read_or_refused() {
    let sound = crate::common::stripped(&Library::of("hello"));
    let (length, mut read) = (sound.bytes().len(), 0);
    for mut rng in seeds() {
        for _ in 0..10 {
            let mut bytes = sound.bytes().to_vec();
            // The headers and dynamic tables are at the start, and the section table is at the end.
            for _ in 0..rng.usize(1..6) {
                let at = [rng.usize(..1024), rng.usize(..16384), length - 8 - rng.usize(..3000)][rng.usize(..3)];
                let word = [0, u64::MAX, 1 << rng.u32(..64), length as u64, rng.u64(..)][rng.usize(..5)];
                let width = 1 << rng.usize(..4);
                bytes[at..at + width].copy_from_slice(&word.to_le_bytes()[..width]);
            }
            match LibraryFile::from_bytes("hello.so".into(), bytes, Vec::new()) {
                Ok(file) => read += usize::from(file.manifest().name == "hello"),
                Err(error) => mentions(error, &["hello.so"]),
            }
        }
    }
    assert!(read > 0);
}

#[test]
fn damaged_arguments_and_results_are_errors() {
    let rig = Rig::new([puppet("a1").provides(Alpha)]);
    let sound = json!({"steps": ["Who", {"Say": "é"}, {"IfLabel": ["a1", ["Word"]]}]}).to_string();
    let call = |json: &str| block_on(rig.runtime.call_json("alpha", "run", json, |_| false));
    for mut rng in seeds() {
        for _ in 0..300 {
            if let Err(error) = call(&String::from_utf8_lossy(&mutated(&mut rng, sound.as_bytes()))) {
                assert_eq!(CallError::kind_of(&error), Some(ErrorKind::Invalid), "{error:#}");
            }
        }
    }
    for hostile in ["[".repeat(1 << 20), json!({"steps": [{"$handle": u64::MAX}]}).to_string()] {
        assert_eq!(kind_of(call(&hostile)), ErrorKind::Invalid);
    }
    assert_eq!(call(&sound).unwrap().unwrap(), r#""a1 é plain""#);
}

/// A message of the child protocol that is well formed or nearly so, about ids that may not exist.
fn random_frame(rng: &mut Rng) -> Vec<u8> {
    let id = |rng: &mut Rng| if rng.bool() { rng.u64(..12) } else { rng.u64(..) };
    let handle = |rng: &mut Rng| -> Value {
        [json!({"New": [id(rng), id(rng), rng.bool()]}), json!({"Lent": id(rng)}), json!({"Returned": id(rng)})]
            [rng.usize(..3)]
        .take()
    };
    let progress = [json!("Done"), json!("Running"), json!("Held"), json!({"Number": 7})][rng.usize(..4)].take();
    let method = rng.choice(["", "listen", "provide", "dispose", "get", "mount"]).unwrap();
    let heads = [
        json!({"Reply": [progress, [handle(rng)], [id(rng)]]}),
        json!({"Call": [id(rng), handle(rng), method, [handle(rng)], handle(rng), null]}),
        json!({"Call": [null, handle(rng), method, [], null, handle(rng)]}),
        json!({rng.choice(["Poll", "Cancel", "Release", "Duplicate"]).unwrap(): id(rng)}),
        json!({"Enter": [id(rng), rng.bool(), id(rng)]}),
        json!({"Log": [rng.u32(..9), "module"]}),
        json!("Step"),
    ];
    let head = rmp_serde::to_vec(&heads[rng.usize(..heads.len())]).unwrap();
    let deep = [[0x91].repeat(100_000), vec![0xdd, 0xff, 0xff, 0xff, 0xff], vec![0xa2, b'o', b'k'], Vec::new()];
    let body = &deep[rng.usize(..deep.len())];
    let lengths = [head.len(), body.len()].map(|length| (length as u32).to_ne_bytes());
    let frame = [lengths.as_flattened(), &head, body].concat();
    if rng.usize(..4) == 0 { mutated(rng, &frame) } else { frame }
}

#[test]
fn a_child_that_garbles_the_protocol_harms_only_itself() {
    let child = ChildProgram::at(Cargo::package("tenon-process").program());
    let options = |builder: tenon_runtime::Builder| builder.child_program(child).hang_deadline(PATIENCE / 60);
    let rig = Scratch::with([puppet("near1").provides(Alpha)]).start(|builder| options(builder.unwatched()));
    let far = rig.build(&puppet("far1").provides(Gamma)).drop_into(rig.root(), "far");
    for mut rng in seeds() {
        for _ in 0..3 {
            // A busy machine can run into the deadline.
            wait_until("a child", || rig.runtime.mount(Mount::process("far", &far)).is_ok());
            let steps =
                json!({"steps": [Scribble(Vec::from_iter((0..rng.usize(1..4)).flat_map(|_| random_frame(&mut rng))))]});
            let outcome = block_on(rig.runtime.call_json("gamma", "run", &steps.to_string(), |_| false));
            println!("{outcome:?}");
            assert_eq!(rig.who(Alpha), "near1");
            rig.runtime.unmount("far").unwrap();
            rig.settle();
        }
    }
}
