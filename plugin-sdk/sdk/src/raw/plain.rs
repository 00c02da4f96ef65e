//! Plain data: borrowed for one call and never copied.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::marker::PhantomData;
use tenon_abi as abi;

/// Data without pointers, whose layout is the same for every compiler. A service's method can take it by reference,
/// alone or as a slice, at no cost.
///
/// Numbers and arrays are plain. For a `#[repr(C)]` struct of them, turn on the `abi_stable` feature and derive
/// `StableAbi` and `Plain`.
///
/// # Safety
/// The type holds no pointer, and two types with the same `LAYOUT` can be read as each other.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not plain data, so it cannot be lent to another plugin",
    note = "take it by value, which encodes it with serde; or derive `StableAbi` and `Plain` on a `#[repr(C)]` struct of numbers"
)]
pub unsafe trait Plain: Copy + Send + Sync + Serialize + DeserializeOwned + JsonSchema + 'static {
    /// A hash of the layout.
    const LAYOUT: u64;
    /// The layout, for people.
    fn layout() -> String;
}

/// FNV-1a. Selectors are made of it, so it is a part of the ABI.
pub const fn hash(text: &str) -> u64 {
    feed(0xcbf2_9ce4_8422_2325, text.as_bytes())
}

/// Continues a hash with a number.
pub const fn mix(hash: u64, number: u64) -> u64 {
    feed(hash, &number.to_le_bytes())
}

const fn feed(mut hash: u64, mut bytes: &[u8]) -> u64 {
    while let [byte, rest @ ..] = bytes {
        hash = (hash ^ *byte as u64).wrapping_mul(0x100_0000_01b3);
        bytes = rest;
    }
    hash
}

/// One lent argument.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Lent<'a>(abi::Plain, PhantomData<&'a ()>);

// SAFETY: it stands for a number or a shared reference to plain data.
unsafe impl Send for Lent<'_> {}
// SAFETY: as above.
unsafe impl Sync for Lent<'_> {}

/// A type that a method can take as a plain argument.
///
/// # Safety
/// `read` gives back what `lend` was given, for any type with the same `LAYOUT`.
#[diagnostic::on_unimplemented(
    message = "a service's method cannot take `{Self}`",
    note = "only `&str`, and references to and slices of plain data, can be lent; take anything else by value"
)]
pub unsafe trait PlainArg: Copy + Serialize {
    /// A hash of the layout.
    const LAYOUT: u64;
    /// What a call by name decodes it into.
    type Owned: DeserializeOwned + JsonSchema + Send;
    /// The layout, for people.
    fn layout() -> String;
    /// Puts it into a call.
    fn lend<'a>(self) -> Lent<'a>
    where
        Self: 'a;
    /// # Safety
    /// `plain` must have been lent with the same layout, for as long as the result is used.
    unsafe fn read(plain: abi::Plain) -> Self;
}

/// A result that fits in [`abi::Reply::number`].
pub trait Number: Copy + Send + Serialize + DeserializeOwned + 'static {
    /// A hash of the layout.
    const LAYOUT: u64;
    /// Its bytes, first in the eight.
    fn to_bits(self) -> u64;
    /// The reverse.
    fn from_bits(bits: u64) -> Self;
}

impl Number for () {
    const LAYOUT: u64 = hash("()");

    fn to_bits(self) -> u64 {
        0
    }

    fn from_bits(_: u64) {}
}

macro_rules! numbers {
    ($($number:ty: $to_bytes:expr, $from_bytes:expr;)*) => {$(
        impl Number for $number {
            const LAYOUT: u64 = hash(stringify!($number));

            #[inline(always)]
            fn to_bits(self) -> u64 {
                let mut bits = [0; 8];
                bits[..size_of::<Self>()].copy_from_slice(&$to_bytes(self));
                u64::from_ne_bytes(bits)
            }

            #[inline(always)]
            fn from_bits(bits: u64) -> Self {
                let bits = bits.to_ne_bytes();
                $from_bytes(std::array::from_fn(|index| bits[index]))
            }
        }

        // SAFETY: a number has no pointer, and its name fixes its layout on one target.
        unsafe impl Plain for $number {
            const LAYOUT: u64 = <Self as Number>::LAYOUT;

            fn layout() -> String {
                stringify!($number).into()
            }
        }

        // SAFETY: the bits are the number's own.
        unsafe impl PlainArg for $number {
            const LAYOUT: u64 = <Self as Number>::LAYOUT;
            type Owned = Self;

            fn layout() -> String {
                <Self as Plain>::layout()
            }

            #[inline(always)]
            fn lend<'a>(self) -> Lent<'a> {
                Lent(abi::Plain { number: Number::to_bits(self) }, PhantomData)
            }

            #[inline(always)]
            unsafe fn read(plain: abi::Plain) -> Self {
                // SAFETY: the caller vouches that a number was lent.
                Number::from_bits(unsafe { plain.number })
            }
        }
    )*};
    ($($number:ty),*) => { numbers!($($number: <$number>::to_ne_bytes, <$number>::from_ne_bytes;)*); };
}

