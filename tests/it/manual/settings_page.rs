//! Describes the keys of a settings file from its JSON Schema, which holds their doc comments.
//!
//! A sentence that starts with `Default: ` and ends the first paragraph gives a key's default. A
//! type's `title` is its name on the page.

use serde_json::Value;

use super::markdown::anchor;

/// An index, then a section for each key at the top of the file.
pub fn keys(root: &Value) -> String {
    let schema = Schema { root };
    let keys = schema.keys(root);
    let link = |key: &Key| format!("[`{}`](#{})", key.name, anchor(key.name));
    let mut text = Vec::from_iter(keys.iter().map(link)).join(" ·\n") + "\n";
    for key in &keys {
        let (description, forms) = (key.description(), schema.forms_line(key));
        text += &format!("\n### `{}`\n\n{description}\n\n*{forms}*\n", key.name);
        let details = schema.details(key.schema, key.name);
        text += &if details.is_empty() { details } else { format!("\n{details}") };
    }
    text
}

struct Schema<'a> {
    root: &'a Value,
}

struct Key<'a> {
    name: &'a str,
    schema: &'a Value,
    is_required: bool,
}

impl Key<'_> {
    /// Its doc comment, and the default that it states.
    fn doc(&self) -> (String, Option<String>) {
        let doc = self.schema["description"].as_str();
        let doc = doc.unwrap_or_else(|| panic!("`{}` needs a doc comment", self.name));
        let Some((before, rest)) = doc.split_once("Default:") else {
            return (doc.to_owned(), None);
        };
        let (default, after) = rest.split_at(rest.find("\n\n").unwrap_or(rest.len()));
        let default = default.trim().trim_end_matches('.').replace('\n', " ");
        (format!("{}{after}", before.trim_end()), Some(default))
    }

    fn description(&self) -> String {
        self.doc().0
    }
}

