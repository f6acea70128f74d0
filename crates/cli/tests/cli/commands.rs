//! Each command's output and exit status.

use std::fs;
use std::io::{Read, Write};

use serde_json::json;

use crate::support::Shell;

const OWLS: &str = "ring,kind,day\n1,barn,2026-03-04\n2,tawny,2026-03-04\n3,barn,2026-03-05\n";

#[test]
fn a_load_is_described_counted_and_listed() {
    let shell = Shell::new();
    let loaded =
        shell.feed("load Owls - --partition-by day --shards 2 --description ringed --json", OWLS);
    assert_eq!(loaded, "{\"version\":1,\"rows\":3,\"rejected\":0,\"skipped\":false}\n");
    assert_eq!(shell.run("count owls"), "3\n");
    assert!(shell.run("describe owls").contains("In the log   3 rows"));
    shell.run("flush owls");
    assert_eq!(shell.json("tables"), json!([{"name": "Owls", "rows": 3, "description": "ringed"}]));
    let described = shell.json("describe owls");
    assert_eq!(described["columns"][2], json!({"name": "day", "type": "date", "nullable": true}));
    assert_eq!(described["shards"], json!([{"rows": 2}, {"rows": 1}]));
    assert_eq!(
        shell.json("partitions owls")[1],
        json!({"values": {"day": "2026-03-05"}, "rows": 1, "files": 1, "metadata": {}})
    );
    assert_eq!(shell.run("scan owls --shard 1 --columns kind,RING"), "kind,ring\ntawny,2\n");
    assert!(shell.run("describe owls").contains("Partition by day"));
    assert!(shell.run("partitions owls").contains("2026-03-05"));
}

#[test]
fn modes_are_named_in_any_case() {
    let shell = Shell::new();
    shell.feed("load t -", OWLS);
    assert_eq!(shell.fail("load t -", OWLS).0, 1);
    assert!(shell.feed("load t - --mode Ignore --json", OWLS).contains("\"skipped\":true"));
    shell.feed("load t - --mode APPEND", OWLS);
    assert_eq!(shell.run("count t"), "6\n");
    shell.feed("load t - --mode over-write", "ring\n");
    assert_eq!(shell.run("scan t"), "ring\n");
}

#[test]
fn a_wrong_call_exits_with_2_and_a_failure_with_1_and_neither_makes_a_database() {
    let shell = Shell::new();
    for line in
        ["fly", "load t", "load t - --mode upsert", "load t - --schema a+integr", "scan t --json"]
    {
        assert_eq!(shell.fail(line, "").0, 2, "{line}");
    }
    for line in ["count t", "load t missing.csv"] {
        assert_eq!(shell.fail(line, "").0, 1, "{line}");
    }
    assert!(!shell.path("tablehold-data").exists());
}

#[test]
fn bad_input_names_the_file_line_and_column_and_changes_nothing() {
    let shell = Shell::new();
    shell.feed("load t -", OWLS);
    fs::write(shell.path("bad.csv"), OWLS.replace("03-05", "02-30")).unwrap();
    let expected = "error: bad.csv, line 4, column \"day\": \"2026-02-30\" is not a valid date\n";
    assert_eq!(shell.fail("load t bad.csv --mode append", ""), (1, expected.to_owned()));
    assert_eq!(shell.run("scan t"), OWLS);
}

#[test]
fn the_database_comes_from_the_flag_or_the_environment() {
    let shell = Shell::new();
    shell.feed("--db here load t -", OWLS);
    assert_eq!(
        shell.command("count t").env("TABLEHOLD_DB", "here").output().unwrap().stdout,
        b"3\n"
    );
}

#[test]
fn compressed_files_load_and_truncated_ones_do_not() {
    let shell = Shell::new();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(OWLS.as_bytes()).unwrap();
    let zstd = zstd::encode_all(OWLS.as_bytes(), 1).unwrap();
    for (name, bytes) in [("a.csv.gz", gzip.finish().unwrap()), ("a.csv.zst", zstd)] {
        fs::write(shell.path(name), &bytes).unwrap();
        shell.run(&format!("load t {name} --mode overwrite"));
        fs::write(shell.path(name), &bytes[..bytes.len() - 3]).unwrap();
        assert!(shell.fail(&format!("load t {name} --mode overwrite"), "").1.contains(name));
        assert_eq!(shell.run("scan t"), OWLS);
    }
}

#[test]
fn text_options_reach_the_parser() {
    let shell = Shell::new();
    fs::write(shell.path("f.txt"), b"Titel\n03.04.2026:1,5:caf\xe9:-\n").unwrap();
    shell.run(
        "load t f.txt --skip-rows 1 --no-header --delimiter : --decimal-comma --null - \
        --date-format %d.%m.%Y --encoding latin1",
    );
    assert_eq!(shell.run("scan t"), "column1,column2,column3,column4\n2026-04-03,1.5,café,\n");
}

