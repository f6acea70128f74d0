//! `tablehold sql`. The SQL itself is tested in its own crate.

use std::io::{BufRead, BufReader, Write};
use std::process::Command;

use serde_json::json;

use crate::support::Shell;

fn owls() -> Shell {
    let shell = Shell::new();
    let script = "create table owls (ring int64 primary key, kind text);
        insert into owls values (1, 'barn'), (2, 'tawny')";
    assert_eq!(shell.feed("sql", script), "");
    shell
}

#[test]
fn rows_go_to_standard_output_and_the_rest_to_standard_error() {
    let output =
        owls().attempt("sql delete+from+owls+where+ring=:n;select+*+from+owls --param n=1", "");
    assert_eq!(String::from_utf8_lossy(&output.stdout), "ring,kind\n2,tawny\n");
    assert_eq!(String::from_utf8_lossy(&output.stderr), "Deleted 1 row from owls (version 3).\n");
}

#[test]
fn it_has_the_outputs_and_the_versions_of_scan() {
    let shell = owls();
    assert_eq!(
        shell.json("sql update+owls+set+kind=null"),
        json!({"statement": "update", "rows": 2, "skipped": false, "version": 3})
    );
    assert_eq!(
        shell.json("sql select+max(kind)+as+k+from+owls --version 2"),
        json!({"k": "tawny"})
    );
    assert!(shell.fail("sql delete+from+owls --version 2", "").1.contains("can only be read"));

    shell.run("sql select+sum(ring)+as+total+from+owls --output total.parquet");
    shell.run("load totals total.parquet");
    assert_eq!(shell.run("scan totals"), "total\n3\n");
    assert!(shell.fail("sql select+1;select+2 --output two.csv", "").1.contains("one query"));
    shell.fail("sql select+1/(ring-2)+from+owls --output total.parquet", "");
    assert_eq!(shell.json("load again total.parquet")["rows"], 1);
}

#[test]
fn a_script_stops_at_its_first_error_and_commits_no_open_transaction() {
    let shell = owls();
    let (status, message) = shell.fail("sql", "begin; delete from owls; select nope; commit;");
    assert!(
        status == 1 && message.contains("rolled back") && message.contains("nope"),
        "{message}"
    );
    assert!(shell.fail("sql", "begin; delete from owls;").1.contains("add COMMIT"));
    assert_eq!(shell.run("count owls"), "2\n");
}

#[test]
fn only_a_statement_that_can_start_a_database_creates_one() {
    let shell = Shell::new();
    assert!(shell.fail("sql select+*+from+owls", "").1.contains("there is no database"));
    assert!(!shell.path("tablehold-data").exists());
    shell.run("sql drop+table+if+exists+t;create+table+t+(n+int)");
}

#[test]
fn a_script_can_be_saved_by_any_editor() {
    let (shell, text) = (owls(), "\u{feff}-- Owls\r\nselect 'é' as e\r\nfrom owls limit 1;\r\n");
    let feed = |bytes: &[u8]| {
        let mut child = shell.command("sql").spawn().unwrap();
        child.stdin.take().unwrap().write_all(bytes).unwrap();
        child.wait_with_output().unwrap()
    };
    let utf_16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [text.as_bytes(), &utf_16] {
        assert_eq!(String::from_utf8_lossy(&feed(bytes).stdout), "e\né\n");
    }
    assert!(String::from_utf8_lossy(&feed(b"select '\xe9';").stderr).contains("UTF-8"));
}

#[test]
fn ctrl_c_rolls_back_while_a_statement_runs_or_input_is_awaited() {
    let shell = owls();
    for next in ["select max(value) from range(1000000000000000); commit;\n", ""] {
        let mut child = shell.command("sql").spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        write!(input, "begin; delete from owls;\n{next}").unwrap();
        let mut messages = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert_eq!(messages.nth(1).unwrap(), "Deleted 2 rows from owls.");
        Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
        assert_eq!(messages.next().unwrap(), "note: the transaction was rolled back");
        assert_eq!(child.wait().unwrap().code(), Some(1));
        assert_eq!(shell.run("count owls"), "2\n");
    }
}