numbers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64);
numbers!(bool: (|flag| [u8::from(flag)]), (|byte: [u8; 1]| byte != [0]););

// SAFETY: an array of plain data has no pointer, and its layout follows from its element's and its length.
unsafe impl<T: Plain, const N: usize> Plain for [T; N]
where
    Self: Serialize + DeserializeOwned + JsonSchema,
{
    const LAYOUT: u64 = mix(mix(hash("array"), T::LAYOUT), N as u64);

    fn layout() -> String {
        format!("[{}; {N}]", T::layout())
    }
}

// SAFETY: the address and length are the slice's own.
unsafe impl<T: Plain> PlainArg for &[T] {
    const LAYOUT: u64 = mix(hash("slice"), T::LAYOUT);
    type Owned = Vec<T>;

    fn layout() -> String {
        format!("[{}]", T::layout())
    }

    #[inline(always)]
    fn lend<'a>(self) -> Lent<'a>
    where
        Self: 'a,
    {
        Lent(abi::Plain { data: abi::Bytes { ptr: self.as_ptr().cast(), len: self.len() } }, PhantomData)
    }

    #[inline(always)]
    unsafe fn read(plain: abi::Plain) -> Self {
        // SAFETY: the caller vouches that such a slice was lent; an empty one may have a null address.
        unsafe {
            if plain.data.len == 0 { &[] } else { std::slice::from_raw_parts(plain.data.ptr.cast(), plain.data.len) }
        }
    }
}

// SAFETY: it is lent as a slice of one.
unsafe impl<T: Plain> PlainArg for &T {
    const LAYOUT: u64 = mix(hash("reference"), T::LAYOUT);
    type Owned = T;

    fn layout() -> String {
        T::layout()
    }

    #[inline(always)]
    fn lend<'a>(self) -> Lent<'a>
    where
        Self: 'a,
    {
        std::slice::from_ref(self).lend()
    }

    #[inline(always)]
    unsafe fn read(plain: abi::Plain) -> Self {
        // SAFETY: the caller vouches that such a reference was lent.
        unsafe { &*plain.data.ptr.cast() }
    }
}

// SAFETY: it is lent as its bytes, under a layout that only UTF-8 has.
unsafe impl PlainArg for &str {
    const LAYOUT: u64 = hash("str");
    type Owned = String;

    fn layout() -> String {
        "str".into()
    }

    #[inline(always)]
    fn lend<'a>(self) -> Lent<'a>
    where
        Self: 'a,
    {
        self.as_bytes().lend()
    }

    #[inline(always)]
    unsafe fn read(plain: abi::Plain) -> Self {
        // SAFETY: the caller vouches that a string was lent.
        unsafe { std::str::from_utf8_unchecked(plain.data.as_slice()) }
    }
}

/// A struct's layout as `abi_stable` records it, by field names and types.
#[cfg(feature = "abi_stable")]
pub fn stable_layout<T: abi_stable::StableAbi>() -> String {
    use abi_stable::type_layout::{TLData, TypeLayout};
    fn spell(layout: &'static TypeLayout) -> String {
        let TLData::Struct { fields } = layout.data() else { return layout.full_type().to_string() };
        let fields: Vec<_> =
            fields.iter().map(|field| format!("{}: {}", field.name(), spell(field.layout()))).collect();
        format!("{{{}}} ({} bytes)", fields.join(", "), layout.size())
    }
    spell(T::LAYOUT)
}
