//! Documents, folders, dry runs and columns that drift.

use std::fs;

use serde_json::json;

use crate::support::Shell;

#[test]
fn a_dry_run_shows_the_columns_and_creates_nothing() {
    let shell = Shell::new();
    fs::write(shell.path("f.csv"), "n,zip\n1,501\n2,502\nn/a,503\n").unwrap();
    let preview = shell.json("load t f.csv --dry-run --types zip+string");
    let column = |name| json!({"name": name, "type": "string", "nullable": true});
    assert_eq!(preview["columns"], json!([column("n"), column("zip")]));
    assert!(preview["notices"][0].as_str().unwrap().contains("--null n/a"), "{preview}");
    assert!(shell.run("load t f.csv --dry-run --null n/a").contains("would write 3 rows"));
    assert!(!shell.path("tablehold-data").exists());
}

#[test]
fn a_pattern_of_documents_loads_with_the_columns_of_all() {
    let shell = Shell::new();
    for (day, item) in [(1, r#"{"n":1}"#), (2, r#"{"n":2.5,"s":"x"}"#)] {
        fs::create_dir_all(shell.path(&format!("set/day={day}"))).unwrap();
        let reply = format!(r#"{{"data": [{item}]}}"#);
        fs::write(shell.path(&format!("set/day={day}/r.json")), reply).unwrap();
    }
    shell.run("load t set/*/*.json --json-path data --merge-schema");
    assert_eq!(shell.run("scan t --columns day,n,s"), "day,n,s\n1,1.0,\n2,2.5,x\n");
}

#[test]
fn alter_widens_columns_and_renames_the_table() {
    let shell = Shell::new();
    shell.feed("load t - --schema n+int8,o+struct<x+int8>", "n,o\n1,\"{\"\"x\"\":2}\"\n");
    shell.run(
        "alter t --widen n+decimal(5,1),o+struct<x+int64,y+uuid> --add d+interval --rename-table u",
    );
    assert_eq!(
        shell.run("scan u --format jsonl"),
        "{\"n\":1.0,\"o\":{\"x\":2,\"y\":null},\"d\":null}\n"
    );
    assert!(shell.fail("alter u --widen n+int8", "").1.contains("not a wider"));
    assert!(shell.fail("scan t", "").1.contains("no table"));
}
