//! One option's entry in the table of options.

use super::value::{OptionKind, OptionValue, Parsed};
use crate::common::Resources;
use crate::statement::copy::CopyOptions;
use crate::statement::write::Writer;

/// An option's type, default, help and spellings, and how it is set.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct OptionSpec {
    /// Its name in Rust and in Python. The other spellings follow from this, unless they are given.
    pub name: &'static str,
    /// Its type.
    pub kind: OptionKind,
    /// What stands for its value in help, such as `N`.
    pub placeholder: &'static str,
    /// The default, in words. Empty if there is nothing to say.
    pub default: &'static str,
    /// One sentence with no full stop. It names no option, as each front end spells those its own
    /// way.
    pub help: &'static str,
    /// The help of its flag, if that differs because the flag turns the option off.
    pub flag_help: Option<&'static str>,
    /// If set, the command checks that the flag's value is from 1 to this.
    pub flag_maximum: Option<u32>,
    pub(super) alias: Option<&'static str>,
    pub(super) key: &'static str,
    pub(super) jdbc_key: Option<&'static str>,
    pub(super) reach: Reach,
    pub(super) setter: Setter,
}

/// Options that help shows together.
#[derive(Debug)]
#[non_exhaustive]
pub struct OptionGroup {
    /// The title of their section.
    pub heading: &'static str,
    /// The options, in the order of the help.
    pub options: &'static [OptionSpec],
}

/// The front ends that have an option, apart from maps of strings, which have all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    Everywhere,
    NoFlag,
    OnlyStrings,
}

/// The call of a builder that sets an option.
#[derive(Clone, Copy, Debug)]
pub(super) enum Setter {
    Write(SetWrite),
    Copy(SetCopy),
    /// For a write and a compaction alike.
    Resource(SetResource),
}

pub(super) type SetWrite = for<'a> fn(Writer<'a>, &OptionValue) -> Parsed<Writer<'a>>;
pub(super) type SetCopy = fn(CopyOptions, &OptionValue) -> Parsed<CopyOptions>;
pub(super) type SetResource = fn(Resources, &OptionValue) -> Parsed<Resources>;

impl OptionSpec {
    /// Whether only a load of files or streams takes it.
    pub fn is_for_loads(&self) -> bool {
        matches!(self.setter, Setter::Copy(_))
    }

    /// Whether a compaction takes it too.
    pub fn is_for_compactions(&self) -> bool {
        matches!(self.setter, Setter::Resource(_))
    }

    /// Whether it is a switch that is on by default. Its name with `no_` in front turns it off.
    pub fn is_negatable(&self) -> bool {
        self.kind == OptionKind::Switch && self.default == "true"
    }

    /// Its flags without their dashes, the usual one first.
    pub fn flags(&self) -> Vec<String> {
        let names = match self.reach {
            Reach::Everywhere if self.is_negatable() => vec![format!("no_{}", self.name)],
            Reach::Everywhere => {
                self.alias.into_iter().chain([self.name]).map(Into::into).collect()
            }
            Reach::NoFlag | Reach::OnlyStrings => Vec::new(),
        };
        names.iter().map(|name| name.replace('_', "-")).collect()
    }

    /// Its keywords in Python, the usual one first.
    pub fn keywords(&self) -> Vec<String> {
        if self.reach == Reach::OnlyStrings { Vec::new() } else { self.spellings(self.name) }
    }

    /// Its keys in a map of strings, the usual one first. A key matches whatever its case, `-` and
    /// `_`.
    pub fn keys(&self) -> Vec<String> {
        self.spellings(self.key).into_iter().chain(self.jdbc_key.map(Into::into)).collect()
    }

    fn spellings(&self, usual: &str) -> Vec<String> {
        let negation = self.is_negatable().then(|| format!("no_{usual}"));
        [usual.to_owned()].into_iter().chain(self.alias.map(Into::into)).chain(negation).collect()
    }

    pub(super) const fn new(name: &'static str, kind: OptionKind, setter: Setter) -> OptionSpec {
        let placeholder = match kind {
            OptionKind::Switch => "",
            OptionKind::Number | OptionKind::Limit => "N",
            OptionKind::Size => "SIZE",
            OptionKind::Text | OptionKind::Texts | OptionKind::Secret => "TEXT",
            OptionKind::Condition => "CONDITION",
            OptionKind::Names => "A,B",
            OptionKind::Pairs => "KEY=VALUE",
            OptionKind::Path => "FILE",
            OptionKind::Schema => "SCHEMA",
        };
        OptionSpec {
            name,
            kind,
            placeholder,
            default: "",
            help: "",
            flag_help: None,
            flag_maximum: None,
            alias: None,
            key: name,
            jdbc_key: None,
            reach: Reach::Everywhere,
            setter,
        }
    }

    pub(super) const fn help(self, help: &'static str) -> Self {
        OptionSpec { help, ..self }
    }

    pub(super) const fn default(self, default: &'static str) -> Self {
        OptionSpec { default, ..self }
    }

    pub(super) const fn placeholder(self, placeholder: &'static str) -> Self {
        OptionSpec { placeholder, ..self }
    }

    pub(super) const fn flag_help(self, help: &'static str) -> Self {
        OptionSpec { flag_help: Some(help), ..self }
    }

    pub(super) const fn flag_maximum(self, maximum: u32) -> Self {
        OptionSpec { flag_maximum: Some(maximum), ..self }
    }

    /// A second name in every front end, which is the usual one in the command.
    pub(super) const fn alias(self, alias: &'static str) -> Self {
        OptionSpec { alias: Some(alias), ..self }
    }

    /// Sets the option's key in a map of strings, for an option whose name is another option's key
    /// there.
    pub(super) const fn key(self, key: &'static str) -> Self {
        OptionSpec { key, ..self }
    }

    /// The key by which Spark's JDBC writers know it.
    pub(super) const fn jdbc_key(self, key: &'static str) -> Self {
        OptionSpec { jdbc_key: Some(key), ..self }
    }

    pub(super) const fn reach(self, reach: Reach) -> Self {
        OptionSpec { reach, ..self }
    }
}
