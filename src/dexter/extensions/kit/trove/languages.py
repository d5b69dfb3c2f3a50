"""The languages that are parsed, and what counts as a definition in each."""

from pathlib import PurePosixPath

from msgspec import Struct


class Language(Struct, frozen=True):
    family: str
    """Files of one family can use each other's names."""
    grammar: str
    """`module:function`."""
    definitions: str
    """A tree-sitter query. Each match has a `@name`, and is a `@function`, a `@member` of a
    class or an object, or a `@type`. A `@scope` only lends its name to what it holds."""


def _named(capture: str, *nodes: str) -> str:
    return "".join(f"({node} name: (_) @name) @{capture}\n" for node in nodes)


_PYTHON = _named("function", "function_definition") + _named("type", "class_definition")

_FUNCTION = "[(arrow_function) (function_expression) (generator_function)]"
_JAVASCRIPT = f"""
{_named("function", "function_declaration", "generator_function_declaration")}
{_named("member", "method_definition")}
{_named("type", "class_declaration", "class")}
(variable_declarator name: (identifier) @name value: {_FUNCTION}) @function
(export_statement (lexical_declaration (variable_declarator
  name: (identifier) @name value: [(call_expression) (new_expression) (object)]) @function))
(pair key: (property_identifier) @name value: {_FUNCTION}) @member
(assignment_expression
  left: [(identifier) @name (member_expression property: (_) @name)] right: {_FUNCTION}) @function
"""
_TYPESCRIPT = f"""{_JAVASCRIPT}
{_named("type", "abstract_class_declaration", "interface_declaration", "enum_declaration")}
{_named("type", "type_alias_declaration")}
{_named("function", "function_signature")}
(public_field_definition name: (_) @name value: {_FUNCTION}) @function
"""

_GO = f"""
{_named("function", "function_declaration")}
{_named("type", "type_spec", "type_alias")}
(method_declaration
  receiver: (parameter_list (parameter_declaration type: (_) @owner)) name: (_) @name) @function
"""

_RUST = f"""
{_named("function", "function_item", "function_signature_item", "macro_definition")}
{_named("type", "struct_item", "enum_item", "union_item", "trait_item", "type_item")}
(impl_item type: (_) @name) @scope
"""

_JAVA = f"""
{_named("function", "method_declaration", "constructor_declaration")}
{_named("type", "class_declaration", "interface_declaration", "enum_declaration")}
{_named("type", "record_declaration", "annotation_type_declaration")}
"""

_DECLARED = "(function_declarator declarator: (_) @name)"
_C = f"""
(function_definition declarator: [{_DECLARED} (_ {_DECLARED}) (_ (_ {_DECLARED}))]) @function
{_named("function", "preproc_function_def")}
(struct_specifier name: (_) @name body: (_)) @type
(union_specifier name: (_) @name body: (_)) @type
(enum_specifier name: (_) @name body: (_)) @type
(type_definition declarator: (type_identifier) @name) @type
"""
_CPP = f"""{_C}
(class_specifier name: (_) @name body: (_)) @type
{_named("type", "alias_declaration")}
"""

_TS = "tree_sitter_typescript:language"
_LANGUAGES = {
    ".py .pyi": Language("python", "tree_sitter_python:language", _PYTHON),
    ".js .jsx .mjs .cjs": Language("js", "tree_sitter_javascript:language", _JAVASCRIPT),
    ".ts .mts .cts": Language("js", f"{_TS}_typescript", _TYPESCRIPT),
    ".tsx": Language("js", f"{_TS}_tsx", _TYPESCRIPT),
    ".go": Language("go", "tree_sitter_go:language", _GO),
    ".rs": Language("rust", "tree_sitter_rust:language", _RUST),
    ".java": Language("java", "tree_sitter_java:language", _JAVA),
    ".c": Language("c", "tree_sitter_c:language", _C),
    ".h .cc .cpp .cxx .hh .hpp .hxx": Language("c", "tree_sitter_cpp:language", _CPP),
}
_BY_SUFFIX = {suffix: one for suffixes, one in _LANGUAGES.items() for suffix in suffixes.split()}


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(PurePosixPath(path).suffix.lower())
