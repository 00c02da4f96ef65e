//! Skills and instructions, as the model gets them.

use crate::support::*;

#[test]
fn skills_are_listed_loaded_and_followed() {
    let sandbox = Sandbox::plain(&[]);
    let skill = |name, more, body| format!("---\nname: {name}\ndescription: About {body}\n{more}---\nDo {body}.\n");
    sandbox.write("home/skills/tea/SKILL.md", skill("tea", "", "the user's tea"));
    sandbox.write("work/.agents/skills/tea.md", format!("\u{feff}{}", skill("tea", "", "tea").replace('\n', "\r\n")));
    sandbox.write("home/skills/deploy/SKILL.md", skill("deploy", "disable-model-invocation: true\n", "a deploy"));
    sandbox.write("home/skills/bad/SKILL.md", "no front matter");
    let mut run = sandbox.start(&["/deploy to /tmp/x"]);

    let load = |name| format!(r#"{{"name":"{name}"}}"#);
    let [tea, deploy, coffee, bad] = ["tea", "deploy", "coffee", "?"].map(load);
    let first = sandbox.model.next();
    assert_contains(&first.texts()[1], "<available_skills>\n- tea: About tea\n</available_skills>");
    assert_contains(&first.last_text(), "<skill_instructions>\nDo a deploy.\n");
    let first = first.call(&[("skill", &tea), ("skill", &deploy), ("skill", &coffee), ("skill", &bad)]);

    let second = sandbox.model.next();
    let news = second.texts().split_off(first.texts().len() + 1);
    assert_eq!(news.len(), 4, "an unchanged catalogue is not repeated");
    let parts = ["Do tea.", "only the user", "there is no skill", "is no skill name"];
    news.iter().zip(parts).for_each(|(text, part)| assert_contains(text, part));
    sandbox.write("home/skills/coffee.md", skill("coffee", "", "coffee"));
    second.call(&[("skill", &coffee)]);

    assert_contains(&sandbox.model.next().say("ok").last_text(), "- coffee: About coffee\n- tea: About tea\n");
    run.exits(0);
    assert_eq!(run.stderr().matches("bad/SKILL.md is no skill").count(), 1);
}

#[test]
fn instructions_go_from_general_to_near_and_stay_inside_the_project() {
    let sandbox = Sandbox::plain(&[]);
    sandbox.write("home/AGENTS.md", "Mine.");
    sandbox.write("work/CLAUDE.md", "The project's.");
    let near = sandbox.write("work/a/b/AGENTS.md", "Near.");
    std::os::unix::fs::symlink(sandbox.write("diary", "Private."), sandbox.root.join("work/a/AGENTS.md")).unwrap();
    let run = Running::of(sandbox.headless(&["go"]).current_dir(near.parent().unwrap()));
    let text = sandbox.model.next().say("ok").texts().remove(1);
    run.succeeds();
    let [mine, project, near, private] = ["Mine.", "The project's.", "Near.", "Private."].map(|part| text.find(part));
    assert!(mine.is_some() && mine < project && project < near && private.is_none(), "{text}");
}

#[test]
fn a_large_catalogue_catches_up_and_a_new_skill_loads_at_once() {
    let sandbox = Sandbox::plain(&[]);
    let add = |name: &str| {
        sandbox.write(&format!("home/skills/{name}.md"), format!("---\nname: {name}\ndescription: d\n---\nDo it."))
    };
    (0..150).for_each(|number| drop(add(&format!("old-{number}"))));
    let (run, load) = (sandbox.start(&["go"]), [("skill", r#"{"name":"new"}"#)]);
    let mut request = sandbox.model.next();
    add("new");
    while !request.last_text().contains("- new: d") {
        request.call(&load);
        request = sandbox.model.next();
        assert_contains(&request.texts()[4], "Do it.");
    }
    request.say("ok");
    run.succeeds();
}

#[test]
fn skills_and_instructions_are_read_as_other_agents_and_editors_write_them() {
    let sandbox = Sandbox::plain(&[]);
    let utf16 = |text: &str| Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    sandbox.write(
        "home/skills/pdf/SKILL.md",
        "---\ndescription: Use when: PDFs\n  are named\nargument-hint: [a] [b]\n---\nRead.",
    );
    sandbox.write("home/skills/tea.md", utf16("---\r\ndescription: 茶\r\n---\r\nSteep."));
    sandbox.write("home/skills/README.md", "My skills");
    sandbox.write("home/skills/blank.md", "---\ndescription: ''\n---\n");
    sandbox.write("work/AGENTS.md", utf16("简短"));
    sandbox.write("home/AGENTS.md", b"Caf\xe9");
    let mut run = sandbox.start(&["/pdf /tmp /tea /pdf"]);
    let texts = sandbox.model.next().call(&[("skill", "{}")]).texts();
    sandbox.model.next().say("ok");
    run.exits(0);
    let parts = ["简短", "- pdf: Use when: PDFs are named\n- tea: 茶\n", "/tmp", "Read.", "Steep."];
    assert_eq!(texts.len(), 1 + parts.len());
    texts[1..].iter().zip(parts).for_each(|(text, part)| assert_contains(text, part));
    let warnings = ["README.md", "its description is empty", "AGENTS.md is not UTF-8"];
    assert_eq!(warnings.map(|warning| run.stderr().matches(warning).count()), [0, 1, 1]);
}
