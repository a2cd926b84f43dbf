//! Fields that keep what was typed, and show a problem beside the one at fault.

use maud::{Markup, html};

use super::widgets::alert;
use crate::address::{Address, Fields};
use crate::problem::Problem;

const KEY_TYPES: [(&str, &str); 3] = [("S", "String"), ("N", "Number"), ("B", "Binary")];

#[derive(Clone, Copy)]
pub struct Form<'a> {
    pub fields: &'a Fields,
    pub problem: Option<&'a Problem>,
}

impl<'a> Form<'a> {
    /// The problem, if it is no one field's.
    pub fn alert(self) -> Markup {
        self.problem.filter(|problem| problem.field.is_none()).map(alert).unwrap_or_default()
    }

    pub fn input(self, name: &str, label: &str, placeholder: &str) -> Markup {
        let fault = self.fault(name);
        let control = html! {
            input id=(name) name=(name) value=(self.fields.text(name)) placeholder=(placeholder)
                autocomplete="off" autocapitalize="off" spellcheck="false" autofocus[fault.is_some()]
                aria-invalid=(fault.is_some()) aria-describedby=[fault.map(|_| "fault")];
        };
        self.field(name, label, control)
    }

    /// What was typed is never sent back.
    pub fn password(self, name: &str, label: &str) -> Markup {
        let control =
            html! { input id=(name) name=(name) type="password" autocomplete="current-password"; };
        self.field(name, label, control)
    }

    pub fn editor(self, name: &str, label: &str, text: &str, rows: usize) -> Markup {
        let fault = self.fault(name);
        let control = html! {
            textarea id=(name) name=(name) rows=(rows) autocapitalize="off" spellcheck="false"
                autofocus[fault.is_some()] aria-invalid=(fault.is_some())
                aria-describedby=[fault.map(|_| "fault")] { (text) }
        };
        self.field(name, label, control)
    }

    /// Each option is a value and its label.
    pub fn select(self, name: &str, label: &str, options: &[(&str, &str)]) -> Markup {
        let control = html! {
            select id=(name) name=(name) {
                @for (value, label) in options {
                    option value=(value) selected[*value == self.fields.text(name)] { (label) }
                }
            }
        };
        self.field(name, label, control)
    }

    pub fn checkbox(self, name: &str, label: &str) -> Markup {
        html! {
            label.check {
                input type="checkbox" name=(name) checked[self.fields.filled(name).is_some()];
                (label)
            }
        }
    }

    /// The name of a key attribute, and its type in the field `NAME-type`.
    pub fn key_attribute(self, name: &str, label: &str, placeholder: &str) -> Markup {
        html! {
            div.row {
                (self.input(name, label, placeholder))
                (self.select(&format!("{name}-type"), "Type", &KEY_TYPES))
            }
        }
    }

    /// Asks before something is destroyed.
    pub fn confirmation(
        self,
        verb: &str,
        body: Markup,
        action: &Address,
        back: &Address,
    ) -> Markup {
        html! {
            form.card.padded.narrow.stack method="post" action=(action) {
                h2 { (verb) "?" }
                (self.alert())
                (body)
                div.actions { button.danger { (verb) } a.button href=(back) { "Cancel" } }
            }
        }
    }

    fn fault(self, name: &str) -> Option<&'a Problem> {
        self.problem.filter(|problem| problem.field.as_deref() == Some(name))
    }

    fn field(self, name: &str, label: &str, control: Markup) -> Markup {
        html! {
            div.field {
                label for=(name) { (label) }
                (control)
                @if let Some(fault) = self.fault(name) { p.fault id="fault" role="alert" { (fault.message) } }
            }
        }
    }
}
