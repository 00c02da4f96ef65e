//! Which changes of a type are compatible, by the contracts that the SDK really writes.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use tenon_runtime::{Edit, Mount, Runtime};
use tenon_sdk::prelude::*;
use tenon_sdk::serde_json::Value;

/// Mounts a consumer that reads `Read` from a provider that returns `Written`.
macro_rules! outcome {
    ($written:ty => $read:ty) => {{
        mod provider {
            use super::*;

            #[tenon_sdk::service(name = "source")]
            pub trait SourceService {
                fn get(&self) -> Result<$written>;
            }

            impl SourceService for PhantomData<()> {
                fn get(&self) -> Result<$written> {
                    bail!("only its type matters")
                }
            }

            #[tenon_sdk::plugin(name = "provider", provides(Source))]
            fn apply(ctx: Context) -> Result<()> {
                Source::provide(&ctx, PhantomData).map(drop)
            }
        }
        mod consumer {
            use super::*;

            #[tenon_sdk::service(name = "source")]
            pub trait SourceService {
                fn get(&self) -> $read;
            }

            #[tenon_sdk::plugin(name = "consumer")]
            fn apply(_source: Source) -> Result<()> {
                Ok(())
            }
        }
        let mounts = [Mount::linked("provider", provider::PLUGIN), Mount::linked("consumer", consumer::PLUGIN)];
        Runtime::builder().start().unwrap().edit(mounts.map(Edit::Mount)).map(drop).map_err(|problem| problem.cause)
    }};
}

macro_rules! fits {
    ($written:ty => $read:ty) => {
        assert_eq!(outcome!($written => $read), Ok(()))
    };
}

macro_rules! refused {
    ($written:ty => $read:ty, $cause:literal) => {
        crate::support::assert_mentions(outcome!($written => $read).unwrap_err(), &["`source.get`", $cause])
    };
}

macro_rules! types {
    ($($item:item)*) => { $(#[derive(Serialize, Deserialize, JsonSchema)] $item)* };
}

types! {
    pub struct Point { x: u32 }
    pub struct Labelled { x: u32, label: Option<String>, #[serde(default)] tags: Vec<String> }
    pub struct Solid { x: u32, z: u32 }
    #[serde(deny_unknown_fields)]
    pub struct Strict { x: u32 }
    pub struct Größe<T>(T);
    pub struct Tree<T> { leaf: T, children: Vec<Tree<T>>, parent: Option<Box<Tree<T>>> }
    pub enum Two { A, B }
    pub enum Three {
        A,
        /// A comment gives a variant a schema of its own.
        B,
        C,
    }
    pub enum Figure<T> { None, Line(u8), Dot(T) }
    pub enum Sketch { None, Line(u8) }
    #[serde(tag = "type")]
    pub enum Message<T> { Stop, Move(T) }
    #[serde(tag = "type")]
    pub enum Renamed { Stop, Go(Point) }
    pub struct Envelope<T> { id: T, #[serde(flatten)] message: Message<Point> }
    #[serde(untagged)]
    pub enum TextOrNumber { Text(String), Number(u64) }
}

#[test]
fn nested_structs() {
    fits!(Vec<(Point, Labelled)> => Vec<(Labelled, Point)>);
    refused!(BTreeMap<String, Vec<Point>> => BTreeMap<String, Vec<Solid>>, "requires `result[][].z`");
    refused!(BTreeMap<u32, Point> => BTreeMap<u32, Solid>, "requires `result[].z`");
    refused!(Solid => Strict, "sends `result.z`, which the consumer refuses");
    refused!(Größe<Größe<Point>> => Größe<Größe<Solid>>, "requires `result.z`");
    refused!((u8, u8, u8) => (u8, u8), "array of 3 for the provider and array of 2");
}

#[test]
fn optional_and_untyped_values() {
    fits!((Point, Option<String>, Option<u8>, Point) => (Option<Point>, Option<Größe<String>>, Option<f64>, Value));
    refused!(Option<Point> => Point, "`result` is object or null for the provider and object");
    refused!(Value => String, "any value");
}

#[test]
fn enums() {
    fits!((Two, Three, Sketch, Message<Solid>, u8) => (Three, String, Figure<Point>, Message<Point>, TextOrNumber));
    refused!(Three => Two, "may send \"C\" as `result`");
    refused!(String => Two, "`result` is string for the provider");
    refused!(Figure<Point> => Sketch, "may send \"Dot\" as `result`");
    refused!(Figure<Point> => Figure<Solid>, "requires `result.Dot.z`");
    refused!(Message<Point> => Message<Solid>, "requires `result.z`");
    refused!(Renamed => Message<Point>, "may send \"Go\"");
    refused!(Envelope<String> => Envelope<u32>, "`result.id` is string");
}

#[test]
fn streams() {
    fits!(Stream<Solid> => Stream<Labelled>);
    refused!(Stream<Point> => Stream<Solid>, "requires `result[].z`");
    refused!(Stream<u8> => Vec<u8>, "a stream for the provider and array");
}

#[test]
fn recursive_types() {
    fits!(Tree<u8> => Tree<i16>);
    refused!(Tree<u16> => Tree<i16>, "leaf` is integer (uint16) for the provider and integer (int16)");
}
