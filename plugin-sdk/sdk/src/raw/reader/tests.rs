use super::MAX_DEPTH;
use crate::raw::codec::{Encoded, read};
use fastrand::Rng;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Unit;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Bare,
    Wrapped(Box<Shape>),
    Pair(i8, char),
    Named { width: f32 },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Tagged {
    Some { shape: Shape },
    None,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Everything {
    unit: (Unit, ()),
    numbers: (u8, u16, u32, u64, i16, i32, i64, u128, i128, f64, bool),
    shapes: Vec<Shape>,
    by_number: BTreeMap<i32, Option<String>>,
    bytes: std::ffi::CString,
    address: std::net::Ipv4Addr,
    tagged: Vec<Tagged>,
    tree: Value,
}

fn encoded(value: &impl Serialize) -> Vec<u8> {
    Encoded::new(None, value).unwrap().bytes().to_vec()
}

/// Around each size at which the marker changes.
fn length(random: &mut Rng) -> usize {
    [0, 1, 15, 16, 31, 32, 255, 256][random.usize(..8)]
}

fn tree(random: &mut Rng, depth: u32) -> Value {
    match random.u8(..if depth == 0 { 6 } else { 8 }) {
        0 => Value::Null,
        1 => json!(random.bool()),
        2 => json!(random.u64(..) >> random.u8(..64)),
        3 => json!(random.i64(..) >> random.u8(..64)),
        4 => json!(random.f64() * 1e9),
        5 => json!(String::from_iter((0..length(random)).map(|_| random.choice(['a', '榫', '\0']).unwrap()))),
        6 => Value::from_iter((0..length(random) % 40).map(|_| tree(random, depth - 1))),
        _ => Value::from_iter((0..length(random) % 40).map(|key| (key.to_string(), tree(random, depth - 1)))),
    }
}

fn everything(random: &mut Rng) -> Everything {
    let (wide, signed) = (random.u128(..) >> random.u8(..128), random.i64(..) >> random.u8(..64));
    let (small, large) = ((wide as u8, wide as u16, wide as u32, wide as u64), (signed as i16, signed as i32));
    let shapes = [Shape::Bare, Shape::Pair(signed as i8, random.char(..)), Shape::Named { width: random.f32() }];
    Everything {
        unit: (Unit, ()),
        numbers: (small.0, small.1, small.2, small.3, large.0, large.1, signed, wide, !wide as i128, 0.1, true),
        shapes: shapes.into_iter().chain([Shape::Wrapped(Shape::Bare.into())]).collect(),
        by_number: [(large.1, None), (-1, Some("x".repeat(length(random))))].into(),
        bytes: std::ffi::CString::new(vec![0xff; length(random)]).unwrap(),
        address: (wide as u32).into(),
        tagged: vec![Tagged::None, Tagged::Some { shape: Shape::Pair(-1, 'a') }],
        tree: tree(random, 2),
    }
}

#[test]
fn what_is_written_is_read_back() {
    for seed in 0..300 {
        let value = everything(&mut Rng::with_seed(seed));
        assert_eq!(read::<Everything>(&encoded(&value)).unwrap(), value, "seed {seed}");
        assert_eq!(read::<(IgnoredAny, u8)>(&encoded(&(value, 7))).unwrap().1, 7, "seed {seed}");
    }
    let long = (vec![1u8; 1 << 16], "x".repeat(1 << 16), BTreeMap::from_iter((0..1u32 << 16).map(|key| (key, ()))));
    assert!(read(&encoded(&long)).is_ok_and(|back| long == back));
}

#[test]
fn damaged_bytes_are_refused_or_read_as_the_reference_reads_them() {
    for seed in 0..2000 {
        let mut random = Rng::with_seed(seed);
        let mut bytes = encoded(&[tree(&mut random, 1), tree(&mut random, 1)]);
        assert!(read::<Value>(&bytes[..random.usize(1..bytes.len())]).is_err(), "seed {seed}");
        let at = random.usize(..bytes.len());
        bytes[at] = random.u8(..);
        assert_eq!(read::<Value>(&bytes).ok(), rmp_serde::from_slice(&bytes).ok(), "seed {seed}");
        assert!(read::<Everything>(&bytes).is_err(), "seed {seed}");
    }
}

#[test]
fn an_error_says_what_was_found() {
    fn refusal<T: DeserializeOwned>(bytes: &[u8]) -> String {
        read::<T>(bytes).err().unwrap().to_string()
    }
    assert_eq!(refusal::<u8>(&encoded(&"7")), "invalid type: string \"7\", expected u8");
    assert_eq!(refusal::<u128>(&encoded(&-1)), "invalid value: integer `-1`, expected u128");
    assert_eq!(refusal::<(u8,)>(&encoded(&[1, 2])), "invalid length 2, expected 1 items");
    assert_eq!(refusal::<Shape>(&encoded(&"Pair")), "invalid type: unit variant, expected a variant with content");
    assert_eq!(refusal::<Vec<u64>>(&[0xdd, 0xff, 0xff, 0xff, 0xff]), "the value is cut short");
    assert_eq!(refusal::<String>(&[0xa1, 0xff]), "a string is not UTF-8");
}

#[test]
fn nesting_is_limited() {
    let nested = |depth: u32| [vec![0x91; depth as usize], vec![0]].concat();
    assert!(read::<Value>(&nested(MAX_DEPTH)).is_ok());
    assert!(read::<Value>(&nested(MAX_DEPTH + 1)).unwrap_err().to_string().contains("the limit"));
    assert!(read::<IgnoredAny>(&nested(1 << 20)).is_ok());
}
