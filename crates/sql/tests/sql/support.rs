use tablehold::front_end::plain_texts;
use tablehold::{Database, OpenOptions};
use tablehold_sql::{Outcome, Result, Rows, Script, Session};
use tempfile::TempDir;

pub(crate) const MEMORY: usize = 256 << 20;

pub(crate) fn open(options: &OpenOptions) -> (TempDir, Database) {
    let folder = tempfile::tempdir().unwrap();
    let db = options.open(folder.path()).unwrap();
    (folder, db)
}

pub(crate) fn session(db: &Database) -> Session {
    Session::new(db.clone(), MEMORY).unwrap()
}

/// Each value as the command's table shows it, but with a word for null and for no text.
pub(crate) fn cells(rows: Rows) -> Result<Vec<Vec<String>>> {
    let mut all = Vec::new();
    for batch in rows {
        let batch = batch?;
        let texts = Vec::from_iter(batch.columns().iter().map(|column| plain_texts(column)));
        for row in 0..batch.num_rows() {
            let cell = |(at, texts): (usize, &Vec<String>)| match texts[row].as_str() {
                _ if batch.column(at).is_null(row) => "NULL".to_owned(),
                "" => "(empty)".to_owned(),
                text => text.to_owned(),
            };
            all.push(texts.iter().enumerate().map(cell).collect());
        }
    }
    Ok(all)
}

/// Runs the statements, and returns the rows of all the queries, such as "1 barn; 2 tawny".
pub(crate) fn try_run(session: &mut Session, sql: &str) -> Result<String> {
    let mut lines = Vec::new();
    for statement in Script::of(sql) {
        if let Outcome::Rows(rows) = session.run(&statement?)? {
            lines.extend(cells(rows)?.iter().map(|row| row.join(" ")));
        }
    }
    Ok(lines.join("; "))
}

#[track_caller]
pub(crate) fn run(session: &mut Session, sql: &str) -> String {
    try_run(session, sql).unwrap()
}
