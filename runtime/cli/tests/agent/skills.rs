//! Skills that were written for other agents.

use crate::support::*;
use serde_json::json;

#[test]
fn any_name_and_loose_front_matter_load() {
    let sandbox = Sandbox::plain(&[]);
    let skills = [
        ("a/SKILL.md", "name: Hook Development\ndescription: d", "hook-development: d"),
        ("b/SKILL.md", "name: 代码审查\ndescription：审查代码", "代码审查: 审查代码"),
        ("c/skill.md", "Name: Ревью_Кода\nDescription: d", "ревью-кода: d"),
        ("d/SKILL.md", "name: हिन्दी\ndescription: 'It''s: quoted'\nhint: [a] [b]", "हिन्दी: It's: quoted"),
        ("Cafe\u{301} Menu.MD", "description: [TODO]", "café-menu: [TODO]"),
        ("e/SKILL.md", "name: C++\ndescription: \"Modern\" style: always\ntools: *", "c++: \"Modern\" style: always"),
        ("f/SKILL.md", "name: C#\ndescription: `x` is\nwrapped", "c#: `x` is wrapped"),
        ("g/SKILL.md", "name: <b>\"Up\": now\ndescription: >\n\tTabbed", "b-up-now: Tabbed"),
        ("h/SKILL.md", "name: ---\ndescription: 2048", "h: 2048"),
    ];
    for (file, front, _) in skills {
        sandbox.write(&format!("home/skills/{file}"), format!("---\n{front}\n---\nBody of {file}"));
    }
    sandbox.write("home/skills/hidden.md", "---\ndescription: a: b\nDisable_Model_Invocation: yes\n---\n");
    sandbox.write("home/skills/unclear.md", "---\ndescription: d\ndisable-model-invocation: maybe\n---\n");
    sandbox.write("home/skills/twin.md", "---\nname: hook_development\ndescription: twin\n---\n");

    let mut run = sandbox.start(&["/代码审查，再看 /Hook-Development. 和 /h/x"]);
    let texts = sandbox.model.next().call(&[("skill", r#"{"name":"Café Menu"}"#)]).texts();
    assert_contains(&sandbox.model.next().say("ok").last_text(), "Body of Cafe");
    run.exits(0);
    let [_, catalogue, _, first, second] = &texts[..] else { panic!("{texts:?}") };
    for (.., line) in skills {
        assert_contains(catalogue, &format!("\n- {line}\n"));
    }
    assert_eq!(catalogue.matches("\n- ").count(), skills.len());
    assert_contains(first, "Body of b/");
    assert_contains(second, "Body of a/");
    let warnings = ["twin.md is not used", "must be `true` or `false`", "warning"];
    assert_eq!(warnings.map(|warning| run.stderr().matches(warning).count()), [1, 1, 2]);
}

#[test]
fn a_call_outside_any_conversation_sees_the_projects_skills() {
    let sandbox = Sandbox::plain(&[]);
    sandbox.write("home/skills/tea.md", "---\ndescription: d\n---\nThe user's");
    sandbox.write("work/.agents/skills/tea/SKILL.md", "---\ndescription: d\n---\nThe project's");
    let folder = sandbox.write("work/src/file", "").with_file_name("");
    let mut command = sandbox.program(TENON);
    command.current_dir(folder).args(["tool", "skill", &json!({"name": "tea"}).to_string()]);
    assert_contains(&Running::of(&mut command).succeeds(), "The project's");
}
