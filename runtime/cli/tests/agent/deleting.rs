//! What goes with a conversation that is deleted.

use crate::host::Host;
use std::fs;
use tenon_harness::prelude::*;

fn create(host: &Host, parent: Option<&str>) -> Result<String> {
    Ok(host.sessions.create(None, parent.map(Into::into))?.id)
}

fn exists(host: &Host, session: &str) -> bool {
    host.sessions.describe(session).is_ok()
}

#[test]
fn a_deletion_reads_no_unrelated_log() -> Result<()> {
    let host = Host::new();
    let child = create(&host, Some(host.id()))?;
    let grandchild = host.sessions.fork(&child, None, Some(child.clone()))?.id;
    // Only a look at this header would show it to be a child.
    let other = create(&host, None)?;
    let log = host.sessions.describe(&other)?.folder.join("log.jsonl");
    let mut header: Value = serde_json::from_str(&fs::read_to_string(&log)?)?;
    header["ancestors"] = json!([host.id()]);
    fs::write(log, format!("{header}\n"))?;

    host.sessions.delete(host.id())?;
    assert_eq!([&child, &grandchild, &other].map(|id| exists(&host, id)), [false, false, true]);
    Ok(())
}

#[test]
fn conversations_of_the_first_release_take_their_children_along() -> Result<()> {
    let host = Host::new();
    let parents = [create(&host, None)?, create(&host, None)?];
    let mut children = vec![create(&host, Some(&parents[0]))?, create(&host, Some(&parents[1]))?];
    for summary in host.sessions.list()? {
        fs::remove_file(summary.folder.join("delegated"))?;
    }
    children.push(create(&host, Some(&parents[0]))?);
    let alive = || Vec::from_iter(children.iter().map(|id| exists(&host, id)));

    host.sessions.delete(&parents[0])?;
    assert_eq!(alive(), [false, true, false]);
    assert!(host.sessions.describe(&parents[1])?.folder.join("delegated").exists());
    host.sessions.delete(&parents[1])?;
    assert_eq!(alive(), [false, false, false]);
    Ok(())
}

#[test]
fn a_copied_folder_does_not_take_the_children_of_its_original() -> Result<()> {
    let host = Host::new();
    let child = create(&host, Some(host.id()))?;
    let folder = host.sessions.describe(host.id())?.folder;
    let copy = folder.with_file_name("copy");
    fs::create_dir(&copy)?;
    for name in ["log.jsonl", "delegated"] {
        fs::copy(folder.join(name), copy.join(name))?;
    }
    host.sessions.delete("copy")?;
    assert!(exists(&host, &child) && !copy.exists());
    Ok(())
}
