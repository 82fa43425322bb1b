//! Reads one object of any kind, and reports what is wrong with it.

use super::fields::{Fault, Fields};
use super::{ByName, Kind, Name, Object, schema};
use crate::diagnostic::{Code, Diagnostic, Place};
use crate::yaml::Node;

pub struct Reader<'a> {
    pub kind: Kind,
    pub file: &'a str,
    pub node: &'a Node,
    pub diagnostics: &'a mut Vec<Diagnostic>,
}

impl Reader<'_> {
    /// False if not even the object's name could be read.
    pub fn read_into<Spec>(
        &mut self,
        objects: &mut ByName<Spec>,
        read_spec: impl Fn(&Fields<'_>) -> Result<Spec, Fault>,
    ) -> bool {
        let root = Fields::root(self.node);
        let metadata = root.get("metadata");
        let id = match Name::read(&metadata) {
            Ok(id) => id,
            Err(fault) => {
                self.report(self.kind.code(), self.kind.name(), fault);
                return false;
            }
        };
        let subject = format!("{} `{id}`", self.kind.name());
        for fault in schema::unknown_fields(self.kind, self.node) {
            self.report(Code::UnknownField, &subject, fault);
        }
        let mut report = |fault| self.report(self.kind.code(), &subject, fault);
        let labels = metadata.get("labels").strings().map_err(&mut report).ok();
        let spec = read_spec(&root.get("spec")).map_err(report).ok().filter(|_| labels.is_some());
        let place = Place::new(self.file, self.node.line);
        objects.entry(id.name.clone()).or_default().push(Object { id, labels, place, spec });
        true
    }

    fn report(&mut self, code: Code, subject: &str, Fault { line, problem }: Fault) {
        self.diagnostics.push(problem.about(subject).at(code, &Place::new(self.file, line)));
    }
}
