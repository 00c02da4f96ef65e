//! TypeScript to JavaScript, by putting spaces where the types were, so that every line keeps its number.

use crate::engine::Failure;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering};
use tenon_harness::prelude::*;
use tree_sitter::{Node, ParseOptions, ParseState, Parser};

/// Syntax errors are left in, for the engine to report.
pub fn types(code: &str, is_stopped: &AtomicBool) -> Result<String> {
    let code = code.strip_prefix('\u{feff}').unwrap_or(code);
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into()).map_err(|error| anyhow!("{error}"))?;
    let mut goes_on = |_: &ParseState| {
        if is_stopped.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut read = |at: usize, _| code.as_bytes().get(at..).unwrap_or_default();
    let tree = parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut goes_on)));
    let tree = tree.context("the run was abandoned")?;

    let mut text = Text(code.into());
    let mut cursor = tree.walk();
    // A list and not recursion, since the model chooses the depth.
    let mut pending = vec![(tree.root_node(), code.len())];
    while let Some((node, statement_end)) = pending.pop() {
        let is_statement = node.kind().ends_with("_statement") || node.kind().ends_with("_declaration");
        let statement_end = if is_statement { node.end_byte() } else { statement_end };
        let children = Vec::from_iter(node.children(&mut cursor));
        for (index, &child) in children.iter().enumerate() {
            if !text.erase(node, child, &children[..index], &children[index + 1..], statement_end)? {
                pending.push((child, statement_end));
            }
        }
    }
    Ok(String::from_utf8(text.0)?)
}

struct Text(Vec<u8>);

impl Text {
    fn blank(&mut self, range: Range<usize>) {
        self.0[range].iter_mut().filter(|byte| !b"\r\n".contains(byte)).for_each(|byte| *byte = b' ');
    }

    /// Leaves a semicolon, so that what comes before and after does not join.
    fn blank_statement(&mut self, range: Range<usize>) {
        self.blank(range.clone());
        self.0[range].iter_mut().take(1).for_each(|byte| *byte = b';');
    }

    /// Erases `node` if it is not JavaScript, and says whether it did.
    fn erase(
        &mut self,
        parent: Node,
        node: Node,
        before: &[Node],
        after: &[Node],
        statement_end: usize,
    ) -> Result<bool> {
        let range = node.byte_range();
        let has = |node: Node, kinds: &[&str]| node.children(&mut node.walk()).any(|it| kinds.contains(&it.kind()));
        let is_cast = matches!(parent.kind(), "as_expression" | "satisfies_expression");
        match (parent.kind(), node.kind()) {
            (_, "enum_declaration") => return Err(unerasable(node, "`enum`; use an object")),
            (_, "internal_module") => return Err(unerasable(node, "`namespace`; use an object")),
            (_, "import_statement" | "export_statement") if !has(node, &["type"]) => {
                return Err(unerasable(
                    node,
                    "`import` or `export`; the code is a function's body, and `tools` is global",
                ));
            }
            ("required_parameter" | "optional_parameter", "accessibility_modifier" | "readonly") => {
                return Err(unerasable(node, "a parameter property; assign the field in the constructor"));
            }
            (_, "public_field_definition") if has(node, &["declare", "abstract"]) => self.blank_statement(range),
            (
                _,
                "interface_declaration"
                | "type_alias_declaration"
                | "ambient_declaration"
                | "function_signature"
                | "import_statement"
                | "export_statement"
                | "method_signature"
                | "abstract_method_signature"
                | "index_signature",
            ) => self.blank_statement(range),
            ("formal_parameters", "required_parameter") if has(node, &["this"]) => {
                let comma = after.first().filter(|next| next.kind() == ",");
                self.blank(range.start..comma.map_or(range.end, Node::end_byte));
            }
            // No line may break before `=>`, so the parenthesis moves to where the type ended.
            ("arrow_function", "type_annotation" | "type_predicate_annotation" | "asserts_annotation") => {
                self.blank(range.clone());
                if let Some(close) =
                    before.iter().rfind(|it| it.kind() == "formal_parameters").map(|it| it.end_byte() - 1)
                    && self.0[close] == b')'
                {
                    self.0.swap(close, range.end - 1);
                }
            }
            (_, "as" | "satisfies") if is_cast && parent.end_byte() == statement_end => {
                self.blank_statement(range.start..parent.end_byte());
            }
            (_, "as" | "satisfies") if is_cast => self.blank(range.start..parent.end_byte()),
            // The type of a cast went with its keyword.
            _ if is_cast && !before.is_empty() => {}
            (
                _,
                "type_annotation"
                | "type_predicate_annotation"
                | "asserts_annotation"
                | "type_parameters"
                | "type_arguments"
                | "implements_clause"
                | "accessibility_modifier"
                | "override_modifier",
            )
            | ("non_null_expression" | "variable_declarator" | "public_field_definition", "!")
            | ("optional_parameter" | "public_field_definition" | "method_definition", "?")
            | ("public_field_definition", "readonly")
            | ("abstract_class_declaration", "abstract") => self.blank(range),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn unerasable(node: Node, what: &str) -> Error {
    Failure { message: format!("SyntaxError: cannot run {what}"), lines: vec![node.start_position().row + 1] }.into()
}
