//! One method of a service, sorted into what is lent and what is encoded.

use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Attribute, Error, FnArg, GenericArgument, Ident, Pat, PathArguments, PathSegment, Result, ReturnType, TraitItemFn,
    Type,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Passing {
    Number,
    Reference,
    Value,
    Caller,
}

pub struct Argument {
    pub ident: Ident,
    pub ty: Type,
    pub passing: Passing,
}

pub struct Method {
    pub docs: Vec<Attribute>,
    pub ident: Ident,
    pub name: String,
    pub is_async: bool,
    pub arguments: Vec<Argument>,
    /// The result, without the `Result` around it.
    pub output: Type,
    pub is_fallible: bool,
}

impl Method {
    pub fn parse(method: &TraitItemFn) -> Result<Self> {
        let signature = &method.sig;
        if !signature.generics.params.is_empty() {
            return Err(Error::new(
                signature.generics.span(),
                "a service's method cannot have type or lifetime parameters",
            ));
        }
        if signature.receiver().is_none_or(|receiver| receiver.reference.is_none() || receiver.mutability.is_some()) {
            let advice = "a service's method takes `&self`, since it is called from several threads; keep what changes in a `Mutex`";
            return Err(Error::new(signature.receiver().map_or(signature.ident.span(), Spanned::span), advice));
        }
        if signature.ident == "provide" {
            return Err(Error::new(
                signature.ident.span(),
                "`provide` is taken by the service's handle; choose another name",
            ));
        }
        let typed = signature
            .inputs
            .iter()
            .filter_map(|input| if let FnArg::Typed(typed) = input { Some(typed) } else { None });
        let arguments = typed.map(|typed| match &*typed.pat {
            Pat::Ident(pattern) => {
                Ok(Argument { ident: pattern.ident.clone(), ty: (*typed.ty).clone(), passing: passing(&typed.ty)? })
            }
            other => Err(Error::new(
                other.span(),
                "give the parameter a plain name; callers that use JSON pass it by that name",
            )),
        });
        let declared = match &signature.output {
            ReturnType::Default => syn::parse_quote!(()),
            ReturnType::Type(_, ty) => (**ty).clone(),
        };
        let inner = wrapped_in("Result", &declared).cloned();
        let output = inner.clone().unwrap_or(declared);
        if matches!(output, Type::Reference(_) | Type::ImplTrait(_)) {
            return Err(Error::new(
                output.span(),
                "a result must be owned: a `String`, a `Vec`, a `Stream` or any serde type",
            ));
        }
        Ok(Self {
            docs: method.attrs.iter().filter(|attribute| attribute.path().is_ident("doc")).cloned().collect(),
            ident: signature.ident.clone(),
            name: signature.ident.unraw().to_string(),
            is_async: signature.asyncness.is_some(),
            arguments: arguments.collect::<Result<_>>()?,
            output,
            is_fallible: inner.is_some(),
        })
    }

    pub fn plain(&self) -> impl Iterator<Item = &Argument> + Clone {
        self.arguments.iter().filter(|argument| matches!(argument.passing, Passing::Number | Passing::Reference))
    }

    pub fn values(&self) -> impl Iterator<Item = &Argument> + Clone {
        self.arguments.iter().filter(|argument| argument.passing == Passing::Value)
    }

    /// The arguments that a caller passes.
    pub fn passed(&self) -> impl Iterator<Item = &Argument> + Clone {
        self.arguments.iter().filter(|argument| argument.passing != Passing::Caller)
    }

    pub fn returns_number(&self) -> bool {
        is_number(&self.output) || matches!(&self.output, Type::Tuple(tuple) if tuple.elems.is_empty())
    }

    /// Whether a call with a selector saves anything over one by name.
    pub fn has_selector(&self) -> bool {
        self.plain().next().is_some() || (self.returns_number() && self.values().next().is_none())
    }
}

fn passing(ty: &Type) -> Result<Passing> {
    match ty {
        Type::Reference(reference) if reference.mutability.is_some() => Err(Error::new(
            ty.span(),
            "a service's method cannot take `&mut`; take the value and return the changed one",
        )),
        Type::Reference(reference) if reference.lifetime.is_some() => {
            Err(Error::new(ty.span(), "an argument is lent for one call only; remove the lifetime"))
        }
        Type::Reference(_) => Ok(Passing::Reference),
        Type::ImplTrait(_) => {
            Err(Error::new(ty.span(), "a service's method needs a concrete type; for a closure use `Callback`"))
        }
        _ if is_number(ty) => Ok(Passing::Number),
        _ if last_segment(ty).is_some_and(|segment| segment.ident == "Caller") => Ok(Passing::Caller),
        _ => Ok(Passing::Value),
    }
}

fn last_segment(ty: &Type) -> Option<&PathSegment> {
    if let Type::Path(path) = ty { path.path.segments.last() } else { None }
}

fn is_number(ty: &Type) -> bool {
    const NUMBERS: [&str; 13] =
        ["bool", "u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize", "f32", "f64"];
    matches!(ty, Type::Path(path) if NUMBERS.iter().any(|number| path.path.is_ident(number)))
}

/// The `T` of `Wrapper<T, …>`.
pub fn wrapped_in<'a>(wrapper: &str, ty: &'a Type) -> Option<&'a Type> {
    let PathArguments::AngleBracketed(arguments) =
        &last_segment(ty).filter(|segment| segment.ident == wrapper)?.arguments
    else {
        return None;
    };
    if let GenericArgument::Type(inner) = arguments.args.first()? { Some(inner) } else { None }
}
