//! Statements from an argument or from standard input. The first error ends the run.

use std::io::{self, BufRead, BufReader};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use encoding_rs_io::DecodeReaderBytesBuilder;
use tablehold_sql::Script;

use super::interrupt;
use super::shell::Shell;
use crate::failure::{Result, is_closed_pipe};

/// How long the wait for a line is, before Ctrl-C is looked for.
const INTERRUPT_PERIOD: Duration = Duration::from_millis(50);
const LINES_READ_AHEAD: usize = 256;

pub(super) fn run_text(shell: &mut Shell, text: &str) -> Result {
    let outcome = run_whole(shell, &mut Script::of(text));
    finish(shell, outcome)
}

/// Runs each statement as soon as its last line has come.
pub(super) fn run_standard_input(shell: &mut Shell) -> Result {
    let outcome = run_lines(shell, &read_lines());
    finish(shell, outcome)
}

fn run_lines(shell: &mut Shell, lines: &Receiver<io::Result<String>>) -> Result {
    let mut script = Script::default();
    loop {
        let line = lines.recv_timeout(INTERRUPT_PERIOD);
        // Ctrl-C also ends the program that feeds a pipe, perhaps in the middle of a statement.
        if interrupt::is_wanted() {
            return Err(tablehold::Error::Interrupted.into());
        }
        match line {
            Ok(line) => script.push(&line.map_err(|why| format!("cannot read the SQL: {why}"))?),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                script.finish();
                return run_whole(shell, &mut script);
            }
        }
        run_whole(shell, &mut script)?;
    }
}

fn run_whole(shell: &mut Shell, script: &mut Script) -> Result {
    for statement in script {
        let statement = statement?;
        match shell.run(&statement) {
            // The reader has seen enough rows. The writes that come after must still be made.
            Err(failure) if is_closed_pipe(&*failure) => {}
            Err(failure) if statement.line() > 1 => {
                return Err(
                    format!("in the statement at line {}: {failure}", statement.line()).into()
                );
            }
            outcome => outcome?,
        }
    }
    Ok(())
}

fn finish(shell: &mut Shell, outcome: Result) -> Result {
    let was_open = shell.is_in_transaction();
    shell.roll_back();
    outcome?;
    if was_open {
        return Err("the statements ended inside a transaction; add COMMIT".into());
    }
    Ok(())
}

/// Reads on a thread of its own, as a read cannot be interrupted.
fn read_lines() -> Receiver<io::Result<String>> {
    let (sender, lines) = mpsc::sync_channel(LINES_READ_AHEAD);
    thread::spawn(move || {
        let text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(io::stdin());
        let mut text = BufReader::new(text);
        loop {
            let mut line = String::new();
            match text.read_line(&mut line) {
                Ok(0) => return,
                read => {
                    if sender.send(read.map(|_| line)).is_err() {
                        return;
                    }
                }
            }
        }
    });
    lines
}
