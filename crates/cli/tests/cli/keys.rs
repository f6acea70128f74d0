//! `create`, `get`, `merge` and `--param`.

use serde_json::json;

use crate::support::Shell;

const CREATE: &str = "create owls --schema ring+int64,kind+string,seen+int64 --primary-key ring";

fn owls() -> Shell {
    let shell = Shell::new();
    assert_eq!(shell.run(CREATE), "Created owls (version 1).\n");
    shell.feed("load owls - --mode append", "ring,kind,seen\n-1,barn,1\n2,Pel's,1\n");
    shell
}

#[test]
fn create_makes_the_database_and_a_wrong_call_makes_none() {
    let shell = Shell::new();
    assert_eq!(shell.fail("create owls", "").0, 2);
    assert_eq!(shell.fail("create owls --schema ring+owl", "").0, 2);
    assert_eq!(shell.fail(&CREATE.replace("key ring", "key rnig"), "").0, 2);
    assert!(!shell.path("tablehold-data").exists());
    assert_eq!(
        shell.json(&format!("{CREATE} --sort-by seen --shards 2")),
        json!({"version": 1, "skipped": false})
    );
    assert!(shell.fail(CREATE, "").1.contains("--if-not-exists"));
    assert_eq!(shell.json(&format!("{CREATE} --if-not-exists"))["skipped"], true);

    let table = shell.json("describe owls");
    assert_eq!((&table["primary_key"], &table["sort_by"]), (&json!(["ring"]), &json!(["seen"])));
    shell.run("alter owls --primary-key kind,ring --sort-by ");
    assert!(shell.run("describe owls").contains("Primary key  kind, ring\n"));
}

#[test]
fn get_prints_the_rows_and_fails_for_a_key_that_has_none() {
    let shell = owls();
    assert_eq!(shell.run("get owls 2 -1"), "ring,kind,seen\n2,Pel's,1\n-1,barn,1\n");
    assert_eq!(
        shell.run("get owls -1 --format jsonl"),
        "{\"ring\":-1,\"kind\":\"barn\",\"seen\":1}\n"
    );
    assert_eq!(
        shell.fail("get owls 3", ""),
        (1, "error: \"owls\" has no row with the key 3\n".into())
    );
    assert_eq!(shell.fail("get owls 2 --version 1", "").0, 1);
    assert!(shell.fail("get owls two", "").1.contains("int64"));
    shell.run("alter owls --primary-key kind,ring");
    assert!(shell.run("get owls barn -1").ends_with("-1,barn,1\n"));
    assert!(shell.fail("get owls barn", "").1.contains("kind, ring"));
}

#[test]
fn a_load_names_a_repeated_key_or_rejects_it() {
    let (shell, rows) = (owls(), "ring,kind,seen\n3,elf,1\n2,elf,1\n");
    assert_eq!(
        shell.fail("load owls - --mode append", rows).1,
        "error: two rows of \"owls\" would have the key ring = 2\n"
    );
    assert!(shell.feed("load owls - --mode append --max-rejects 1", rows).contains("rejected 1"));
    assert!(shell.feed("load owls - --upsert", rows).contains("in place of 2"));
}

#[test]
fn merge_counts_what_it_did() {
    let (shell, feed) = (owls(), "ring,seen,op\n-1,2,u\n2,2,d\n3,1,u\n3,0,d\n");
    let merge = "merge owls - --sequence-by seen --delete-when op+=+:op --param op=d";
    assert_eq!(
        shell.feed(merge, feed),
        "Merged into owls: 1 inserted, 1 updated, 1 deleted (version 3).\n"
    );
    assert!(shell.feed(&format!("{merge} --json"), feed).contains("\"rows\":0"));
    shell.feed(
        "merge owls - --on ring --when-new ignore --when-missing delete --delimiter ;",
        "ring;kind\n3;elf\n4;elf\n",
    );
    assert_eq!(shell.run("scan owls"), "ring,kind,seen\n3,elf,1\n");
    assert!(shell.fail("merge olws -", feed).1.contains("no table \"olws\""));
    assert_eq!(shell.fail("merge owls - --when-new update", feed).0, 2);
}

#[test]
fn a_parameter_reaches_every_flag_that_takes_sql() {
    let shell = owls();
    assert_eq!(shell.run("count owls --where kind=:k --param k=Pel's"), "1\n");
    assert_eq!(shell.run("count owls --where kind=:k --param k=x'+or+'1'='1"), "0\n");
    shell.run("update owls --set seen=seen*:by,kind=:k --where ring=:r --param by=7 --param r=2 --param k=007");
    assert_eq!(shell.run("scan owls --where seen>:n --param n=1"), "ring,kind,seen\n2,007,7\n");
    shell.feed("load owls - --replace-where kind=:k --param k=007", "ring,kind,seen\n5,007,0\n");
    shell.run("delete owls --where kind+like+:k --param k=b%");
    assert_eq!(shell.run("scan owls"), "ring,kind,seen\n5,007,0\n");
    assert!(shell.fail("delete owls --where ring=:r", "").1.contains(":r has no value"));
}

#[test]
fn a_merge_deletes_no_row_for_a_record_or_a_file_that_it_could_not_read() {
    let (shell, merge) = (owls(), "merge owls - --when-missing delete");
    let (_, message) = shell.fail(&format!("{merge} --max-rejects 5"), "ring,seen\n-1,2\n2,x\n");
    assert!(message.contains("rejected record"), "{message}");
    assert!(shell.fail(merge, "").1.contains("every row"));
    assert_eq!(shell.run("count owls"), "2\n");
    shell.feed(merge, "ring\n");
    assert_eq!(shell.run("count owls"), "0\n");
}

#[test]
fn a_merge_takes_its_columns_from_all_its_files() {
    for (ending, files) in [
        ("csv", ["ring,kind\n2,snowy\n", "ring,seen,gone\n3,4,\n", "ring,gone\n-1,true\n"]),
        (
            "jsonl",
            [
                r#"{"ring":2,"kind":"snowy"}"#,
                r#"{"ring":3,"seen":4,"gone":null}"#,
                r#"{"ring":-1,"gone":true}"#,
            ],
        ),
    ] {
        for first in 0..3 {
            let (shell, mut line) = (owls(), "merge owls --delete-when gone".to_owned());
            for at in (first..first + 3).map(|at| at % 3) {
                std::fs::write(shell.path(&format!("{at}.{ending}")), files[at]).unwrap();
                line += &format!(" {at}.{ending}");
            }
            shell.run(&line);
            assert_eq!(shell.run("get owls 2 3"), "ring,kind,seen\n2,snowy,1\n3,,4\n", "{line}");
            assert_eq!(shell.run("count owls"), "2\n");
        }
    }
}
