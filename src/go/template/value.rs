//! The values that a template computes with.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem::take;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use super::budget::RunBudget;
use super::fault::{TemplateFault, TemplateResult};

#[derive(Clone, Default)]
pub enum Value {
    /// Go's `nil`, and what a missing key gives.
    #[default]
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Arc<str>),
    List(Rc<List>),
    Dict(Rc<Dict>),
    /// A map from structs to lists, in key order.
    Table(Rc<[(Value, Value)]>),
    Struct(Rc<Struct>),
}

pub struct List(Vec<Value>);

/// Shared, as Go's maps are: every holder sees what `set` does.
pub struct Dict {
    entries: RefCell<BTreeMap<Arc<str>, Value>>,
    /// What `index` gives for a missing key.
    pub zero: Value,
}

pub type Members = Vec<(&'static str, Value)>;

#[derive(Default)]
pub struct Struct {
    /// What a message calls it, such as `a change`.
    pub noun: &'static str,
    pub fields: Members,
    /// The results of methods, and promoted fields: these are not printed.
    pub methods: Members,
    /// What is printed in place of the fields.
    pub text: Option<String>,
    /// What JSON shows in place of the fields.
    pub json: Option<Members>,
}

impl Value {
    pub fn dict(entries: impl IntoIterator<Item = (Arc<str>, Value)>, zero: Value) -> Self {
        Self::Dict(Rc::new(Dict { entries: RefCell::new(entries.into_iter().collect()), zero }))
    }

    /// For `if`; the opposite of sprig's `empty`.
    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(value) => *value,
            Self::Int(value) => *value != 0,
            Self::Float(value) => *value != 0.0,
            other => other.length() != Some(0),
        }
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Nil)
    }

    pub fn length(&self) -> Option<usize> {
        match self {
            Self::Text(text) => Some(text.len()),
            Self::List(list) => Some(list.len()),
            Self::Dict(dict) => Some(dict.entries.borrow().len()),
            Self::Table(rows) => Some(rows.len()),
            _ => None,
        }
    }

    /// As Go's reflection names it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil => "invalid",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float64",
            Self::Text(_) => "string",
            Self::List(_) => "slice",
            Self::Dict(_) | Self::Table(_) => "map",
            Self::Struct(_) => "struct",
        }
    }

    pub fn noun(&self) -> &'static str {
        match self {
            Self::Nil => "a missing value",
            Self::Bool(_) => "a boolean",
            Self::Int(_) => "an integer",
            Self::Float(_) => "a floating-point number",
            Self::Text(_) => "a string",
            Self::List(_) => "a list",
            Self::Dict(_) => "a dictionary",
            Self::Table(_) => "a map of objects",
            Self::Struct(own) => own.noun,
        }
    }

    /// The keys and values of either kind of map, in key order.
    pub fn pairs(&self, budget: &RunBudget) -> TemplateResult<Vec<(Value, Value)>> {
        budget.step(self.length().unwrap_or(0))?;
        Ok(match self {
            Self::Dict(dict) => {
                dict.entries(budget)?.into_iter().map(|(k, v)| (Self::Text(k), v)).collect()
            }
            Self::Table(rows) => rows.to_vec(),
            _ => Vec::new(),
        })
    }

    /// Go's `reflect.DeepEqual`.
    pub fn equals(&self, other: &Self, budget: &RunBudget) -> TemplateResult<bool> {
        self.equals_at(other, budget, 0)
    }

    fn equals_at(&self, other: &Self, budget: &RunBudget, depth: usize) -> TemplateResult<bool> {
        let depth = budget.descend(depth)?;
        match (self, other) {
            _ if self.noun() != other.noun() || self.length() != other.length() => Ok(false),
            (Self::Bool(a), Self::Bool(b)) => Ok(a == b),
            (Self::Int(a), Self::Int(b)) => Ok(a == b),
            (Self::Float(a), Self::Float(b)) => Ok(a == b),
            (Self::Text(a), Self::Text(b)) => budget.read(a).map(|()| a == b),
            _ => {
                for (a, b) in self.parts(budget)?.iter().zip(&other.parts(budget)?) {
                    if !a.equals_at(b, budget, depth)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
        }
    }

    /// All that lies directly inside, keys included.
    fn parts(&self, budget: &RunBudget) -> TemplateResult<Vec<Value>> {
        Ok(match self {
            Self::List(list) => budget.step(list.len()).map(|()| list.to_vec())?,
            Self::Struct(own) => own.fields.iter().map(|(_, value)| value.clone()).collect(),
            Self::Dict(_) | Self::Table(_) => {
                self.pairs(budget)?.into_iter().flat_map(<[_; 2]>::from).collect()
            }
            _ => Vec::new(),
        })
    }

    fn holds(&self, dict: &Dict, budget: &RunBudget, depth: usize) -> TemplateResult<bool> {
        let depth = budget.descend(depth)?;
        if matches!(self, Self::Dict(own) if std::ptr::eq(&**own, dict)) {
            return Ok(true);
        }
        for part in self.parts(budget)? {
            if part.holds(dict, budget, depth)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Dict {
    pub fn get(&self, key: &str) -> Option<Value> {
        self.entries.borrow().get(key).cloned()
    }

    /// A copy, so that the dictionary may change while the caller goes through it.
    pub fn entries(&self, budget: &RunBudget) -> TemplateResult<Vec<(Arc<str>, Value)>> {
        let entries = self.entries.borrow();
        let copy = |(key, value): (&Arc<str>, &Value)| {
            budget.read(key).map(|()| (key.clone(), value.clone()))
        };
        entries.iter().map(copy).collect()
    }

    /// Refuses a cycle, which would never be freed.
    pub fn set(&self, key: Arc<str>, value: Value, budget: &RunBudget) -> TemplateResult<()> {
        if value.holds(self, budget, 0)? {
            return Err(TemplateFault::value("a dictionary cannot hold itself"));
        }
        budget.allocate_items(2)?;
        self.entries.borrow_mut().insert(key, value);
        Ok(())
    }

    pub fn remove(&self, key: &str) {
        self.entries.borrow_mut().remove(key);
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0
    }
}

impl Drop for List {
    fn drop(&mut self) {
        dismantle(take(&mut self.0));
    }
}

impl Drop for Dict {
    fn drop(&mut self) {
        dismantle(take(self.entries.get_mut()).into_values().collect());
    }
}

/// Frees values without recursion: a loop can nest lists deeper than the stack allows.
fn dismantle(mut pending: Vec<Value>) {
    while let Some(mut value) = pending.pop() {
        match &mut value {
            Value::List(list) => {
                pending.extend(Rc::get_mut(list).into_iter().flat_map(|l| take(&mut l.0)))
            }
            Value::Dict(dict) => {
                let entries = Rc::get_mut(dict).map(|dict| take(dict.entries.get_mut()));
                pending.extend(entries.unwrap_or_default().into_values());
            }
            _ => {}
        }
    }
}

macro_rules! conversions {
    ($($source:ty: $convert:expr;)*) => {
        $(impl From<$source> for Value {
            fn from(source: $source) -> Self {
                $convert(source)
            }
        })*
    };
}

conversions! {
    bool: Value::Bool;
    i64: Value::Int;
    usize: |count: usize| Value::Int(count as i64);
    f64: Value::Float;
    &str: |text: &str| Value::Text(text.into());
    String: |text: String| Value::Text(text.into());
    Struct: |members| Value::Struct(Rc::new(members));
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(Rc::new(List(items.into_iter().map(Into::into).collect())))
    }
}
