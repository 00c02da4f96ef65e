//! The `plugin` attribute.

use crate::parse_name;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, FnArg, ItemFn, LitInt, LitStr, Result, ReturnType, Token, Type};
use tenon_abi::manifest::{MACH_O_SECTION, SECTION};

#[derive(Default)]
struct Options {
    name: Option<LitStr>,
    version: Option<LitStr>,
    provides: Vec<Type>,
    intercepts: Vec<Type>,
    flags: Vec<&'static str>,
    threads: Option<usize>,
    child: bool,
}

impl Options {
    fn parse(tokens: TokenStream) -> Result<Self> {
        let mut options = Self::default();
        let parser = syn::meta::parser(|option| {
            let types = || {
                let list;
                syn::parenthesized!(list in option.input);
                Punctuated::<Type, Token![,]>::parse_terminated(&list)
            };
            match option.path.require_ident()?.to_string().as_str() {
                "name" => options.name = Some(parse_name(&option)?),
                "version" => options.version = Some(option.value()?.parse()?),
                "provides" => options.provides.extend(types()?),
                "intercepts" => options.intercepts.extend(types()?),
                "required" => options.flags.push("required=true"),
                "exclusive" => options.flags.push("exclusive=true"),
                "threads" => options.threads = Some(option.value()?.parse::<LitInt>()?.base10_parse()?),
                "child" => options.child = true,
                "inject" => {
                    return Err(option.error("take the service as a parameter instead; that is what injects it"));
                }
                _ => {
                    let known = "`name`, `version`, `provides(…)`, `intercepts(…)`, `required`, `exclusive`, `threads` or `child`";
                    return Err(option.error(format!("expected {known}")));
                }
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        Ok(options)
    }
}

pub fn expand(options: TokenStream, function: TokenStream) -> Result<TokenStream> {
    let options = Options::parse(options)?;
    let function: ItemFn = syn::parse2(function)?;
    let signature = &function.sig;
    if !signature.generics.params.is_empty() {
        return Err(Error::new(signature.generics.span(), "a plugin's function cannot be generic"));
    }
    let ReturnType::Type(_, result) = &signature.output else {
        return Err(Error::new(
            signature.paren_token.span.close(),
            "a plugin's function returns `Result<()>`; add `-> Result<()>`",
        ));
    };
    let as_param = |input: &FnArg| match input {
        FnArg::Typed(input) => Ok((*input.ty).clone()),
        FnArg::Receiver(receiver) => Err(Error::new(receiver.span(), "a plugin is a free function, without `self`")),
    };
    let types = signature.inputs.iter().map(as_param).collect::<Result<Vec<_>>>()?;
    let params: Vec<_> = types.iter().map(|ty| quote_spanned!(ty.span()=> <#ty as ::tenon_sdk::Param>)).collect();

    let ident = &signature.ident;
    let default_name = if options.child {
        ident.to_string().replace('_', "-")
    } else {
        std::env::var("CARGO_PKG_NAME").unwrap_or_default()
    };
    let name = options.name.as_ref().map_or(default_name, LitStr::value);
    let version =
        options.version.as_ref().map_or(quote!(::core::env!("CARGO_PKG_VERSION")), |version| quote!(#version));
    // Unique, so that several crates that are both `cdylib` and `rlib` can be linked into one program.
    let entry = format!("tenon_plugin_{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
    let constant =
        if ident == "apply" { format_ident!("PLUGIN") } else { format_ident!("{}", ident.to_string().to_uppercase()) };
    let constant_doc = format!("The plugin `{name}`.");

    let Options { provides, flags, .. } = &options;
    let provided = provides.iter().map(|ty| quote_spanned!(ty.span()=> <#ty as ::tenon_sdk::Service>::NAME));
    let intercepted =
        options.intercepts.iter().map(|ty| quote_spanned!(ty.span()=> ::tenon_sdk::__private::waterfall_name::<#ty>()));
    let call = quote!(#ident(#(#params::make(&__context, &__inputs)?),*));
    let call = if signature.asyncness.is_some() { quote!(#call.await) } else { call };
    let outcome = quote_spanned!(result.span()=> let __outcome: ::tenon_sdk::Result<()> = #call;);
    let (placement, exports) = match !options.child && is_library_build() {
        true => exports(&entry, &constant, options.threads.unwrap_or(1)),
        false => Default::default(),
    };
    Ok(quote! {
        #function

        #[doc = #constant_doc]
        pub const #constant: ::tenon_sdk::Plugin = {
            use ::tenon_sdk::__private as __sdk;
            const LINES: &[__sdk::Line] = &[
                __sdk::PREAMBLE,
                &["name=", #name],
                &["version=", #version],
                &["entry=", #entry],
                &["panic=", if ::core::cfg!(panic = "abort") { "abort" } else { "unwind" }],
                #(#params::DECLARES,)*
                #(&["provide=", #provided],)*
                #(&["intercept=", #intercepted],)*
                #(&[#flags],)*
            ];
            #placement
            static MANIFEST: [u8; __sdk::manifest_len(LINES)] = __sdk::manifest(LINES);
            static DEFINITION: __sdk::Definition = __sdk::Definition {
                name: #name,
                manifest: &MANIFEST,
                takes_config: false #(|| #params::TAKES_CONFIG)*,
                describe: |__description| {
                    #(#params::describe(__description);)*
                    #(__sdk::describe_service::<#provides>(__description);)*
                },
                check: |__inputs| {
                    #(#params::check(__inputs)?;)*
                    ::core::result::Result::Ok(())
                },
                apply: |__context, __inputs| {
                    ::std::boxed::Box::pin(async move {
                        #outcome
                        __outcome
                    })
                },
            };
            fn anchor() -> &'static __sdk::Anchor {
                static ANCHOR: __sdk::Anchor = __sdk::Anchor::new(::tenon_sdk::Plugin::new(&DEFINITION, anchor), #name);
                &ANCHOR
            }
            ::tenon_sdk::Plugin::new(&DEFINITION, anchor)
        };

        #exports
    })
}

/// The attributes that put the manifest in its section, and the entry point with the unload hooks.
fn exports(entry: &str, plugin: &syn::Ident, threads: usize) -> (TokenStream, TokenStream) {
    let (entry, mach_o_section) = (syn::Ident::new(entry, Span::call_site()), format!("__DATA,{MACH_O_SECTION}"));
    let placement = quote! {
        #[used]
        #[cfg_attr(target_vendor = "apple", unsafe(link_section = #mach_o_section))]
        #[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = #SECTION))]
    };
    let exports = quote! {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn #entry(
            host: *const ::tenon_sdk::__private::abi::Host,
            module: *const ::tenon_sdk::__private::abi::Module,
            library: *mut ::tenon_sdk::__private::abi::Library,
        ) -> ::tenon_sdk::__private::abi::Status {
            // SAFETY: only a host calls the entry point, with the arguments that the ABI describes.
            unsafe { ::tenon_sdk::__private::enter(host, module, library, #plugin, ::core::env!("CARGO_CRATE_NAME"), #threads) }
        }

        ::tenon_sdk::__unload_hooks!();
    };
    (placement, exports)
}

/// Whether the crate is being compiled as a `cdylib`. No `cfg` says so, but a macro runs inside the compiler and can
/// read its command line. If that is hidden in a file, this assumes so: the exports do no harm in a program.
fn is_library_build() -> bool {
    let arguments: Vec<String> = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned()).collect();
    let given = |pair: &[String]| match pair[0].strip_prefix("--crate-type=") {
        Some(types) => Some(types.to_owned()),
        None => (pair[0] == "--crate-type").then(|| pair[1].clone()),
    };
    let is_cdylib = arguments.windows(2).filter_map(given).any(|types| types.split(',').any(|kind| kind == "cdylib"));
    is_cdylib || arguments.iter().any(|argument| argument.starts_with('@'))
}
