use crate::support::*;
use std::fs;
use std::sync::mpsc::{Receiver, channel};
use tenon_runtime::Runtime;
use tenon_sdk::prelude::*;
use tenon_tests::{Cargo, Library};

#[derive(Serialize, Deserialize, Event)]
#[event(name = "shop/applied")]
struct Applied(String);

fn shop(features: &str) -> Library {
    Cargo::package("fixture-shop").with(&format!("--features={features}")).library()
}

/// A runtime with these builds, and the names of the plugins that are applied from now on.
fn open(site: &Site, provider: &str, customer: &str) -> (Runtime, Receiver<String>) {
    site.put("shop", &shop(provider));
    site.put("customer", &shop(customer));
    let (runtime, (sender, applied)) = (site.builder().unwatched().start().unwrap(), channel());
    runtime.context().on(move |Applied(name)| Ok(sender.send(name)?)).unwrap();
    (runtime, applied)
}

#[test]
fn an_added_method_and_optional_fields_suit_old_and_new_on_either_side() {
    let site = Site::new();
    let (runtime, applied) = open(&site, "", "customer");
    let visit = || call(&runtime, "customer.shop", "{}").as_str().unwrap().to_owned();
    assert_eq!(visit(), r#"Receipt { text: "2 tea" }"#);

    site.put("shop", &shop("grown"));
    accept(&runtime);
    assert_eq!(Vec::from_iter(applied.try_iter()), ["shop", "customer"]);
    assert_eq!(visit(), r#"Receipt { text: "2 tea" }"#);

    site.put("customer", &shop("customer,grown"));
    accept(&runtime);
    assert_eq!(visit(), r#"Receipt { text: "2 tea, green, SPRING", points: Some(5) } at Ok(9)"#);

    site.put("shop", &shop(""));
    accept(&runtime);
    assert_mentions(visit(), &[r#"Receipt { text: "2 tea", points: None } at Err("#, "opens_at"]);
}

#[test]
fn a_breaking_change_is_refused_before_any_apply() {
    let site = Site::new();
    let (runtime, applied) = open(&site, "", "customer");
    site.put("shop", &shop("broken"));
    assert_mentions(refuse(&runtime), &["shop was not reloaded", "`shop.buy`", "`order.size`", "still serving"]);
    assert_eq!(applied.try_recv().ok(), None);
    assert_eq!(call(&runtime, "customer.shop", "{}"), r#"Receipt { text: "2 tea" }"#);

    // With a customer that knows of the change, the two go live together.
    site.put("customer", &shop("customer,broken"));
    accept(&runtime);
    assert_eq!(Vec::from_iter(applied.try_iter()), ["shop", "customer"]);

    site.put("customer", &shop("customer"));
    assert_mentions(refuse(&runtime), &["customer was not reloaded", "`shop.buy`", "`order.size`"]);
    assert_eq!(applied.try_recv().ok(), None);
}

#[test]
fn a_consumer_that_does_not_fit_at_boot_does_not_start() {
    let site = Site::new();
    let (runtime, _) = open(&site, "broken", "customer");
    assert_mentions(refuse(&runtime), &["`shop.buy`", "`order.size`"]);
    assert!(try_call(&runtime, "customer.shop", "{}").is_err());
}

#[test]
fn the_highest_version_that_loads_serves() {
    let site = Site::new();
    site.put("acme-1.9", &site.acme("1.9.0", "older"));
    let runtime = site.builder().unwatched().start().unwrap();
    let newer = site.put("acme-1.10", &site.acme("1.10.0", "newer"));
    accept(&runtime);
    assert_eq!(call(&runtime, "acme.which", "{}"), "newer");
    assert_eq!(site.mapped(&runtime), 1);

    site.put("acme-2.0", &site.acme("2.0.0", "fail"));
    assert_mentions(refuse(&runtime), &["acme-2.0", "a bad one"]);
    assert_eq!(call(&runtime, "acme.which", "{}"), "newer");
    let restarted = site.builder().unwatched().start().unwrap();
    assert_eq!(call(&restarted, "acme.which", "{}"), "newer");

    fs::remove_file(newer).unwrap();
    assert_mentions(refuse(&runtime), &["acme-2.0"]);
    assert_eq!(call(&runtime, "acme.which", "{}"), "older");
}

#[test]
fn equal_versions_must_have_equal_bytes() {
    let site = Site::new();
    let first = site.acme("1.0.0", "first");
    site.put("one", &first);
    site.put("copy", &first);
    let runtime = site.builder().unwatched().start().unwrap();
    accept(&runtime);

    let other = site.put("other", &site.acme("1.0.0", "other"));
    assert_mentions(refuse(&runtime), &["copy.so", "other.so", "version 1.0.0", "other bytes"]);
    assert_eq!(call(&runtime, "acme.which", "{}"), "first");
    assert_mentions(site.builder().strict().start().err().unwrap(), &["other bytes"]);

    fs::remove_file(other).unwrap();
    accept(&runtime);
}
