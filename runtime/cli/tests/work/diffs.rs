//! The figures of a change are those of the whole file, whatever its card has room for.

use crate::rig::*;

#[test]
fn a_card_counts_all_of_a_change_or_says_that_it_cannot() {
    let rig = Rig::new();
    let spaced = String::from_iter((0..600).map(|at| format!("old {at}\n{}", "same\n".repeat(9))));
    rig.write("spaced", spaced);
    rig.write("minified", format!("{}old", "x".repeat(200_000)));
    rig.write("beside", format!("\u{feff}{}\nold\n", "x".repeat(200_000)));
    rig.write("tall", format!("old{}", "\n".repeat(1_000_001)));
    let mut turn = rig.turn();
    for file in ["spaced", "minified", "beside", "tall"] {
        turn.read(file);
        turn.call("edit", json!({"file_path": file, "old_string": "old", "new_string": "new", "replace_all": true}));
    }
    turn.end();

    let edits = Vec::from_iter(rig.logged("tool/result").into_iter().skip(1).step_by(2));
    let figures = |edit: &Value| json!(["added", "removed", "omitted"].map(|name| &edit["meta"]["lines"][name]));
    assert_eq!(figures(&edits[0]), json!([600, 600, 200]));
    assert_eq!(edits[0]["meta"]["lines"]["starts"][499], json!([4988, 4988]));
    assert_eq!(figures(&edits[1]), json!([1, 1, 2]));
    assert_eq!(edits[1]["card"]["diffs"], json!([]));
    assert_eq!(edits[2]["card"]["diffs"], json!([{"path": "beside", "oldText": "…\nold\n", "newText": "…\nnew\n"}]));
    assert_eq!(edits[3]["card"]["content"], "The file has too many lines to compare.");
    assert!(rig.read("tall").starts_with("new\n"));
}
