//! `tenon plugin`, with libraries and URLs.

use crate::support::{HOME_PATCH, PROFILE_PATCH, Sandbox, assert_says, note_bundling};
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Stdio;
use tenon_tests::Library;

/// The command that adds this library from a folder of downloads.
fn add(sandbox: &Sandbox, library: &Library, stem: &str) -> String {
    format!("plugin add downloads/{}", sandbox.place(library, "downloads", stem).file_name().unwrap().display())
}

#[test]
fn a_library_is_added_switched_updated_and_removed_live() {
    const MINE: &str = "# Mine.\r\n- id: greeter   # keep\r\n  config: {greeting: Hi}\r\n";
    let sandbox = Sandbox::with(&["greeter"]);
    sandbox.write(PROFILE_PATCH, MINE);
    let host = sandbox.start("run");
    let bundle = |text| {
        note_bundling(&format!(
            "- insert: [{{name: note, config: {{text: {text}}}}}, {{id: extra, name: note, disabled: true}}]"
        ))
    };
    assert_says(&sandbox.ok(&add(&sandbox, &bundle("one"), "note-1")), &["added note"]);
    fs::remove_dir_all(sandbox.path("downloads")).unwrap();
    host.becomes("greeter note=one");
    assert_says(&sandbox.ok("plugin list"), &["note ", "enabled", "0.1.0", "note-1"]);

    sandbox.ok("plugin disable note");
    host.becomes("greeter");
    assert_says(&sandbox.ok("plugin list"), &["disabled"]);
    sandbox.ok("plugin enable note");
    assert_eq!(sandbox.read(PROFILE_PATCH), MINE);
    assert_says(&sandbox.ok(&add(&sandbox, &bundle("two"), "note-2")), &["updated note"]);
    host.becomes("greeter note=two");

    sandbox.write(HOME_PATCH, "# Shared.\n- {id: extra, disabled: true}\n");
    sandbox.write(PROFILE_PATCH, "# Mine.\n- {id: note, disabled: true}\n");
    host.becomes("greeter");
    let starts = host.starts("note");
    sandbox.ok("plugin remove note");
    host.becomes("greeter");
    assert!(!host.log().contains("warning:") && !host.log().contains("error:"), "{}", host.log());
    assert_eq!([sandbox.read(PROFILE_PATCH), sandbox.read(HOME_PATCH)], ["# Mine.\n", "# Shared.\n"]);
    assert_eq!((host.starts("note"), sandbox.start("run").tree().as_str()), (starts, "greeter"));
}

#[test]
fn what_would_not_boot_changes_nothing() {
    let (sandbox, greeter) = (Sandbox::new(), Library::of("greeter"));
    sandbox.write(PROFILE_PATCH, "- {id: greeter, config: {greting: Hi}}");
    sandbox.fails(&add(&sandbox, &greeter, "greeter"), &["nothing was changed", "did you mean `greeting`"]);
    sandbox.fails(&add(&sandbox, &Library::from_bytes(greeter.bytes()[..9000].into()), "half"), &["half"]);
    sandbox.fails("plugin add absent.so", &["does not exist"]);
    sandbox.fails("plugin add downloads", &["no Cargo.toml"]);
    sandbox.fails(&(add(&sandbox, &note_bundling("- id: nothing"), "note") + " --profile new"), &["`nothing`"]);
    assert!(!sandbox.path("home/profiles/new").exists() && !sandbox.path("home/profiles/default/plugins").exists());

    // Patches may come before their plugins, and a consumer before its provider.
    let patches = "- {id: greeter, config: {greeting: Hi}}\n- {id: note, inject: [greeter]}\n";
    sandbox.write(PROFILE_PATCH, patches);
    sandbox.ok(&add(&sandbox, &Library::of("doorman"), "doorman"));
    sandbox.ok(&add(&sandbox, &greeter, "greeter"));
    sandbox.ok(&add(&sandbox, &Library::of("fixture-note"), "note"));
    sandbox.fails("plugin remove greeter", &["note", "waits for `greeter`"]);
    sandbox.fails("plugin disable greeter", &["note", "waits for `greeter`"]);
    sandbox.fails("plugin remove greter", &["did you mean `greeter`"]);
    sandbox.fails("plugin enable greter", &["did you mean `greeter`"]);
    sandbox.write(HOME_PATCH, "- {id: doorman, disabled: true}");
    sandbox.fails("plugin enable doorman", &["cannot be enabled"]);
    assert_eq!(
        (sandbox.read(PROFILE_PATCH).as_str(), sandbox.start("run").tree().as_str()),
        (patches, "greeter note=null")
    );
}

#[test]
fn a_url_is_downloaded() {
    let (sandbox, greeter, server) =
        (Sandbox::new(), Library::of("greeter"), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}", server.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in server.incoming().flatten() {
            let head = Vec::from_iter(
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
            );
            let (status, length, body) = match head[0].split([' ', '?']).nth(1).unwrap() {
                "/latest.so" => ("302 Found\r\nLocation: /greeter.so", 0, &[][..]),
                "/greeter.so" => ("200 OK", greeter.bytes().len(), greeter.bytes()),
                "/cut.so" => ("200 OK", greeter.bytes().len(), &greeter.bytes()[..9000]),
                "/latest.so.minisig" | "/huge.so" => ("200 OK", 1 << 40, &[][..]),
                _ => ("404 Not Found", 0, &[][..]),
            };
            let _ = write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
            let _ = stream.write_all(body);
        }
    });
    for (file, words) in [("absent", "404"), ("cut", "cannot download"), ("huge", "2 GiB at most")] {
        sandbox.fails(&format!("plugin add {url}/{file}.so"), &[words]);
    }
    sandbox.ok(&format!("plugin --profile new add {url}/latest.so?token=secret"));
    assert!(sandbox.ok("--profile new plugin list").contains(&format!("{url}/latest.so\n")));
    assert_eq!(sandbox.start("run --profile new").tree(), "greeter");
}

#[test]
fn commands_at_once_all_take_effect() {
    let (sandbox, ids) = (Sandbox::with(&["fixture-note"]), ["a", "b", "c", "d"]);
    sandbox.write(PROFILE_PATCH, ids.map(|id| format!("- insert: [{{id: {id}, name: note}}]\n")).concat());
    let adds = ["greeter", "doorman"].map(|package| add(&sandbox, &Library::of(package), package));
    let commands = ids.map(|id| format!("plugin disable {id}")).into_iter().chain(adds);
    let running = Vec::from_iter(commands.map(|arguments| sandbox.spawn(&arguments)));
    running.into_iter().for_each(|mut command| assert_eq!(command.exit_code(), Some(0), "{}", command.log()));
    assert_eq!(sandbox.start("run").tree(), "doorman greeter");
}

#[test]
fn a_command_that_is_killed_at_any_moment_is_done_whole_or_not_at_all() {
    let sandbox = Sandbox::new();
    let add = add(&sandbox, &Library::of("fixture-note"), "note");
    let began = std::time::Instant::now();
    sandbox.ok(&add);
    let span = began.elapsed();
    for step in 0..8 {
        let interrupt = |arguments| {
            let mut command = sandbox.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            std::thread::sleep(span * step / 6);
            let _ = (command.kill(), command.wait());
            sandbox.start("run").tree()
        };
        sandbox.write(PROFILE_PATCH, "- {id: note, config: {text: mine}}");
        assert_eq!(interrupt(&add), "note=mine");
        assert!(["note=mine", ""].contains(&interrupt("plugin remove note").as_str()));
        sandbox.ok(&add);
    }
}