#[test]
fn csv_and_json_output_are_exact() {
    let shell = Shell::new();
    let schema = "s+string,m+decimal(38,2),f+float32,x+binary,t+timestamptz,c+time";
    let csv = "s,m,f,x,t,c\n\
        \"\",-12345678901234567890123.50,0.1,\\x00ff,1969-12-31T23:59:59.999999Z,10:00:00\n\
        ,,NaN,\\x,,\n\
        \" a,\"\"b\"\"\n\",0.00,-0.0,,,\n";
    shell.feed(&format!("load t - --schema {schema}"), csv);
    assert_eq!(shell.run("scan t --format csv"), csv);
    let jsonl = shell.run("scan t --format jsonl --columns s,m,f --limit 2");
    let expected = "{\"s\":\"\",\"m\":-12345678901234567890123.50,\"f\":0.1}\n{\"s\":null,\"m\":null,\"f\":\"NaN\"}\n";
    assert_eq!(jsonl, expected);
}

#[test]
fn text_stays_text_in_terminals_and_spreadsheets() {
    let shell = Shell::new();
    shell.feed("load t - --partition-by s", "s,n\x1b\n=1+1,-1\n\x1b[2J,2\n");
    for line in ["scan t --format table", "describe t", "partitions t"] {
        let shown = shell.run(line);
        assert!(!shown.contains('\x1b') && shown.contains("\\u{1b}"), "{shown}");
    }
    assert_eq!(shell.run("scan t --spreadsheet --limit 1"), "s,n\x1b\n'=1+1,-1\n");
}

#[test]
fn a_failed_export_leaves_the_old_file() {
    let shell = Shell::new();
    shell.feed("load t -", OWLS);
    shell.run("flush t");
    shell.run("scan t --output out.csv");
    fs::remove_dir_all(shell.path("tablehold-data/t")).unwrap();
    assert_eq!(shell.fail("scan t --output out.csv", "").0, 1);
    assert_eq!(fs::read_to_string(shell.path("out.csv")).unwrap(), OWLS);
}

#[test]
fn a_closed_pipe_ends_a_scan_quietly() {
    let shell = Shell::new();
    let rows: String =
        (0..200_000_u64).map(|n| format!("{}\n", n.wrapping_mul(n).wrapping_mul(n))).collect();
    shell.feed("load t -", &format!("n\n{rows}"));
    for format in ["table", "csv", "jsonl", "arrow", "parquet"] {
        let mut child = shell.start(&format!("scan t --format {format}"), "");
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{format}: {output:?}");
    }
}

#[test]
fn timestamps_do_not_depend_on_the_local_zone() {
    let shell = Shell::new();
    fs::write(shell.path("f.csv"), "at\n1969-12-31 23:59:59.999999\n").unwrap();
    for zone in ["Asia/Kolkata", "America/Lima"] {
        let mut load = shell.command("load t f.csv --mode append --partition-by at");
        assert!(load.env("TZ", zone).output().unwrap().status.success());
    }
    let only = json!({"values": {"at": "1969-12-31T23:59:59.999999"}, "rows": 2, "files": 0, "metadata": {}});
    assert_eq!(shell.json("partitions t"), json!([only]));
}

#[test]
fn an_export_is_never_in_another_format_than_its_name_or_over_a_redirection() {
    let shell = Shell::new();
    shell.feed("load t -", OWLS);
    assert!(shell.fail("scan t --output out.xlsx", "").1.contains("--format"));
    fs::write(shell.path("log"), "before\n").unwrap();
    for output in ["/dev/stdout", "/dev/fd/1"] {
        let log = fs::File::options().append(true).open(shell.path("log")).unwrap();
        let mut scan = shell.command(&format!("scan t --output {output}"));
        assert!(scan.stdout(log).status().unwrap().success());
    }
    assert_eq!(fs::read_to_string(shell.path("log")).unwrap(), format!("before\n{OWLS}{OWLS}"));
}

#[test]
fn ignore_does_not_even_look_for_its_input() {
    let shell = Shell::new();
    shell.feed("load t -", OWLS);
    assert_eq!(shell.json("load t missing.csv --mode ignore")["skipped"], true);
}

#[test]
fn a_filter_picks_rows_and_says_what_it_skipped() {
    let shell = Shell::new();
    shell.feed("load t - --partition-by day", OWLS);
    shell.run("flush t");
    assert_eq!(shell.run("count t --where kind='barn'"), "2\n");
    let output = shell.attempt("scan t --columns ring --where day>'2026-03-04' --explain", "");
    assert_eq!(output.stdout, b"ring\n3\n");
    assert!(String::from_utf8_lossy(&output.stderr).contains("of 2 files, skipped 1 by partition"));
    assert_eq!(shell.fail("scan t --where ring=", "").0, 2);
    assert!(shell.fail("count t --where kind=barn", "").1.contains("single quotes"));
}