impl<'a> Schema<'a> {
    /// The plain schemas that a value may fit, with references followed.
    fn alternatives(&self, schema: &'a Value) -> Vec<&'a Value> {
        let mut pending = vec![schema];
        let mut found = Vec::<&Value>::new();
        while let Some(schema) = pending.pop() {
            let mut parts = ["anyOf", "oneOf", "allOf"].iter().map(|key| schema[key].as_array());
            match (schema["$ref"].as_str(), parts.find_map(|parts| parts)) {
                (Some(name), _) => pending.push(self.root.pointer(&name[1..]).unwrap()),
                (_, Some(parts)) if schema["title"].is_null() => pending.extend(parts.iter().rev()),
                _ if schema["type"] == "null" || found.contains(&schema) => {}
                _ => found.push(schema),
            }
        }
        found
    }

    /// The same, and those of its items and of the values of its map.
    fn leaves(&self, schema: &'a Value) -> Vec<&'a Value> {
        let mut found = self.alternatives(schema);
        let mut done = 0;
        while let Some(&outer) = found.get(done) {
            let inner = [&outer["items"], &outer["additionalProperties"]];
            let inner = inner.into_iter().filter(|inner| inner.is_object());
            for leaf in inner.flat_map(|inner| self.alternatives(inner)) {
                if !found.contains(&leaf) {
                    found.push(leaf);
                }
            }
            done += 1;
        }
        found
    }

    /// The keys of the maps that a value may be or hold, those that are required first.
    fn keys(&self, schema: &'a Value) -> Vec<Key<'a>> {
        let mut keys = Vec::new();
        for map in self.leaves(schema) {
            let Some(properties) = map["properties"].as_object() else { continue };
            assert_eq!(map["additionalProperties"], false, "{map} takes unknown keys");
            for (name, schema) in properties {
                let is_required =
                    map["required"].as_array().into_iter().flatten().any(|it| it == name);
                keys.push(Key { name, schema, is_required });
            }
        }
        keys.sort_by_key(|key| !key.is_required);
        keys
    }

    /// Such as "A duration. Default: `30s`."
    fn forms_line(&self, key: &Key<'a>) -> String {
        let mut forms = self.forms(key.schema, Number::One);
        if forms == ["a string"] {
            let named = [("Env", "a variable's name"), ("File", "a path")];
            let noun = named.iter().find(|(end, _)| key.name.ends_with(end));
            forms = vec![noun.map_or("a string", |(_, noun)| noun).to_owned()];
        }
        let is_never_empty = forms.iter().any(|form| ["`true`", "a number"].contains(&&**form));
        let default = match key.doc().1 {
            _ if key.is_required => " Required.".to_owned(),
            Some(default) => format!(" Default: {default}."),
            None if is_never_empty => {
                panic!("the doc comment of `{}` needs `Default: …`", key.name)
            }
            None => String::new(),
        };
        format!("Value: {}.{default}", either(&forms))
    }

    fn forms(&self, schema: &'a Value, number: Number) -> Vec<String> {
        let mut forms = Vec::new();
        for one in self.alternatives(schema) {
            // A list of lists of a form that holds itself would never end.
            if number == Number::Many && one["items"] == *schema {
                continue;
            }
            for form in self.forms_of_one(one, number) {
                if !forms.contains(&form) {
                    forms.push(form);
                }
            }
        }
        forms.sort_by_key(|form| (form.starts_with("a list"), form == "`false`"));
        forms
    }

    fn forms_of_one(&self, schema: &'a Value, number: Number) -> Vec<String> {
        let literal = |value: &Value| format!("`{}`", value.to_string().trim_matches('"'));
        let has = |kind: &str| {
            schema["type"] == kind
                || schema["type"].as_array().is_some_and(|all| all.contains(&kind.into()))
        };
        let noun = |noun: &str| match number {
            Number::Many => format!("{noun}s"),
            Number::One if noun.starts_with(['a', 'e', 'i', 'o']) => format!("an {noun}"),
            Number::One => format!("a {noun}"),
        };
        if let Some(title) = schema["title"].as_str() {
            vec![noun(title)]
        } else if let Some(value) = schema.get("const") {
            vec![literal(value)]
        } else if let Some(values) = schema["enum"].as_array() {
            values.iter().filter(|value| !value.is_null()).map(literal).collect()
        } else if has("array") {
            let items = self.forms(&schema["items"], Number::Many);
            let is_of_words = items.iter().all(|item| item.starts_with('`'));
            let items = if is_of_words { "those words".to_owned() } else { either(&items) };
            vec![format!("{} of {items}", noun("list"))]
        } else if has("object") {
            vec![noun("map")]
        } else if has("string") {
            vec![noun("string")]
        } else if has("boolean") {
            vec!["`true`".to_owned(), "`false`".to_owned()]
        } else if has("integer") || has("number") {
            vec![noun("number")]
        } else {
            panic!("the page cannot describe {schema}")
        }
    }

    /// A list of the fixed values that have a meaning of their own, and of the nested keys. A nested
    /// key that is described like the one at the top only links there.
    fn details(&self, schema: &'a Value, parent: &str) -> String {
        let mut text = String::new();
        // The other half of the page has those keys.
        if self.leaves(schema).iter().any(|leaf| leaf["properties"].get("automations").is_some()) {
            return text;
        }
        for leaf in self.leaves(schema) {
            if let (Some(value), Some(meaning)) =
                (leaf["const"].as_str(), leaf["description"].as_str())
            {
                text += &item(&format!("`{value}`: {meaning}"));
            }
        }
        let at_top =
            |key: &Key| self.root["properties"].get(key.name).filter(|_| key.name != parent);
        let (shared, own): (Vec<_>, Vec<_>) = self.keys(schema).into_iter().partition(|key| {
            at_top(key).is_some_and(|top| top["description"] == key.schema["description"])
        });
        for key in own {
            let forms = self.forms_line(&key);
            let details = match at_top(&key) {
                Some(top) if self.leaves(top) == self.leaves(key.schema) => String::new(),
                _ => self.details(key.schema, parent),
            };
            text += &item(&format!("`{}`: {} *{forms}*\n{details}", key.name, key.description()));
        }
        let names = Vec::from_iter(shared.iter().map(|key| format!("`{}`", key.name)));
        if !names.is_empty() {
            text += &item(&format!("{}: as at the top of the file.", names.join(", ")));
        }
        text
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Number {
    One,
    Many,
}

fn item(text: &str) -> String {
    format!("- {}\n", text.trim_end().replace("\n\n", "\n").replace('\n', "\n  "))
}

fn either(forms: &[String]) -> String {
    match forms {
        [first @ .., last] if !first.is_empty() => {
            let has_list = forms.iter().any(|form| form.contains(" of "));
            format!("{}{} or {last}", first.join(", "), if has_list { "," } else { "" })
        }
        _ => forms.concat(),
    }
}
