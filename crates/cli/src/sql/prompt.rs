//! The prompt, with line editing and a history. An error does not end it.

use std::env;
use std::mem;
use std::path::PathBuf;

use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};
use tablehold_sql::Script;

use super::interrupt;
use super::shell::Shell;
use crate::failure::Result;
use crate::terminal;

const HISTORY_FILE: &str = ".tablehold_history";
const HISTORY_ENTRIES: usize = 1000;
const HELP: &str =
    "End each statement with a semicolon. Try SHOW TABLES; or DESCRIBE a table. Ctrl-D leaves.";

pub(super) fn run(shell: &mut Shell) -> Result {
    let mut editor =
        DefaultEditor::with_config(Config::builder().max_history_size(HISTORY_ENTRIES)?.build())?;
    let mut history = env::home_dir().map(|home| home.join(HISTORY_FILE));
    if let Some(path) = history.as_ref().filter(|path| path.exists())
        && let Err(why) = editor.load_history(path)
    {
        give_up_history(&mut history, &why);
    }
    terminal::print(HELP)?;
    let (mut script, mut entry) = (Script::default(), String::new());
    loop {
        let line = match editor.readline(prompt(shell, &script)) {
            Ok(line) => line + "\n",
            Err(ReadlineError::Interrupted) => {
                (script, entry) = Default::default();
                continue;
            }
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(error.into()),
        };
        let word = line.trim().trim_matches(['.', '\\', ';']).to_lowercase();
        match word.as_str() {
            "exit" | "quit" | "q" if !script.is_inside_statement() => break,
            "help" | "?" if !script.is_inside_statement() => terminal::print(HELP)?,
            _ if line.starts_with(['.', '\\']) && !script.is_inside_statement() => {
                terminal::print(HELP)?
            }
            _ => script.push(&line),
        }
        entry += &line;
        if !script.is_inside_statement()
            && editor.add_history_entry(mem::take(&mut entry).trim())?
            && let Some(path) = &history
            && let Err(why) = editor.append_history(path)
        {
            give_up_history(&mut history, &why);
        }
        if let Err(failure) = script.by_ref().try_for_each(|statement| shell.run(&statement?)) {
            terminal::tell("error", failure);
            script = Script::default();
        }
        if interrupt::take() {
            shell.roll_back();
        }
    }
    shell.roll_back();
    Ok(())
}

fn prompt(shell: &Shell, script: &Script) -> &'static str {
    match (script.is_inside_statement(), shell.is_in_transaction()) {
        (true, _) => "...> ",
        (false, true) => "sql*> ",
        (false, false) => "sql> ",
    }
}

fn give_up_history(history: &mut Option<PathBuf>, why: &ReadlineError) {
    if let Some(path) = history.take() {
        terminal::tell("note", format!("cannot keep the history in {}: {why}", path.display()));
    }
}