#[test]
fn rows_are_upserted_replaced_updated_deleted_and_dropped() {
    let shell = Shell::new();
    shell.feed("load t - --public-row-id", "id,n\n1,10\n2,20\n3,30\n");
    let upsert = "load t - --upsert-on id --load-id monday";
    assert_eq!(
        shell.feed(upsert, "id,n\n3,31\n4,40\n"),
        "Loaded 2 rows into t in place of 1 (version 2).\n"
    );
    assert_eq!(shell.feed(upsert, ""), "Skipped: t already has a load with this ID.\n");
    shell.feed("load t - --replace-where id=4", "id,n\n4,41\n");
    assert_eq!(
        shell.json("update t --set n=-n,+id=9 --where id=1"),
        json!({"version": 4, "rows": 1})
    );
    assert_eq!(shell.run("delete t --where _row_id=1"), "Deleted 1 row from t (version 5).\n");
    assert_eq!(shell.json("describe t")["inline_rows"], 3);
    assert_eq!(shell.json("flush t")["rows"], 3);
    assert_eq!(shell.run("scan t"), "id,n,_row_id\n3,31,3\n4,41,5\n9,-10,6\n");

    assert_eq!(shell.fail("delete t", "").0, 2);
    assert_eq!(shell.fail("update t --set n --where true", "").0, 2);
    assert_eq!(shell.run("drop t"), "Dropped t and its 3 rows (version 7).\n");
    assert_eq!(shell.fail("drop t", ""), (1, "error: there is no table \"t\"\n".to_owned()));
}

#[test]
fn partitions_take_modes_and_metadata_and_can_be_dropped() {
    let shell = Shell::new();
    let load = |rest| format!("load t - --partition-by month(day),kind --partition-mode {rest}");
    shell.feed(&load("CREATE --partition-meta a=1=2"), OWLS);
    assert!(shell.fail(&load("create"), OWLS).1.contains("month(day)=2026-03, kind=barn"));
    shell.feed(
        &load("Create_Or_Overwrite --partition-meta b=3"),
        "ring,kind,day\n9,barn,2026-03-09\n",
    );
    let metadata = |at: usize| shell.json("partitions t")[at]["metadata"].clone();
    assert_eq!([metadata(0), metadata(1)], [json!({"b": "3"}), json!({"a": "1=2"})]);
    assert_eq!(shell.json("drop-partition t kind=tawny")["rows"], 1);
    assert_eq!(shell.run("scan t --columns ring"), "ring\n9\n");
}

#[test]
fn rejects_are_counted_explained_and_never_written_over_an_input() {
    let shell = Shell::new();
    let text = format!("n\n1\n{}", "x\n".repeat(12));
    let output = shell.attempt("load t - --schema n+int --max-rejects all", &text);
    assert_eq!(output.stdout, b"Loaded 1 row into t, and rejected 12 (version 1).\n");
    let notes = String::from_utf8(output.stderr).unwrap();
    assert!(
        notes.contains("rejected standard input, line 12") && notes.contains("2 more"),
        "{notes}"
    );

    let copied = shell.feed("copy COPY+t+FROM+STDIN+REJECTED+DATA+'bad' --json", "2\ny\n");
    assert_eq!(copied, "{\"version\":2,\"rows\":1,\"rejected\":1,\"skipped\":false}\n");
    let mut again = shell.command("load t - --mode append --no-header --rejected-data bad");
    assert!(
        !again.stdin(fs::File::open(shell.path("bad")).unwrap()).output().unwrap().status.success()
    );
    assert_eq!(fs::read_to_string(shell.path("bad")).unwrap(), "y\n");
}

#[test]
fn options_can_be_strings_and_the_database_a_url() {
    let shell = Shell::new();
    let url = format!("file://{}", shell.path("elsewhere").display());
    let line = format!(
        "load t - --option url={url} --option shard=true --option password=hunter2 --no-autobalance"
    );
    let output = shell.attempt(&line, OWLS);
    assert!(!format!("{output:?}").contains("hunter2") && !shell.path("tablehold-data").exists());
    assert_eq!(shell.json(&format!("--db {url} describe t"))["shards"][0]["rows"], 3);
    assert!(shell.fail("--db s3://bucket tables", "").1.contains("local folder"));
}

