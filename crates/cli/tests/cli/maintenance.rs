//! Looking back, changing columns, and keeping a table in shape.

use serde_json::json;

use crate::support::Shell;

/// Versions 1 to 3: two rows, a third, and the first deleted.
fn lived_in() -> Shell {
    let shell = Shell::new();
    shell.feed("load t -", "n,s\n1,a\n2,b\n");
    shell.feed("load t - --mode append", "n,s\n3,c\n");
    shell.run("delete t --where n=1");
    shell
}

#[test]
fn old_versions_can_be_listed_read_compared_and_restored() {
    let shell = lived_in();
    let history = shell.json("history t");
    let entry =
        |version| history.as_array().unwrap().iter().find(|it| it["version"] == version).unwrap();
    assert_eq!([1, 2, 3].map(|version| &entry(version)["rows"]), [2, 3, 2]);
    assert_eq!(shell.run("scan t --format csv --version 1"), "n,s\n1,a\n2,b\n");
    let as_of = format!("scan t --format csv --as-of {}", entry(2)["time"].as_str().unwrap());
    assert_eq!(shell.run(&as_of), "n,s\n1,a\n2,b\n3,c\n");
    assert_eq!(shell.run("count t --version 2"), "3\n");
    assert_eq!(
        shell.run("changes t --since 1 --format csv"),
        "n,s,_change,_version\n3,c,insert,2\n1,a,delete,3\n"
    );
    assert_eq!(shell.json("restore t --version 1"), json!({"version": 4, "rows": 2}));
    assert_eq!(shell.run("scan t --format csv"), "n,s\n1,a\n2,b\n");
    assert_eq!(shell.fail("scan t --version 9", "").0, 1);
    assert_eq!(shell.fail("scan t --as-of noon", "").0, 2);
}

#[test]
fn columns_change_by_alter_and_by_a_wider_load() {
    let shell = lived_in();
    shell.run("alter t --drop s --rename n=id --add s+int8");
    assert!(shell.fail("load t - --mode append", "id,more\n4,x\n").1.contains("--merge-schema"));
    shell.feed("load t - --mode append --merge-schema", "id,more\n4,x\n");
    assert_eq!(shell.run("scan t --format csv"), "id,s,more\n2,,\n3,,\n4,,x\n");
    assert_eq!(shell.fail("alter t", "").0, 2);
}

#[test]
fn vacuum_removes_what_its_dry_run_lists_and_the_versions_expire() {
    let shell = lived_in();
    shell.run("flush t");
    shell.feed("load t - --mode append", "n,s\n0,z\n");
    shell.run("compact t --sort-by n");
    assert_eq!(shell.json("vacuum")["files"], json!([]));
    let listed = shell.json("vacuum --retain 0 --dry-run")["files"].clone();
    let exists = || shell.path("tablehold-data").join(listed[0].as_str().unwrap()).exists();
    assert!(exists());
    assert_eq!(shell.run("count t --version 1"), "2\n");
    assert_eq!(shell.json("vacuum --retain 0")["files"], listed);
    assert!(!exists());
    assert_eq!(shell.run("scan t --format csv"), "n,s\n0,z\n2,b\n3,c\n");
    let (status, message) = shell.fail("count t --version 1", "");
    assert!(status == 1 && message.contains("retention"), "{message}");
}

#[test]
fn a_backup_is_a_database_of_its_own() {
    let shell = lived_in();
    assert_eq!(shell.json("backup copy"), json!({"version": 3}));
    assert_eq!(shell.fail("backup copy", "").0, 1);
    std::fs::remove_dir_all(shell.path("tablehold-data")).unwrap();
    shell.run("--db copy verify");
    assert_eq!(shell.run("--db copy scan t --format csv"), "n,s\n2,b\n3,c\n");
}

#[test]
fn partitions_are_dropped_by_one_value_of_a_name() {
    let shell = Shell::new();
    shell.feed("load t - --partition-by k", "k\n1\n2\n");
    assert!(shell.fail("drop-partition t k=1 k=2", "").1.contains("given twice"));
    assert_eq!(shell.json("drop-partition t k=1")["rows"], 1);
}

#[test]
fn history_and_compact_take_every_table_unless_one_is_named() {
    let shell = lived_in();
    shell.feed("load u -", "n\n1\n");
    let it = &shell.json("history")[0];
    assert_eq!(
        json!([it["version"], it["table"], it["operation"], it["inserted"], it["deleted"]]),
        json!([4, "u", "create", 1, 0])
    );
    assert_eq!(shell.json("history t")[0]["version"], 3);
    let done = shell.json("compact");
    assert_eq!([&done[0]["table"], &done[1]["table"]], ["t", "u"]);
    assert_eq!(
        ["t", "u"].map(|it| shell.json(&format!("describe {it}"))["inline_rows"] == 0),
        [true; 2]
    );
    let kept = json!({"files": [], "bytes": 0, "oldest_version": 0, "dry_run": false});
    assert_eq!(shell.json("vacuum --retain 7d"), kept);
}

#[test]
fn with_a_retention_a_write_vacuums_and_status_shows_it() {
    let shell = Shell::new();
    let overwrite = || {
        shell.feed("load t - --mode overwrite", "n\n1\n");
    };
    overwrite();
    shell.run("flush t");
    assert_eq!(shell.fail("retention soon", "").0, 2);
    assert_eq!(shell.json("retention 0")["retention_seconds"], 0.0);
    overwrite();
    let status = shell.json("status");
    assert_eq!(
        (&status["reclaimable_bytes"], &status["retention_seconds"]),
        (&0.into(), &0.0.into())
    );
    assert_eq!(status["behind"], serde_json::json!([]));
    shell.run("retention off");
    assert!(shell.json("status")["retention_seconds"].is_null());
}
