//! The `plugin` attribute.

use crate::{listeners, parse_name};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, FnArg, ItemFn, LitInt, LitStr, Result, ReturnType, Token, Type};
use tenon_abi::{embedded, manifest};

/// The patch that a crate bundles unless its plugin names another.
const DEFAULT_PATCH: &str = "cordis.patch.yml";

#[derive(Default)]
struct Options {
    name: Option<LitStr>,
    version: Option<LitStr>,
    provides: Vec<Type>,
    intercepts: Vec<Type>,
    flags: Vec<&'static str>,
    threads: Option<usize>,
    child: bool,
    patch: Option<LitStr>,
    assets: Vec<LitStr>,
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
                "patch" => options.patch = Some(option.value()?.parse()?),
                "assets" => {
                    let list;
                    syn::parenthesized!(list in option.input);
                    options.assets.extend(Punctuated::<LitStr, Token![,]>::parse_terminated(&list)?);
                }
                "inject" => {
                    return Err(option.error("take the service as a parameter instead; that is what injects it"));
                }
                _ => {
                    let known = "`name`, `version`, `provides(…)`, `intercepts(…)`, `required`, `exclusive`, `threads`, `patch`, `assets(…)` or `child`";
                    return Err(option.error(format!("expected {known}")));
                }
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        Ok(options)
    }

    /// The records of the files that the plugin carries. Cargo follows the files and variables that these macros read.
    fn records(&self, is_library: bool) -> Result<Vec<TokenStream>> {
        let path = |file: &LitStr| quote_spanned!(file.span()=> ::core::concat!(::core::env!("CARGO_MANIFEST_DIR"), "/", #file));
        let folder = std::path::PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
        let has_default = !self.child && folder.join(DEFAULT_PATCH).is_file();
        let patch = self.patch.clone().or_else(|| has_default.then(|| LitStr::new(DEFAULT_PATCH, Span::call_site())));
        let mut records = Vec::from_iter(patch.map(|file| {
            let (name, path) = (embedded::PATCH, path(&file));
            quote_spanned!(file.span()=> Some((#name, ::core::include_str!(#path).as_bytes())))
        }));
        for file in &self.assets {
            if file.value().split('/').any(|part| matches!(part, "" | "." | "..") || part.contains('\\')) {
                let rule = "name an asset by its path inside the crate, such as \"web/client.js\"";
                return Err(Error::new(file.span(), rule));
            }
            let (name, path) = (format!("{}{}", embedded::ASSET_PREFIX, file.value()), path(file));
            records.push(quote_spanned!(file.span()=> Some((#name, ::core::include_bytes!(#path)))));
        }
        let (name, variable) = (embedded::CONFIG_SCHEMA, embedded::CONFIG_SCHEMA_VARIABLE);
        records.extend(is_library.then(|| {
            quote!(match ::core::option_env!(#variable) {
                Some(schema) => Some((#name, schema.as_bytes())),
                None => None,
            })
        }));
        Ok(records)
    }
}

pub fn expand(options: TokenStream, function: TokenStream) -> Result<TokenStream> {
    let options = Options::parse(options)?;
    let function: ItemFn = syn::parse2(function)?;
    let signature = &function.sig;
    if !signature.generics.params.is_empty() {
        return Err(Error::new(signature.generics.span(), "a plugin's function cannot be generic; name each type"));
    }
    let ReturnType::Type(_, result) = &signature.output else {
        return Err(Error::new(
            signature.paren_token.span.close(),
            "a plugin's function returns `Result<()>`; add `-> Result<()>`",
        ));
    };
    if !options.intercepts.is_empty() {
        listeners::check(function.block.to_token_stream())?;
    }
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
        options.intercepts.iter().map(|ty| quote_spanned!(ty.span()=> ::tenon_sdk::__private::gate_name::<#ty>()));
    let call = quote!(#ident(#(#params::make(&__context, &__inputs)?),*));
    let call = if signature.asyncness.is_some() { quote!(#call.await) } else { call };
    let outcome = quote_spanned!(result.span()=> <#result as __Outcome>::outcome);
    let is_library = !options.child && is_library_build();
    let records = options.records(is_library)?;
    let in_manifest_section = is_library.then(|| placement(manifest::SECTION, manifest::MACH_O_SECTION));
    let in_embedded_section = is_library.then(|| placement(embedded::SECTION, embedded::MACH_O_SECTION));
    let exports = is_library.then(|| exports(&entry, &constant, options.threads.unwrap_or(1)));
    Ok(quote! {
        #function

        #[doc = #constant_doc]
        pub const #constant: ::tenon_sdk::Plugin = {
            use ::tenon_sdk::__private as __sdk;
            #[diagnostic::on_unimplemented(
                message = "a plugin's function returns `Result<()>`, not `{Self}`",
                label = "write `Result<()>`, with the `Result` of `tenon_sdk::prelude`",
                note = "end the function with `Ok(())`; what it has registered stays registered"
            )]
            trait __Outcome {
                fn outcome(self) -> ::tenon_sdk::Result<()>;
            }
            #[diagnostic::do_not_recommend]
            impl __Outcome for ::tenon_sdk::Result<()> {
                fn outcome(self) -> Self {
                    self
                }
            }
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
            #in_manifest_section
            static MANIFEST: [u8; __sdk::manifest_len(LINES)] = __sdk::manifest(LINES);
            const RECORDS: &[::core::option::Option<__sdk::abi::embedded::Record<'static>>] = &[#(#records),*];
            #in_embedded_section
            static EMBEDDED: [u8; __sdk::abi::embedded::section_len(RECORDS)] = __sdk::abi::embedded::section(RECORDS);
            static DEFINITION: __sdk::Definition = __sdk::Definition {
                name: #name,
                manifest: &MANIFEST,
                embedded: &EMBEDDED,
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
                    ::std::boxed::Box::pin(async move { #outcome(#call) })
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

/// The attributes that put a static in a section.
fn placement(section: &str, mach_o_section: &str) -> TokenStream {
    let mach_o_section = format!("__DATA,{mach_o_section}");
    quote! {
        #[used]
        #[cfg_attr(target_vendor = "apple", unsafe(link_section = #mach_o_section))]
        #[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = #section))]
    }
}

/// The entry point, with the unload hooks.
fn exports(entry: &str, plugin: &syn::Ident, threads: usize) -> TokenStream {
    let entry = syn::Ident::new(entry, Span::call_site());
    quote! {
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
    }
}

/// Whether the crate is being compiled as a `cdylib`. No `cfg` says so, but a macro runs inside the compiler and can
/// read its command line, where `@FILE` stands for that file's lines.
fn is_library_build() -> bool {
    let expand = |argument: std::ffi::OsString| {
        let argument = argument.to_string_lossy().into_owned();
        let file = argument.strip_prefix('@').and_then(|file| std::fs::read_to_string(file).ok());
        file.map_or(vec![argument], |file| file.lines().map(str::to_owned).collect())
    };
    let arguments: Vec<String> = std::env::args_os().flat_map(expand).collect();
    let given = |pair: &[String]| match pair[0].strip_prefix("--crate-type=") {
        Some(types) => Some(types.to_owned()),
        None => (pair[0] == "--crate-type").then(|| pair[1].clone()),
    };
    arguments.windows(2).filter_map(given).any(|types| types.split(',').any(|kind| kind == "cdylib"))
}
