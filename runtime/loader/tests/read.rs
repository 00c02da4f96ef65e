//! What is learnt from a file without running it.
#![cfg(target_os = "linux")]

mod common;

use common::*;
use std::fs;
use std::process::Command;
use tenon_loader::{BuildHash, ErrorKind, Format, LibraryFile, MAX_FILE_LEN, Platform, Stage};

fn kind_of(scratch: &Scratch, bytes: &[u8]) -> Option<ErrorKind> {
    LibraryFile::read(scratch.write("bytes.so", bytes)).err().map(|error| error.kind)
}

#[test]
fn tells_what_a_plugin_is_and_needs() {
    let scratch = Scratch::new();
    let path = scratch.plugin("a.so", "int getpid(void);", "getpid()", &["-s"]);
    let file = LibraryFile::read(&path).unwrap();
    assert_eq!(file.manifest().name, "sample");
    assert_eq!(*file.platform(), Platform::host());
    assert_eq!(file.needed(), ["libc.so.6"]);
    assert_eq!(file.glibc().unwrap().0, 2);
    assert_eq!(file.hash(), BuildHash::of(&fs::read(path).unwrap()));
    assert_eq!(file.hash().short(), file.hash().to_string()[..8]);
    file.check_loadable().unwrap();
}

#[test]
fn tells_bad_files_apart() {
    let scratch = Scratch::new();
    run(Command::new("mkfifo").arg(scratch.path("pipe.so")));
    fs::File::create(scratch.path("huge.so")).unwrap().set_len(MAX_FILE_LEN + 1).unwrap();
    for (path, kind, stage) in [
        (scratch.path("missing.so"), ErrorKind::Missing, Stage::Read),
        (scratch.path("pipe.so"), ErrorKind::Unreadable, Stage::Read),
        (scratch.path("huge.so"), ErrorKind::TooLarge, Stage::Read),
        (scratch.write("empty.so", ""), ErrorKind::Empty, Stage::Verify),
        (scratch.write("page.so", "<html>404</html>"), ErrorKind::Foreign, Stage::Verify),
        ("/bin/sh".into(), ErrorKind::Foreign, Stage::Verify),
        (scratch.library("plain.so", "int x;", &[]), ErrorKind::NotPlugin, Stage::Verify),
        (scratch.library("bad.so", &source("nonsense", "", "0"), &[]), ErrorKind::BadManifest, Stage::Verify),
    ] {
        let error = LibraryFile::read(&path).unwrap_err();
        assert_eq!((error.kind, error.stage(), &error.path), (kind, stage, &path), "{error}");
    }
}

#[test]
fn refuses_every_prefix_and_every_unwritten_tail() {
    let scratch = Scratch::new();
    let whole = fs::read(scratch.plugin("a.so", "", "1", &[])).unwrap();
    // A file that lacks only some of its last section header differs in nothing that is loaded.
    for written in (1..whole.len() - 64).step_by(7) {
        assert_eq!(kind_of(&scratch, &whole[..written]), Some(ErrorKind::Truncated), "{written}");
        let mut padded = whole[..written].to_vec();
        padded.resize(whole.len(), 0);
        assert_eq!(kind_of(&scratch, &padded), Some(ErrorKind::HalfWritten), "{written}");
    }
}

#[test]
fn refuses_a_hole_in_any_block_but_takes_data_that_is_zeros() {
    let scratch = Scratch::new();
    let long_code = r#"__asm__(".text\n.rept 20000\nnop\n.endr");"#;
    let whole = fs::read(scratch.plugin("a.so", long_code, "1", &["-s"])).unwrap();
    for start in (0..whole.len()).step_by(4096) {
        let mut holed = whole.clone();
        holed[start..whole.len().min(start + 4096)].fill(0);
        assert!(holed == whole || kind_of(&scratch, &holed) == Some(ErrorKind::HalfWritten), "{start}");
    }
    LibraryFile::read(scratch.plugin("b.so", "char table[100000] = {1};", "table[0]", &[])).unwrap();
}

#[test]
fn survives_any_damaged_byte() {
    let scratch = Scratch::new();
    let whole = fs::read(scratch.plugin("a.so", "", "1", &["-s"])).unwrap();
    let refused = (0..1500).chain(whole.len() - 2000..whole.len()).filter(|&index| {
        let mut damaged = whole.clone();
        damaged[index] ^= 0xff;
        kind_of(&scratch, &damaged).is_some()
    });
    assert!(refused.count() > 100);
}

#[test]
fn shows_but_does_not_load_what_cannot_run_here() {
    let scratch = Scratch::new();
    let with = |name, line| scratch.library(name, &source(&format!("{MANIFEST}{line}"), "", "0"), &[]);
    let mut other_cpu = fs::read(with("cpu.so", "")).unwrap();
    other_cpu[18] = 243;
    for (path, kind, cause) in [
        (scratch.write("cpu.so", other_cpu), ErrorKind::WrongPlatform, "riscv64-linux"),
        (with("abi.so", "abi=99"), ErrorKind::WrongAbi, "ABI 99"),
        (with("abort.so", "panic=abort"), ErrorKind::PanicAborts, "abort"),
        (with("entry.so", "entry=other"), ErrorKind::NoEntry, "`other`"),
    ] {
        let error = scratch.loader().map(&LibraryFile::read(path).unwrap()).unwrap_err();
        assert_eq!(error.kind, kind);
        assert_mentions(error, &[cause]);
    }
}

/// A file of 2,048 bytes with the given fields, and a manifest in the 512 bytes at 1,536.
fn laid_out(fields: &[(usize, &[u8])]) -> Vec<u8> {
    let mut bytes = vec![0; 2048];
    for (offset, field) in fields.iter().chain(&[(1536, &b"tenon-plugin\nabi=1\nname=far\n"[..])]) {
        bytes[*offset..][..field.len()].copy_from_slice(field);
    }
    bytes
}

#[test]
fn reads_the_manifests_of_other_systems() {
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let pe = laid_out(&[
        (0, b"MZ"),
        (60, &[64]),
        (64, b"PE\0\0\x64\x86\x01"),
        (84, b"\xf0\0\x22\x20\x0b\x02"),
        (196, &[16]),
        (328, b".tenon"),
        (336, &words(&[512, 4096, 512, 1536, 0, 0, 0, 0x4000_0040])),
    ]);
    let mach_o = laid_out(&[
        (0, &words(&[0xfeed_facf, 0x0100_000c, 0, 6, 1, 152, 0, 0, 0x19, 152])),
        (40, b"__DATA"),
        (56, &words(&[0, 0, 2048, 0, 0, 0, 2048, 0, 3, 3, 1])),
        (104, b"__tenon"),
        (120, b"__DATA"),
        (136, &words(&[1536, 0, 512, 0, 1536])),
    ]);
    let header = [0xcafe_babe, 1, 0x0100_000c, 0, 28, 2048, 0].map(u32::to_be_bytes);
    let universal = [header.as_flattened(), &mach_o].concat();
    let scratch = Scratch::new();
    for (bytes, format, platform) in [
        (pe, Format::Pe, "x86_64-windows"),
        (mach_o, Format::MachO, "aarch64-macos"),
        (universal, Format::MachO, "aarch64-macos"),
    ] {
        let file = LibraryFile::read(scratch.write("far.dll", &bytes)).unwrap();
        assert_eq!((file.manifest().name.as_str(), file.platform().format), ("far", format));
        assert_mentions(file.check_loadable().unwrap_err(), &[platform]);
        assert_eq!(kind_of(&scratch, &bytes[..1600]), Some(ErrorKind::Truncated));
    }
}
