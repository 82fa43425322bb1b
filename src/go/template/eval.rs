//! Runs a parsed template.

use gotmpl::parse::{BranchNode, Expr, ListNode, Node, Number, PipeNode, SmolStr, TemplateNode};

use super::budget::{MAX_OUTPUT, RunBudget};
use super::fault::{TemplateFault, TemplateResult};
use super::functions::PatternCache;
use super::syntax::Template;
use super::value::Value;
use super::{functions, operator, printf};

pub fn run(template: &Template, data: &Value) -> TemplateResult<String> {
    let mut machine = Machine {
        template,
        data,
        budget: RunBudget::default(),
        patterns: PatternCache::default(),
        variables: vec![("$", data.clone())],
        depth: 0,
        output: String::new(),
    };
    let outcome = machine.list(&template.body, data);
    template.steps.update(|steps| steps + machine.budget.used());
    outcome.map(|_| machine.output)
}

#[derive(PartialEq)]
enum Flow {
    Onward,
    Break,
    Continue,
}

struct Machine<'t> {
    template: &'t Template,
    data: &'t Value,
    budget: RunBudget,
    patterns: PatternCache,
    /// The innermost last.
    variables: Vec<(&'t str, Value)>,
    depth: usize,
    output: String,
}

impl<'t> Machine<'t> {
    fn list(&mut self, list: &'t ListNode, dot: &Value) -> TemplateResult<Flow> {
        self.depth = self.budget.descend(self.depth)?;
        let mut flow = Flow::Onward;
        for node in &list.nodes {
            flow = self.node(node, dot)?;
            if flow != Flow::Onward {
                break;
            }
        }
        self.depth -= 1;
        Ok(flow)
    }

    fn node(&mut self, node: &'t Node, dot: &Value) -> TemplateResult<Flow> {
        self.budget.step(1)?;
        let onward = |()| Flow::Onward;
        let scope = self.variables.len();
        let (at, flow) = match node {
            Node::Action(action) => {
                let done = self.action(&action.pipe, dot);
                return done.map(onward).map_err(|fault| fault.on(action.pos.line));
            }
            Node::Text(text) => (text.pos, self.write(&text.text).map(onward)),
            Node::List(list) => (list.pos, self.list(list, dot)),
            Node::If(branch) => (branch.pos, self.choose(branch, dot, false)),
            Node::With(branch) => (branch.pos, self.choose(branch, dot, true)),
            Node::Range(branch) => (branch.pos, self.range(branch, dot)),
            Node::Template(call) => (call.pos, self.include(call, dot).map(onward)),
            Node::Define(definition) => (definition.pos, Ok(Flow::Onward)),
            Node::Break(at) => (*at, Ok(Flow::Break)),
            Node::Continue(at) => (*at, Ok(Flow::Continue)),
        };
        self.variables.truncate(scope);
        flow.map_err(|fault| fault.on(at.line))
    }

    fn write(&mut self, text: &str) -> TemplateResult<()> {
        if self.output.len() + text.len() > MAX_OUTPUT {
            return Err(TemplateFault::limit(format!(
                "its result is over {} KiB",
                MAX_OUTPUT >> 10
            )));
        }
        self.output += text;
        Ok(())
    }

    fn action(&mut self, pipe: &'t PipeNode, dot: &Value) -> TemplateResult<()> {
        match self.declare(pipe, dot)? {
            _ if !pipe.decl.is_empty() => Ok(()),
            Value::Nil => self.write("<no value>"),
            value => self.write(&printf::show(&value, &self.budget)?),
        }
    }

    fn choose(
        &mut self,
        branch: &'t BranchNode,
        dot: &Value,
        moves_dot: bool,
    ) -> TemplateResult<Flow> {
        let value = self.declare(&branch.pipe, dot)?;
        if value.is_true() {
            self.list(&branch.body, if moves_dot { &value } else { dot })
        } else {
            self.otherwise(branch, dot)
        }
    }

    fn otherwise(&mut self, branch: &'t BranchNode, dot: &Value) -> TemplateResult<Flow> {
        branch.else_body.as_ref().map_or(Ok(Flow::Onward), |list| self.list(list, dot))
    }

    fn range(&mut self, branch: &'t BranchNode, dot: &Value) -> TemplateResult<Flow> {
        let (subject, names) = (self.declare(&branch.pipe, dot)?, &branch.pipe.decl);
        let rounds: Box<dyn Iterator<Item = (Value, Value)>> = match &subject {
            Value::List(list) => Box::new((0_usize..).map(Value::from).zip(list.iter().cloned())),
            Value::Int(count) if names.len() < 2 => {
                Box::new((0..*count).map(|round| (Value::Nil, round.into())))
            }
            Value::Dict(_) | Value::Table(_) | Value::Nil => {
                Box::new(subject.pairs(&self.budget)?.into_iter())
            }
            other => {
                return Err(TemplateFault::misuse(format!(
                    "`range` cannot go over {}",
                    other.noun()
                )));
            }
        };
        let mut rounds = rounds.peekable();
        if rounds.peek().is_none() {
            // In Go a `break` here ends this `range`, and a `continue` goes to the one around it.
            let flow = self.otherwise(branch, dot)?;
            return Ok(if flow == Flow::Break { Flow::Onward } else { flow });
        }
        let scope = self.variables.len();
        for (key, item) in rounds {
            for (name, value) in names.iter().rev().zip([item.clone(), key]) {
                *self.variable(name)? = value;
            }
            if self.list(&branch.body, &item)? == Flow::Break {
                break;
            }
            self.variables.truncate(scope);
        }
        Ok(Flow::Onward)
    }

