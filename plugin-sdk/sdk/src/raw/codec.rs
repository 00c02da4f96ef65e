//! Values: MessagePack in JSON's data model, with handles beside the bytes.
//!
//! Serde has no way to pass a context along, so the value that is being encoded or decoded is found through a
//! thread-local.

use super::handle::Handle;
use super::reader::{self, NIL, Reader};
use crate::error::error;
use crate::{Context, ErrorKind, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::ptr;
use tenon_abi as abi;

struct Ambient<'a> {
    context: Option<&'a Context>,
    received: &'a [*const abi::Handle],
    sent: Option<&'a RefCell<Vec<Handle>>>,
}

thread_local! {
    static AMBIENT: Cell<*const Ambient<'static>> = const { Cell::new(ptr::null()) };
}

impl Ambient<'_> {
    #[inline(always)]
    fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore<'a>(&'a Cell<*const Ambient<'static>>, *const Ambient<'static>);
        impl Drop for Restore<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.set(self.1);
            }
        }
        AMBIENT.with(|ambient| {
            let _restore = Restore(ambient, ambient.replace(ptr::from_ref(self).cast()));
            work()
        })
    }

    fn with<T>(read: impl FnOnce(&Ambient<'_>) -> Option<T>) -> Result<T, &'static str> {
        // SAFETY: it is set only while `during` is further up this thread's stack.
        let ambient = unsafe { AMBIENT.get().as_ref() };
        ambient.and_then(read).ok_or("a callback or stream can only be passed to or from another plugin")
    }
}

/// The context on whose behalf a value is being encoded or decoded.
pub fn ambient_context() -> Result<Context, &'static str> {
    Ambient::with(|ambient| ambient.context.cloned())
}

/// An encoded value.
#[derive(Default)]
pub struct Encoded {
    bytes: Buffer,
    handles: Vec<Handle>,
}

impl Encoded {
    /// Callbacks and streams in `value` come to belong to `context`; without one they are an error.
    #[inline]
    pub fn new<T: Serialize + ?Sized>(context: Option<&Context>, value: &T) -> Result<Self> {
        let mut encoded = Self::default();
        encoded.write(context, value)?;
        Ok(encoded)
    }

    #[inline]
    pub(crate) fn write<T: Serialize + ?Sized>(&mut self, context: Option<&Context>, value: &T) -> Result<()> {
        let sent = RefCell::default();
        Ambient { context, received: &[], sent: Some(&sent) }.during(|| self.write_bytes(value))?;
        self.handles = sent.into_inner();
        Ok(())
    }

    /// For a type that owns all that is in it. If it needs no dropping it holds no handle, which saves a visit to the
    /// thread-local; in a library that costs as much as the rest of a call.
    #[inline(always)]
    pub(crate) fn write_owned<T: Serialize>(&mut self, context: Option<&Context>, value: &T) -> Result<()> {
        if std::mem::needs_drop::<T>() { self.write(context, value) } else { self.write_bytes(value) }
    }

    #[inline(always)]
    fn write_bytes<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let mut writer = rmp_serde::Serializer::new(&mut self.bytes).with_struct_map().with_human_readable();
        value.serialize(&mut writer).map_err(|cause| error(ErrorKind::Invalid, cause))?;
        if self.bytes() == [NIL] {
            self.bytes.length = 0;
        }
        Ok(())
    }

    /// One map with the entries of this one, which has no handles, and those of `values`.
    pub fn joined(self, values: Self) -> Self {
        const MAP_32: u8 = 0xdf;
        let ((count, entries), (more, rest)) = (reader::map_entries(self.bytes()), reader::map_entries(values.bytes()));
        let long = [&[MAP_32], &(count + more).to_be_bytes()[..], entries, rest].concat();
        Self { bytes: Buffer { long, length: SHORT + 1, ..Buffer::default() }, handles: values.handles }
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        self.bytes.as_slice()
    }

    #[inline(always)]
    pub(crate) fn lend(&self) -> abi::Value {
        // Copying an empty list's two words at once would stall on the stores that have just written them.
        if self.handles.is_empty() {
            return abi::Value::new(self.bytes());
        }
        abi::Value {
            bytes: abi::Bytes::new(self.bytes()),
            handles: self.handles.as_ptr().cast(),
            handle_count: self.handles.len(),
        }
    }
}

/// Bytes that stay on the stack while they are few. The encoder writes a few at a time, and each such write has to
/// compile to a plain store.
struct Buffer {
    short: [MaybeUninit<u8>; SHORT],
    /// How much of `short` is written, or more than it holds once the bytes are in `long`.
    length: usize,
    long: Vec<u8>,
}

const SHORT: usize = 96;

impl Default for Buffer {
    #[inline(always)]
    fn default() -> Self {
        Self { short: [MaybeUninit::uninit(); SHORT], length: 0, long: Vec::new() }
    }
}

impl Buffer {
    #[inline(always)]
    fn as_slice(&self) -> &[u8] {
        // SAFETY: `write_all` has initialised that many.
        self.short
            .get(..self.length)
            .map_or(&self.long, |short| unsafe { std::slice::from_raw_parts(short.as_ptr().cast(), short.len()) })
    }

    #[inline(never)]
    fn write_long(&mut self, bytes: &[u8]) {
        if self.length <= SHORT {
            let mut long = Vec::with_capacity(4 * SHORT + bytes.len());
            long.extend_from_slice(self.as_slice());
            (self.long, self.length) = (long, SHORT + 1);
        }
        self.long.extend_from_slice(bytes);
    }
}

impl std::io::Write for Buffer {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline(always)]
    fn write_all(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        let end = self.length + bytes.len();
        match self.short.get_mut(self.length..end) {
            Some(room) => {
                room.iter_mut().zip(bytes).for_each(|(slot, byte)| _ = slot.write(*byte));
                self.length = end;
            }
            None => self.write_long(bytes),
        }
        Ok(())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// # Safety
/// `value` must be null or a valid value from the host.
#[inline(always)]
pub unsafe fn decode<T: DeserializeOwned>(context: Option<&Context>, value: *const abi::Value) -> Result<T> {
    // SAFETY: the caller vouches for the value.
    let (bytes, received) = unsafe { abi::Value::parts(value) };
    let decoded = if received.is_empty() {
        read(bytes)
    } else {
        Ambient { context, received, sent: None }.during(|| read(bytes))
    };
    decoded.map_err(|cause| error(ErrorKind::Invalid, cause))
}

/// Decodes bytes that come with no handles.
#[inline(always)]
pub fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, reader::Error> {
    let bytes: &[u8] = if bytes.is_empty() { &[NIL] } else { bytes };
    T::deserialize(&mut Reader::new(bytes))
}

#[derive(Serialize, Deserialize)]
struct Reference {
    #[serde(rename = "$handle")]
    index: usize,
}

impl Serialize for Handle {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let add = |ambient: &Ambient<'_>| {
            let mut sent = ambient.context.and(ambient.sent)?.borrow_mut();
            sent.push(self.clone());
            Some(Reference { index: sent.len() - 1 })
        };
        Ambient::with(add).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Handle {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Reference { index } = Reference::deserialize(deserializer)?;
        // SAFETY: the host lent these handles with the value that is being decoded.
        Ambient::with(|ambient| unsafe { Self::retain(*ambient.received.get(index)?) })
            .map_err(serde::de::Error::custom)
    }
}
