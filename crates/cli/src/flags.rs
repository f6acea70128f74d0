//! The flags that come from the library's table of options.

use std::marker::PhantomData;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use tablehold::front_end::{
    OPTION_GROUPS, OptionKind, OptionName, OptionSpec, OptionValue, Setting, all_options,
};

/// The settings that the given flags stand for. The library checks their values.
pub(crate) struct Flags<S>(pub(crate) Vec<Setting>, PhantomData<S>);

/// A command, by which options of the table it takes.
pub(crate) trait Scope {
    fn has(spec: &OptionSpec) -> bool;
}

impl<S: Scope> Args for Flags<S> {
    fn augment_args(mut command: Command) -> Command {
        for group in OPTION_GROUPS {
            let flags = group.options.iter().filter(|spec| S::has(spec)).filter_map(flag);
            command = command.args(flags.map(|flag| flag.help_heading(group.heading)));
        }
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<S: Scope> FromArgMatches for Flags<S> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut settings = Vec::new();
        for spec in all_options().filter(|spec| S::has(spec)) {
            let Some(name) = OptionName::of_flag(spec) else { continue };
            for text in matches.get_raw(spec.name).into_iter().flatten() {
                // Only a path can be invalid UTF-8 here: the parser has refused any other such
                // value.
                settings.push(name.clone().set_to(match spec.kind {
                    OptionKind::Path => OptionValue::Path(text.into()),
                    _ => OptionValue::Text(text.to_string_lossy().into_owned()),
                }));
            }
        }
        Ok(Flags(settings, PhantomData))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

fn flag(spec: &OptionSpec) -> Option<Arg> {
    let mut names = spec.flags().into_iter();
    let flag = Arg::new(spec.name).long(names.next()?).aliases(names).help(help(spec));
    if spec.kind == OptionKind::Switch {
        // Unlike `SetTrue`, this leaves an omitted switch without a value.
        return Some(flag.num_args(0).default_missing_value("true").action(ArgAction::Set));
    }
    let flag = flag
        .value_name(spec.placeholder)
        .allow_hyphen_values(matches!(spec.kind, OptionKind::Condition | OptionKind::Texts))
        .action(if adds_up(spec) { ArgAction::Append } else { ArgAction::Set });
    Some(match (spec.kind, spec.flag_maximum) {
        (OptionKind::Path, _) => flag.value_parser(value_parser!(PathBuf)),
        (_, Some(maximum)) => flag.value_parser(value_parser!(u32).range(1..=i64::from(maximum))),
        _ => flag,
    })
}

fn help(spec: &OptionSpec) -> String {
    let (help, default) = (spec.help, spec.default);
    if let Some(help) = spec.flag_help {
        help.to_owned()
    } else if adds_up(spec) {
        format!("{help}; can be repeated")
    } else if default.is_empty() {
        help.to_owned()
    } else {
        format!("{help} [default: {default}]")
    }
}

fn adds_up(spec: &OptionSpec) -> bool {
    matches!(spec.kind, OptionKind::Texts | OptionKind::Pairs)
}
