//! Finds the waterfall listeners in a plugin's function that have forgotten `next`.
//!
//! The compiler would report a closure's arity or an unused variable, and neither says what a waterfall needs.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Error, ExprClosure, Pat, Result};

/// Checks each closure that is written inside `.intercept(…)`.
pub fn check(code: TokenStream) -> Result<()> {
    let tokens = Vec::from_iter(code);
    for (at, token) in tokens.iter().enumerate() {
        let TokenTree::Group(group) = token else { continue };
        if let [.., TokenTree::Punct(dot), TokenTree::Ident(method)] = &tokens[..at]
            && (dot.as_char() == '.' && method == "intercept")
            && let Ok(listener) = syn::parse2(group.stream())
        {
            check_listener(&listener)?;
        }
        check(group.stream())?;
    }
    Ok(())
}

fn check_listener(listener: &ExprClosure) -> Result<()> {
    let Some(next) = listener.inputs.get(1) else {
        let advice = "a waterfall's listener also takes `next`: `async |event: MyEvent, next| next.run(&event).await`";
        return Err(Error::new_spanned(&listener.inputs, advice));
    };
    let next = if let Pat::Type(typed) = next { &*typed.pat } else { next };
    match next {
        Pat::Ident(syn::PatIdent { ident, .. })
            if !ident.to_string().starts_with('_') && !mentions(listener.body.to_token_stream(), ident) =>
        {
            let advice = format!(
                "this listener never calls `{ident}`, so no later listener would run; end it with \
                 `{ident}.run(&event).await`, or write `_{ident}` if it always decides alone"
            );
            Err(Error::new(ident.span(), advice))
        }
        _ => Ok(()),
    }
}

fn mentions(code: TokenStream, name: &Ident) -> bool {
    code.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == *name,
        TokenTree::Group(group) => mentions(group.stream(), name),
        _ => false,
    })
}
