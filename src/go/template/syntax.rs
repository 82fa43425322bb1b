//! Parses a template, and finds the mistakes that Go finds before it runs one.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use gotmpl::TemplateError;
use gotmpl::parse::{BranchNode, Expr, ListNode, Node, Parser, PipeNode, SmolStr};

use super::fault::{TemplateFault, TemplateResult};
use super::value::Value;
use super::{eval, functions, json, operator, scan};

/// More would bury the first.
const MAX_FAULTS: usize = 20;

pub struct Template {
    pub(super) body: ListNode,
    pub(super) definitions: BTreeMap<SmolStr, ListNode>,
    /// The first use of a field that Flux 1.0 dropped, and its line.
    pub old_field: Option<(&'static str, usize)>,
    pub(super) is_operators: bool,
    /// The functions that it has besides Go's and sprig's.
    pub(super) extras: &'static [&'static str],
    pub(super) steps: Cell<usize>,
}

impl Template {
    /// The error is never empty, and names each unknown function once.
    pub fn parse(source: &str) -> Result<Self, Vec<TemplateFault>> {
        Self::read(source, &[])
    }

    /// In the dialect of an ApplicationSet.
    pub fn parse_for_argo_cd(source: &str) -> TemplateResult<Self> {
        Self::read(source, &operator::ARGO_CD_FUNCTIONS).map_err(|mut all| all.swap_remove(0))
    }

    /// In the dialect of a ResourceSet.
    pub fn parse_for_operator(source: &str) -> TemplateResult<Self> {
        let template = Self::read(&operator::translated(source), &operator::FUNCTIONS);
        Ok(Self { is_operators: true, ..template.map_err(|mut all| all.swap_remove(0))? })
    }

    fn read(source: &str, extras: &'static [&'static str]) -> Result<Self, Vec<TemplateFault>> {
        let source = scan::prepare(source).map_err(|fault| vec![fault])?;
        let (body, defined) = Parser::new(&source, "{{", "}}")
            .and_then(Parser::parse)
            .map_err(|error| vec![translate(error)])?;
        let mut walk = Walk { extras, ..Walk::default() };
        walk.list(&body);
        let mut definitions = BTreeMap::<_, ListNode>::new();
        for definition in defined {
            walk.list(&definition.body);
            if definitions.get(&definition.name).is_none_or(ListNode::is_empty_tree) {
                definitions.insert(definition.name, definition.body);
            } else if !definition.body.is_empty_tree() {
                let fault = TemplateFault::parse(format!("`{}` is defined twice", definition.name));
                walk.report(fault.remedy("rename or remove one"), definition.pos.line);
            }
        }
        let Walk { faults, old_field, .. } = walk;
        let template = Self {
            body,
            definitions,
            old_field,
            is_operators: false,
            extras,
            steps: source.len().into(),
        };
        if faults.is_empty() { Ok(template) } else { Err(faults) }
    }

    pub fn render(&self, data: &Value) -> TemplateResult<String> {
        eval::run(self, data)
    }

    pub fn render_inputs(&self, inputs: &serde_json::Value) -> TemplateResult<String> {
        eval::run(self, &json::convert(inputs.clone()))
    }

    /// The work that it has taken since this was last asked.
    pub fn steps(&self) -> usize {
        self.steps.take()
    }
}

fn translate(error: TemplateError) -> TemplateFault {
    match error {
        TemplateError::Parse { line, message, .. } | TemplateError::Lex { line, message, .. } => {
            TemplateFault { line: (line > 0).then_some(line), ..TemplateFault::parse(message) }
        }
        other => TemplateFault::parse(other.to_string()),
    }
}

#[derive(Default)]
struct Walk {
    variables: Vec<SmolStr>,
    in_range: bool,
    extras: &'static [&'static str],
    unknown: BTreeSet<SmolStr>,
    faults: Vec<TemplateFault>,
    old_field: Option<(&'static str, usize)>,
}

impl Walk {
    fn report(&mut self, fault: TemplateFault, line: usize) {
        if self.faults.len() < MAX_FAULTS {
            self.faults.push(fault.on(line));
        }
    }

    fn list(&mut self, list: &ListNode) {
        let scope = self.variables.len();
        for node in &list.nodes {
            match node {
                Node::List(list) => self.list(list),
                Node::Action(action) => self.pipe(&action.pipe),
                Node::If(branch) | Node::With(branch) => self.branch(branch, self.in_range),
                Node::Range(branch) => self.branch(branch, true),
                Node::Template(call) => call.pipe.iter().for_each(|pipe| self.pipe(pipe)),
                Node::Break(at) | Node::Continue(at) if !self.in_range => {
                    let fault = TemplateFault::parse("`break` or `continue` is outside a `range`");
                    self.report(fault.remedy("remove it"), at.line);
                }
                Node::Text(_) | Node::Define(_) | Node::Break(_) | Node::Continue(_) => {}
            }
        }
        self.variables.truncate(scope);
    }

    fn branch(&mut self, branch: &BranchNode, in_range: bool) {
        let scope = self.variables.len();
        self.pipe(&branch.pipe);
        let outer = std::mem::replace(&mut self.in_range, in_range);
        self.list(&branch.body);
        self.in_range = outer;
        branch.else_body.iter().for_each(|list| self.list(list));
        self.variables.truncate(scope);
    }

    fn pipe(&mut self, pipe: &PipeNode) {
        pipe.commands.iter().flat_map(|command| &command.args).for_each(|arg| self.operand(arg));
        for name in &pipe.decl {
            if pipe.is_assign {
                self.variable(name, pipe.pos.line);
            } else {
                self.variables.push(name.clone());
            }
        }
    }

    fn operand(&mut self, operand: &Expr) {
        let line = operand.pos().line;
        match operand {
            Expr::Field(_, path) => self.path(path, line),
            Expr::Variable(_, name, path) => {
                self.variable(name, line);
                self.path(path, line);
            }
            Expr::Chain(_, start, path) => {
                self.operand(start);
                self.path(path, line);
            }
            Expr::Pipe(_, pipe) => self.pipe(pipe),
            Expr::Identifier(_, name) if self.extras.contains(&&**name) => {}
            Expr::Identifier(_, name)
                if !functions::exists(name) && self.unknown.insert(name.clone()) =>
            {
                self.report(functions::missing(name), line);
            }
            _ => {}
        }
    }

    fn variable(&mut self, name: &SmolStr, line: usize) {
        if name != "$" && !self.variables.contains(name) && self.unknown.insert(name.clone()) {
            let fault = TemplateFault::parse(format!("the variable `{name}` is not declared"));
            self.report(fault.remedy("declare it with `:=`, in this block or one around it"), line);
        }
    }

    fn path(&mut self, path: &[SmolStr], line: usize) {
        let field = match path.iter().map(SmolStr::as_str).collect::<Vec<_>>()[..] {
            ["Updated", ..] => ".Updated",
            ["ImageResult", ..] | ["Changed", "ImageResult", ..] => ".Changed.ImageResult",
            _ => return,
        };
        self.old_field.get_or_insert((field, line));
    }
}
