//! What makes the compiler's errors about a service point at the author's line, and say what to write.

use crate::method::Method;
use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

/// Errors and backtraces in `code` then point at `place`, and not at the attribute.
pub fn located(code: TokenStream, place: Span) -> TokenStream {
    let relocate = |mut token: TokenTree| {
        let span = token.span().located_at(place);
        if let TokenTree::Group(group) = &token {
            token = Group::new(group.delimiter(), located(group.stream(), place)).into();
        }
        token.set_span(span);
        token
    };
    code.into_iter().map(relocate).collect()
}

/// Says in one error what a type that is passed by value lacks.
pub fn passable(methods: &[Method]) -> TokenStream {
    let types = methods.iter().flat_map(|method| method.values().map(|argument| &argument.ty).chain([&method.output]));
    let checks = types.map(|ty| quote_spanned!(ty.span()=> <#ty as __Passable>::check();));
    quote! {
        #[diagnostic::on_unimplemented(
            message = "`{Self}` cannot be passed between plugins",
            label = "a service's arguments and results are encoded with serde",
            note = "add `#[derive(Serialize, Deserialize, JsonSchema)]` to your own type; pass a closure as a `Callback`, and a channel as a `Stream`"
        )]
        #[allow(dead_code)]
        trait __Passable {
            fn check() {}
        }
        #[diagnostic::do_not_recommend]
        impl<T> __Passable for T
        where
            T: ::tenon_sdk::serde::Serialize + ::tenon_sdk::serde::de::DeserializeOwned + ::tenon_sdk::schemars::JsonSchema,
        {
        }
        const _: fn() = || { #(#checks)* };
    }
}
