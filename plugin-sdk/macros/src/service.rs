//! The `service` attribute: a trait for providers, a handle for consumers, and the code between them.

use crate::advice::{located, passable};
use crate::method::{Argument, Method, Passing, wrapped_in};
use crate::parse_name;
use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Error, Ident, ItemTrait, LitStr, Result, ReturnType, TraitItem, parse_quote};

pub fn expand(options: TokenStream, definition: TokenStream) -> Result<TokenStream> {
    let mut definition: ItemTrait = syn::parse2(definition)?;
    let (mut name, mut version, mut rebindable) = (None, "1.0".to_owned(), false);
    let stem = definition.ident.to_string().strip_suffix("Service").filter(|stem| !stem.is_empty()).map(str::to_owned);
    let mut handle = stem.map(|stem| Ident::new(&stem, definition.ident.span()));
    let parser = syn::meta::parser(|option| {
        match option.path.require_ident()?.to_string().as_str() {
            "name" => name = Some(parse_name(&option)?),
            "version" => version = parse_version(option.value()?.parse()?)?,
            "rebindable" => rebindable = true,
            "handle" => handle = Some(option.value()?.parse()?),
            _ => return Err(option.error("expected `name`, `version`, `rebindable` or `handle`")),
        }
        Ok(())
    });
    parser.parse2(options)?;
    let ident = definition.ident.clone();
    let name = name.ok_or_else(|| Error::new(ident.span(), "name the service: `#[service(name = \"…\")]`"))?;
    let handle = handle.ok_or_else(|| {
        Error::new(ident.span(), format!("name the trait `{ident}Service`; `{ident}` will be its handle"))
    })?;
    if !definition.generics.params.is_empty() {
        return Err(Error::new(definition.generics.span(), "a service cannot be generic"));
    }
    let methods = definition.items.iter_mut().map(take_method).collect::<Result<Vec<_>>>()?;
    definition.supertraits.extend::<[syn::TypeParamBound; 3]>([
        parse_quote!(Send),
        parse_quote!(Sync),
        parse_quote!('static),
    ]);

    let visibility = &definition.vis;
    let docs = definition.attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let handle_doc =
        format!("A handle to the service `{}`. Take it as a parameter of `apply` to inject it.", name.value());
    let provide_doc =
        format!("Provides the service, which the plugin must name in its attribute: `provides({handle})`.");
    let selectors = methods.iter().filter(|method| method.has_selector()).map(selector);
    let passable = passable(&methods);
    let stubs = methods.iter().map(|method| located(stub(method), method.ident.span()));
    let contracts = methods.iter().map(contract);
    let arm = |method: &Method, selected| located(answer(method, selected), method.ident.span());
    let selected = methods.iter().filter(|method| method.has_selector()).map(|method| arm(method, true));
    let named = methods.iter().map(|method| arm(method, false));
    Ok(quote! {
        #definition

        #(#docs)*
        ///
        #[doc = #handle_doc]
        #[derive(Clone)]
        #visibility struct #handle(::tenon_sdk::__private::Remote);

        const _: () = {
            use ::tenon_sdk::__private as __sdk;
            #passable
            #(#selectors)*

            #[allow(dead_code, clippy::too_many_arguments)]
            impl #handle {
                #[doc = #provide_doc]
                pub fn provide(context: &::tenon_sdk::Context, implementation: impl #ident) -> ::tenon_sdk::Result<::tenon_sdk::Effect> {
                    __sdk::provide::<Self>(context, __Provider(implementation))
                }

                #(#stubs)*
            }

            impl ::tenon_sdk::Service for #handle {
                const NAME: &'static str = #name;
                const VERSION: &'static str = #version;
                const REBINDABLE: bool = #rebindable;

                fn methods(__contract: &mut __sdk::Contract) {
                    #(#contracts)*
                }

                fn from_remote(remote: __sdk::Remote) -> Self {
                    Self(remote)
                }

                fn remote(&self) -> &__sdk::Remote {
                    &self.0
                }
            }

            struct __Provider<T>(T);

            impl<T: #ident> __sdk::Handler for __Provider<T> {
                const FLAGS: u64 = __sdk::abi::Object::SELECTORS;

                fn handle<'a>(&'a self, __call: __sdk::Incoming<'a>) -> __sdk::Answer {
                    match __call.method() {
                        #(#named)*
                        _ => __call.unknown(),
                    }
                }

                #[inline(always)]
                fn enter<'a>(&'a self, __call: __sdk::Incoming<'a>) -> __sdk::Answer {
                    match __call.selector() {
                        #(#selected)*
                        0 => __call.guarded(|__call| self.handle(__call)),
                        _ => __call.by_name(),
                    }
                }
            }
        };
    })
}

