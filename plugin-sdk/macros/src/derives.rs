//! `Event`, `Entry`, `Plain`, and the way to serde's derives.

use crate::parse_name;
use proc_macro2::{TokenStream, TokenTree};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Result, Type};

pub fn event(item: DeriveInput) -> Result<TokenStream> {
    let (mut name, mut mode, mut is_gate) = (None, None, false);
    for attribute in item.attrs.iter().filter(|attribute| attribute.path().is_ident("event")) {
        attribute.parse_nested_meta(|option| {
            let output = || option.value().and_then(|value| value.parse::<Type>());
            let answer = || match output()? {
                Type::Tuple(unit) if unit.elems.is_empty() => Err(Error::new(
                    unit.span(),
                    "`Some(())` would read as no answer; use `bool`, or `serial` without a type",
                )),
                answer => Ok(answer),
            };
            let chosen = match option.path.require_ident()?.to_string().as_str() {
                "name" => return parse_name(&option).map(|parsed| name = Some(parsed)),
                "gate" => {
                    is_gate = true;
                    return Ok(());
                }
                "emit" => (quote!(Emit), quote!(())),
                "parallel" => (quote!(Parallel), quote!(())),
                "serial" if !option.input.peek(syn::Token![=]) => (quote!(Serial), quote!(())),
                "serial" => answer().map(|answer| (quote!(Serial), quote!(::core::option::Option<#answer>)))?,
                "bail" => answer().map(|answer| (quote!(Bail), quote!(::core::option::Option<#answer>)))?,
                "waterfall" => output().map(|result| (quote!(Waterfall), quote!(#result)))?,
                _ => {
                    return Err(option
                        .error("expected `name`, `gate`, `parallel`, `serial = T`, `bail = T` or `waterfall = T`"));
                }
            };
            mode.replace(chosen).map_or(Ok(()), |_| Err(option.error("an event has one mode")))
        })?;
    }
    let name = name.ok_or_else(|| Error::new(item.ident.span(), "name the event: `#[event(name = \"…\")]`"))?;
    let (mode, output) = mode.unwrap_or((quote!(Emit), quote!(())));
    let (ident, (impl_generics, generics, bounds)) = (&item.ident, item.generics.split_for_impl());
    Ok(quote! {
        impl #impl_generics ::tenon_sdk::Event for #ident #generics #bounds {
            const NAME: &'static str = #name;
            const IS_GATE: bool = #is_gate;
            type Mode = ::tenon_sdk::mode::#mode;
            type Output = #output;
        }
    })
}

pub fn entry(item: DeriveInput) -> Result<TokenStream> {
    let mut registry = None;
    for attribute in item.attrs.iter().filter(|attribute| attribute.path().is_ident("entry")) {
        attribute.parse_nested_meta(|option| match option.path.is_ident("registry") {
            true => parse_name(&option).map(|name| registry = Some(name)),
            false => Err(option.error("expected `registry = \"…\"`")),
        })?;
    }
    let registry =
        registry.ok_or_else(|| Error::new(item.ident.span(), "name the registry: `#[entry(registry = \"…\")]`"))?;
    let (ident, (impl_generics, generics, bounds)) = (&item.ident, item.generics.split_for_impl());
    Ok(quote! {
        impl #impl_generics ::tenon_sdk::Entry for #ident #generics #bounds {
            const REGISTRY: &'static str = #registry;
        }
    })
}

/// A derive cannot add `#[serde(crate = …)]` to its item. So serde is shown a copy that has it, and the copy is then
/// discarded, which leaves serde's code to name the original.
pub fn serde(derive: &str, item: &DeriveInput) -> TokenStream {
    let options = item.attrs.iter().filter(|attribute| attribute.path().is_ident("serde"));
    let mut words = options.filter_map(|attribute| attribute.meta.require_list().ok()).flat_map(|it| it.tokens.clone());
    let is_placed = words.any(|word| matches!(word, TokenTree::Ident(word) if word == "crate"));
    let (derive, place) =
        (format_ident!("{derive}"), (!is_placed).then(|| quote!(#[serde(crate = "::tenon_sdk::serde")])));
    quote! {
        #[derive(::tenon_sdk::serde::#derive)]
        #[::tenon_sdk::__private::discard]
        #place
        #item
    }
}

pub fn plain(item: DeriveInput) -> Result<TokenStream> {
    let ident = &item.ident;
    let (Data::Struct(data), true) = (&item.data, item.generics.params.is_empty()) else {
        return Err(Error::new(ident.span(), "only a struct without generics can be plain data"));
    };
    let fields = data.fields.members().zip(&data.fields).map(|(member, field)| {
        let (name, ty) = (quote!(#member).to_string(), &field.ty);
        let layout = quote_spanned!(ty.span()=> <#ty as ::tenon_sdk::Plain>::LAYOUT);
        quote!(let layout = mix(mix(mix(layout, hash(#name)), ::core::mem::offset_of!(#ident, #member) as u64), #layout);)
    });
    Ok(quote! {
        // SAFETY: each field is plain, and the hash covers the size, the alignment and each field's place and layout.
        unsafe impl ::tenon_sdk::Plain for #ident {
            const LAYOUT: u64 = {
                use ::tenon_sdk::__private::{hash, mix};
                let layout = mix(mix(hash("struct"), size_of::<#ident>() as u64), align_of::<#ident>() as u64);
                #(#fields)*
                layout
            };

            fn layout() -> ::std::string::String {
                ::tenon_sdk::__private::stable_layout::<Self>()
            }
        }
    })
}
