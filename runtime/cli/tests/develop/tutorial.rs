//! Follows docs/tutorial.md.

use crate::studio::studio;
use crate::support::Sandbox;
use tenon_tests::checkout;

const FOLDER: &str = "forecast";

/// A block whose first line is a comment with a file's name is that file, or a `diff` of it.
fn edit(sandbox: &Sandbox, language: &str, code: &str) {
    let (first, rest) = code.split_once('\n').unwrap();
    let file = format!("{FOLDER}/{}", first.trim_start_matches(['/', '#', ' ']));
    if language != "diff" {
        return sandbox.write(&file, code);
    }
    let side =
        |other| String::from_iter(rest.split_inclusive('\n').filter(|it| !it.starts_with(other)).map(|it| &it[1..]));
    sandbox.change(&file, &side('+'), &side('-'));
}

#[test]
#[ignore = "compiles the SDK"]
fn each_step_does_what_it_says() {
    let page = std::fs::read_to_string(checkout().join("docs/tutorial.md")).unwrap();
    let sandbox = studio();
    assert!(page.contains(&format!("tenon new {FOLDER}\n")));
    sandbox.scaffold(FOLDER, "tool");
    let (mut host, mut checks) = (Some(sandbox.start(&format!("dev {FOLDER}"))), 0);
    for (language, code) in page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
        match language {
            "rust" | "js" | "diff" => {
                // The steps with HTTP are checked by their tests, which spares CI a second build of its crates.
                host.take_if(|_| code.contains("tenon-http"));
                edit(&sandbox, language, code);
            }
            "text" => code.lines().for_each(|line| _ = host.as_mut().unwrap().expect(line.split(" …").next().unwrap())),
            "console" => {
                let (command, printed) = code.strip_prefix("$ tenon ").unwrap().split_once('\n').unwrap();
                assert_eq!(sandbox.ok(&command.replace('\'', "")), printed);
                checks += 1;
            }
            "sh" if code == "cargo test\n" => {
                sandbox.passes_its_test(FOLDER);
                checks += 1;
            }
            _ => assert_eq!(language, "sh"),
        }
    }
    assert_eq!(checks, 4);
}