#[test]
fn options_that_are_wrong_whatever_the_data_are_a_wrong_call() {
    let shell = Shell::new();
    for (flags, named) in [
        ("--mode overwrite --upsert-on ring", "--upsert-on"),
        ("--upsert-on ring --replace-where true", "--replace-where"),
        ("--option bad=1", "bad"),
        ("--option delimiter=ab", "delimiter"),
        ("--memory 1MiB", "memory"),
        ("--shards 0", "--shards"),
        ("--threads 0", "--threads"),
        ("--partition-meta by", "--partition-meta"),
    ] {
        let (code, message) = shell.fail(&format!("load t - {flags}"), OWLS);
        assert!(code == 2 && message.contains(named), "{flags}: {message}");
    }
    assert_eq!(shell.fail("load t - --exceptions=", OWLS).0, 2);
    assert_eq!(shell.fail("compact --threads 0", "").0, 2);
    assert!(!shell.path("tablehold-data").exists());
}

#[test]
fn every_option_is_also_a_string_and_messages_name_flags() {
    let shell = Shell::new();
    let options = "--option delimiter=; --option header=false --option shards=2";
    shell.feed(&format!("load t - {options} --option schema=a+int64,b+string"), "1;x,y\n");
    assert_eq!(shell.run("scan t"), "a,b\n1,\"x,y\"\n");
    assert_eq!(shell.json("describe t")["shards"].as_array().unwrap().len(), 2);
    assert!(shell.fail("load t -", OWLS).1.contains("use --mode append,"));
    assert!(shell.fail("load t - --mode append", "a,c\n1,2\n").1.contains("--merge-schema"));
}

#[test]
fn rejected_data_is_decompressed_and_decoded() {
    let shell = Shell::new();
    let packed = zstd::encode_all(&b"n;s\n1;a\nx;caf\xe9\n"[..], 1).unwrap();
    fs::write(shell.path("a.csv.zst"), packed).unwrap();
    shell.run(
        "load t a.csv.zst --schema n+int,s+text --encoding latin1 --max-rejects 1 \
         --rejected-data bad.csv",
    );
    assert_eq!(fs::read_to_string(shell.path("bad.csv")).unwrap(), "n;s\nx;café\n");
}

#[test]
fn the_flags_of_commits_resources_and_formats_reach_the_engine() {
    let shell = Shell::new();
    let line = "load t - --schema n+int --isolation NONE --batch-size 2 --threads 1 --memory 16MiB";
    assert!(shell.fail(line, "n\n1\n2\n3\nx\n").1.contains("the first 2 rows are committed"));
    assert!(shell.fail("load u - --memory 1MiB", OWLS).1.contains("at least 16 MiB"));
    shell.feed("load t - --mode append --format jsonl --isolation Read_Committed", "{\"n\":3}\n");
    fs::write(shell.path("f.jsonl"), "n\n4\n").unwrap();
    shell.run("load t f.jsonl --mode append --format csv");
    assert_eq!(shell.run("scan t"), "n\n1\n2\n3\n4\n");
    shell.feed("load u - --format tsv", "a,b\tc\nx,y\t3\n");
    assert_eq!(shell.run("scan u --columns c"), "c\n3\n");
}

#[test]
fn each_command_prints_its_json() {
    let shell = Shell::new();
    shell.feed("load t - --shard-by ring --description ringed", OWLS);
    let it = shell.json("describe t");
    assert_eq!(
        json!([it["rows"], it["description"], it["shard_by"], it["shards"]]),
        json!([3, "ringed", ["ring"], [{"rows": 1}, {"rows": 1}, {"rows": 0}, {"rows": 1}]])
    );
    assert_eq!(shell.json("count t"), 3);
    assert_eq!(shell.json("delete t --where ring=1"), json!({"version": 2, "rows": 1}));
    assert_eq!(shell.json("alter t --add x+int"), json!({"version": 3, "rows": 0}));
    assert_eq!(shell.fail("changes t --since 0 --json", "").0, 2);
    assert_eq!(shell.json("drop t"), json!({"version": 4, "rows": 2}));
}

#[test]
fn every_start_of_a_formula_is_defused() {
    let shell = Shell::new();
    shell.feed("load t -", "s\n=a\n+a\n-a\n@a\nok\n");
    assert_eq!(shell.run("scan t --spreadsheet"), "s\n'=a\n'+a\n'-a\n'@a\nok\n");
}

#[test]
fn days_do_not_depend_on_the_local_zone() {
    let shell = Shell::new();
    fs::write(shell.path("f.csv"), "at\n1969-12-31T23:59:59.999999Z\n").unwrap();
    for zone in ["Asia/Kolkata", "America/Lima"] {
        let mut load = shell.command("load t f.csv --mode append --partition-by day(at)");
        assert!(load.env("TZ", zone).output().unwrap().status.success());
    }
    let it = &shell.json("partitions t")[0];
    assert_eq!(json!([it["values"], it["rows"]]), json!([{"day(at)": "1969-12-31"}, 2]));
}