    fn include(&mut self, call: &'t TemplateNode, dot: &Value) -> TemplateResult<()> {
        self.budget.read(&call.name)?;
        let body = self.template.definitions.get(&call.name).ok_or_else(|| {
            TemplateFault::misuse(format!("no template is named `{}`", call.name))
                .remedy("add a `define` of that name")
        })?;
        let dot = call.pipe.as_ref().map_or(Ok(Value::Nil), |pipe| self.pipe(pipe, dot))?;
        let outer = std::mem::replace(&mut self.variables, vec![("$", dot.clone())]);
        self.list(body, &dot)?;
        self.variables = outer;
        Ok(())
    }

    /// Evaluates a pipeline and gives its value to the variables before it.
    fn declare(&mut self, pipe: &'t PipeNode, dot: &Value) -> TemplateResult<Value> {
        let value = self.pipe(pipe, dot)?;
        for name in &pipe.decl {
            if pipe.is_assign {
                *self.variable(name)? = value.clone();
            } else {
                self.budget.allocate_items(1)?;
                self.variables.push((name, value.clone()));
            }
        }
        Ok(value)
    }

    fn variable(&mut self, name: &str) -> TemplateResult<&mut Value> {
        self.budget.step(self.variables.len() * (16 + name.len()) / 256)?;
        let found = self.variables.iter_mut().rev().find(|(variable, _)| *variable == name);
        found
            .map(|(_, value)| value)
            .ok_or_else(|| TemplateFault::misuse(format!("the variable `{name}` is not declared")))
    }

    fn pipe(&mut self, pipe: &'t PipeNode, dot: &Value) -> TemplateResult<Value> {
        let mut piped = None;
        for command in &pipe.commands {
            let value = match &command.args[..] {
                [Expr::Identifier(_, name), operands @ ..] => self.call(name, operands, piped, dot),
                [Expr::Nil(_)] => Err(TemplateFault::misuse("`nil` is not a command")),
                [operand] if piped.is_none() => self.operand(operand, dot),
                _ => Err(TemplateFault::misuse("only a function can take arguments")),
            };
            piped = Some(value.map_err(|fault| fault.on(command.pos.line))?);
        }
        Ok(piped.unwrap_or_default())
    }

    fn call(
        &mut self,
        name: &str,
        operands: &'t [Expr],
        piped: Option<Value>,
        dot: &Value,
    ) -> TemplateResult<Value> {
        let mut arguments = Vec::new();
        for operand in operands {
            let value = self.operand(operand, dot)?;
            let decides = name == if value.is_true() { "or" } else { "and" };
            if decides {
                return Ok(value);
            }
            arguments.push(value);
        }
        arguments.extend(piped);
        if self.template.extras.contains(&name) {
            return operator::call(name, &arguments, self.data, &self.budget);
        }
        functions::call(name, &arguments, &self.budget, &self.patterns)
    }

    fn operand(&mut self, operand: &'t Expr, dot: &Value) -> TemplateResult<Value> {
        self.budget.step(1)?;
        match operand {
            Expr::Dot(_) => Ok(dot.clone()),
            Expr::Nil(_) => Ok(Value::Nil),
            Expr::Bool(_, value) => Ok((*value).into()),
            Expr::String(_, text) => Ok(Value::Text(text.clone())),
            Expr::Number(_, Number::Int(value)) => Ok((*value).into()),
            Expr::Number(_, Number::Float(value)) => Ok((*value).into()),
            Expr::Number(_, Number::Uint(value)) => {
                Err(TemplateFault::misuse(format!("{value} is too large for an integer")))
            }
            Expr::Identifier(_, name) => self.call(name, &[], None, dot),
            Expr::Field(_, path) => self.follow(dot.clone(), path),
            Expr::Variable(_, name, path) => {
                let start = self.variable(name)?.clone();
                self.follow(start, path)
            }
            Expr::Chain(_, start, path) => {
                let start = self.operand(start, dot)?;
                self.follow(start, path)
            }
            Expr::Pipe(_, pipe) => {
                self.depth = self.budget.descend(self.depth)?;
                let value = self.pipe(pipe, dot);
                self.depth -= 1;
                value
            }
        }
    }

    fn follow(&self, start: Value, path: &[SmolStr]) -> TemplateResult<Value> {
        path.iter().try_fold(start, |value, name| {
            self.budget.read(name)?;
            match &value {
                Value::Dict(dict) if self.template.is_operators && dict.get(name).is_none() => {
                    Err(TemplateFault::value(format!("there is no input `{name}`")))
                }
                value => field(value, name),
            }
        })
    }
}

fn field(value: &Value, name: &str) -> TemplateResult<Value> {
    let unknown = || TemplateFault::misuse(format!("{} has no field `.{name}`", value.noun()));
    match value {
        Value::Nil => Ok(Value::Nil),
        Value::Dict(dict) => Ok(dict.get(name).unwrap_or_default()),
        Value::Struct(own) => {
            let members = || own.fields.iter().chain(&own.methods);
            let found = members().find(|(member, _)| *member == name);
            found.map(|(_, value)| value.clone()).ok_or_else(|| {
                let names: Vec<_> = members().map(|(name, _)| format!("`.{name}`")).collect();
                unknown().remedy(format!("use one of {}", names.join(", ")))
            })
        }
        _ => Err(unknown()),
    }
}
