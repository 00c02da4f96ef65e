//! The reference's examples are real. Each names its file in a comment on its first line.

use crate::support::{Fixture, environment};

#[test]
fn the_examples_compose_together() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/configuration.md")).unwrap();
    let fixture = Fixture::new("");
    for block in page.split("```yaml").skip(1) {
        let example = block.split("```").next().unwrap().trim_start();
        let name = example.lines().next().unwrap().strip_prefix("# ").expect("an example starts with `# FILE`");
        fixture.write(&name.replace("cordis.patch.yml", "user.yml"), example);
    }
    let tree = fixture.compose().unwrap_or_else(|error| panic!("{error}"));
    for id in ["greeter", "my-tool", "team:linter", "audit", "server"] {
        assert!(tree.ids().any(|each| each == id), "{id} is missing from\n{tree:?}");
    }
    if cfg!(feature = "js") {
        fixture.assert_dump_reloads(&tree);
        for row in tree.rows(&environment()).unwrap() {
            assert!(row.config.evaluate(&environment(), Some(&|_, _| Ok(8080.into()))).is_ok(), "{}", row.id);
        }
    }
}