fn parse_version(version: LitStr) -> Result<String> {
    match version.value().split_once('.') {
        Some((major, minor)) if major.parse::<u32>().is_ok() && minor.parse::<u32>().is_ok() => Ok(version.value()),
        _ => Err(Error::new(version.span(), "a service's version is `major.minor`, such as \"1.2\"")),
    }
}

/// Parses a method, and makes an `async` one promise a `Send` future.
fn take_method(item: &mut TraitItem) -> Result<Method> {
    let TraitItem::Fn(function) = item else { return Err(Error::new(item.span(), "a service has only methods")) };
    let method = Method::parse(function)?;
    if function.sig.asyncness.take().is_some() {
        let output = if let ReturnType::Type(_, ty) = &function.sig.output { quote!(#ty) } else { quote!(()) };
        function.sig.output = parse_quote!(-> impl ::core::future::Future<Output = #output> + Send);
        function.default = function.default.take().map(|body| parse_quote!({ async move #body }));
    }
    Ok(method)
}

fn selector_ident(method: &Method) -> Ident {
    format_ident!("__SELECT_{}", method.name.to_uppercase())
}

fn selector(method: &Method) -> TokenStream {
    let (ident, name, output) = (selector_ident(method), &method.name, &method.output);
    let arguments = method.plain().map(|Argument { ident, ty, .. }| {
        let (name, layout) = (ident.unraw().to_string(), quote_spanned!(ty.span()=> <#ty as __sdk::PlainArg>::LAYOUT));
        quote!(let selector = __sdk::mix(__sdk::mix(selector, __sdk::hash(#name)), #layout);)
    });
    let result = if method.returns_number() { quote!(<#output as __sdk::Number>::LAYOUT) } else { quote!(0) };
    quote! {
        const #ident: u64 = {
            let selector = __sdk::hash(#name);
            #(#arguments)*
            __sdk::mix(selector, #result) | 1
        };
    }
}

fn contract(method: &Method) -> TokenStream {
    let (name, output) = (&method.name, &method.output);
    let arguments = method.passed().map(|Argument { ident, ty, passing }| {
        let (name, required) = (ident.unraw().to_string(), wrapped_in("Option", ty).is_none());
        match passing {
            Passing::Value => quote_spanned!(ty.span()=> __contract.value::<#ty>(#name, #required);),
            _ => quote_spanned!(ty.span()=> __contract.plain::<#ty>(#name);),
        }
    });
    let result = quote_spanned!(output.span()=> __contract.method::<#output>(#name););
    quote!(#(#arguments)* #result)
}

/// An expression that serializes as a map of these arguments.
fn by_name<'a>(arguments: impl Iterator<Item = &'a Argument> + Clone) -> TokenStream {
    let idents: Vec<_> = arguments.map(|argument| &argument.ident).collect();
    let types: Vec<_> = (0..idents.len()).map(|index| format_ident!("T{index}")).collect();
    quote!({
        #[derive(::tenon_sdk::serde::Serialize)]
        #[serde(crate = "::tenon_sdk::serde")]
        struct __Arguments<#(#types),*> { #(#idents: #types),* }
        __Arguments { #(#idents: &#idents),* }
    })
}

/// The handle's method. It calls with the selector, and by name if the provider wants that.
fn stub(method: &Method) -> TokenStream {
    let Method { docs, ident, name, output, .. } = method;
    let parameters = method.passed().map(|Argument { ident, ty, .. }| quote!(#ident: #ty));
    let (asyncness, wait) = if method.is_async { (quote!(async), quote!(.await)) } else { Default::default() };
    let selected = method.has_selector().then(|| {
        let selector = selector_ident(method);
        let select = format_ident!(
            "select{}{}",
            if method.returns_number() { "_number" } else { "" },
            if method.is_async { "_async" } else { "" }
        );
        let lent = method.plain().map(|argument| &argument.ident);
        let (encode, values) = match method.values().next().map(|_| by_name(method.values())) {
            Some(values) => (quote!(let __values = self.0.encode(&#values)?;), quote!(Some(&__values))),
            None => (quote!(), quote!(None)),
        };
        quote! {
            static __METHOD: __sdk::Method = __sdk::Method::selected(#name, #selector);
            #encode
            let __plain = [#(__sdk::PlainArg::lend(#lent)),*];
            // SAFETY: the selector is made of these arguments' layouts, in this order.
            let __sent = unsafe { __sdk::Sent::selected(&__METHOD, &__plain, #values) };
            if let Some(__result) = self.0.#select(__sent) #wait {
                return __result;
            }
        }
    });
    let all = by_name(method.passed());
    let plain = by_name(method.plain());
    // A stream can be encoded only once.
    let joined = quote!(self.0.encode(&#plain)?.joined(__values));
    let named = match (method.is_async, method.has_selector()) {
        (true, true) if method.values().next().is_some() => {
            quote!(let __all = #joined; self.0.call_async(&__NAMED, &__all).await)
        }
        (false, true) if method.values().next().is_some() => {
            quote!(__sdk::rarely(move || self.0.call_encoded(&__NAMED, &#joined)))
        }
        (true, _) => quote!(let __all = self.0.encode(&#all)?; self.0.call_async(&__NAMED, &__all).await),
        (false, true) => quote!(__sdk::rarely(move || self.0.call(&__NAMED, &#all))),
        (false, false) => quote!(self.0.call(&__NAMED, &#all)),
    };
    quote! {
        #(#docs)*
        #[inline]
        pub #asyncness fn #ident(&self, #(#parameters),*) -> ::tenon_sdk::Result<#output> {
            static __NAMED: __sdk::Method = __sdk::Method::named(#name);
            #selected
            #named
        }
    }
}

/// The provider's match arm for a call with the selector, or for one by name.
fn answer(method: &Method, selected: bool) -> TokenStream {
    let Method { ident, name, .. } = method;
    let decoded: Vec<_> = if selected { method.values().collect() } else { method.passed().collect() };
    let decode = (!decoded.is_empty()).then(|| {
        let idents = decoded.iter().map(|argument| &argument.ident);
        let fields = decoded.iter().map(|Argument { ident, ty, passing }| match (passing, ty) {
            (Passing::Reference, syn::Type::Reference(reference)) => {
                let referent = &reference.elem;
                quote!(#ident: <&'static #referent as __sdk::PlainArg>::Owned)
            }
            _ => quote!(#ident: #ty),
        });
        quote! {
            #[derive(::tenon_sdk::serde::Deserialize)]
            #[serde(crate = "::tenon_sdk::serde")]
            struct __Arguments { #(#fields),* }
            let __Arguments { #(#idents),* } = match __call.named_args() {
                Ok(arguments) => arguments,
                Err(error) => return __call.fail(error),
            };
        }
    });
    let lent = method.plain().filter(|_| selected).enumerate().map(|(index, Argument { ident, ty, .. })| {
        // SAFETY (of the code below): the selector has matched, and the method's signature keeps no reference.
        quote!(let #ident: #ty = unsafe { __call.plain(#index) };)
    });
    let callers =
        method.arguments.iter().filter(|argument| argument.passing == Passing::Caller).map(|argument| &argument.ident);
    let arguments = method.arguments.iter().map(|Argument { ident, passing, .. }| match passing {
        Passing::Reference if !selected => quote!(&#ident),
        _ => quote!(#ident),
    });
    let wait = method.is_async.then(|| quote!(.await));
    let call = quote!(T::#ident(&self.0, #(#arguments),*) #wait);
    let result =
        if method.is_fallible { quote!(#call.map_err(::core::convert::Into::into)) } else { quote!(Ok(#call)) };
    let number = if selected && method.returns_number() { "_number" } else { "" };
    let reply = match (method.is_async, format_ident!("later{number}"), format_ident!("answer{number}")) {
        (true, later, _) => quote!(__call.#later(#name, move || async move { #result })),
        (false, _, answer) => quote!(let __result = #result; __call.#answer(__result)),
    };
    let body = quote!({
        #decode
        #(#lent)*
        #(let #callers = __call.caller();)*
        #reply
    });
    let (selector, name) = (selector_ident(method), syn::LitByteStr::new(name.as_bytes(), ident.span()));
    if selected { quote!(#selector => __call.guarded(move |__call| #body),) } else { quote!(#name => #body) }
}
