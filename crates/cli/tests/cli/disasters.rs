//! Kills, a full disk and damage, on the real disk.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::support::Shell;

const ROWS_PER_LOAD: usize = 6;

/// Loads rows that all hold `id`, into three partitions, and kills the load after `patience`.
/// Returns whether it had said that it was done.
fn load_or_kill(shell: &Shell, id: u64, patience: Option<Duration>) -> bool {
    // Every other load is too large for the log, and makes files.
    let padding = "x".repeat(id as usize % 2 * 50_000 + 1);
    let rows: String =
        (0..ROWS_PER_LOAD).map(|row| format!("{id},{},{padding}\n", row % 3)).collect();
    let mut child =
        shell.start("load t - --mode append --partition-by p", &format!("id,p,padding\n{rows}"));
    if let Some(patience) = patience {
        std::thread::sleep(patience);
        child.kill().unwrap();
    }
    let output = child.wait_with_output().unwrap();
    assert!(output.status.code().is_none_or(|code| code == 0), "{output:?}");
    !output.stdout.is_empty()
}

#[test]
fn loads_killed_at_random_moments_are_whole_or_absent() {
    let shell = Shell::new();
    let worker = |worker: u64| {
        let mut random = fastrand::Rng::with_seed(worker);
        let mut acknowledged = Vec::new();
        let mut usual = Duration::ZERO;
        for id in worker * 1000..worker * 1000 + 120 {
            // Some loads are left alone, and show how long one takes on this machine.
            let (start, patience) =
                (Instant::now(), (id % 8 > 0).then(|| usual.mul_f64(random.f64())));
            acknowledged.extend(load_or_kill(&shell, id, patience).then_some(id));
            if patience.is_none() {
                usual = start.elapsed();
            }
        }
        acknowledged
    };
    let acknowledged = std::thread::scope(|scope| {
        [0, 1, 2].map(|id| scope.spawn(move || worker(id))).map(|it| it.join().unwrap()).concat()
    });

    let mut found = BTreeMap::<u64, usize>::new();
    for line in shell.run("scan t --columns id").lines().skip(1) {
        *found.entry(line.parse().unwrap()).or_default() += 1;
    }
    assert!(found.values().all(|rows| *rows == ROWS_PER_LOAD), "{found:?}");
    assert!(acknowledged.iter().all(|id| found.contains_key(id)), "{acknowledged:?} {found:?}");
    assert!(found.len() < 360, "no load was cut off");
    shell.run("verify");
}

/// The script runs in a namespace of its own, where it may mount a disk of 2 MiB.
#[test]
fn a_full_disk_gives_a_clear_error_and_can_be_read_and_vacuumed() {
    let shell = Shell::new();
    let in_namespace = |script: &str| {
        let script =
            format!("set -e; mkdir -p small; mount -t tmpfs -o size=2m none small; {script}");
        let mut command = Command::new("unshare");
        command.args([
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            &script,
            env!("CARGO_BIN_EXE_tablehold"),
        ]);
        command.current_dir(shell.path("")).env("TABLEHOLD_DB", "small/db").output()
    };
    if !in_namespace("true").is_ok_and(|output| output.status.success()) {
        assert!(std::env::var_os("CI").is_none(), "CI must be able to mount a small disk");
        return eprintln!("skipped: this system does not let a test mount a small disk");
    }
    let mut random = fastrand::Rng::with_seed(0);
    let large: String = (0..600_000).map(|_| format!("{}\n", random.i64(..))).collect();
    fs::write(shell.path("large.csv"), format!("n\n{large}")).unwrap();
    fs::write(shell.path("one.csv"), "n\n1\n").unwrap();
    let output = in_namespace(
        r#"
        "$0" load t one.csv >/dev/null
        before=$(df small)
        "$0" load t large.csv --mode overwrite --shards 3 || echo "exit $?"
        test "$(df small)" = "$before"

        cat /dev/zero >small/filler 2>/dev/null || true
        "$0" load t large.csv --mode append || echo "exit $?"
        "$0" count t
        rm small/filler

        head -30000 large.csv | "$0" load old - >/dev/null
        "$0" drop old >/dev/null
        cat /dev/zero >small/filler 2>/dev/null || true
        "$0" vacuum --retain 0s >/dev/null
        test ! -e small/db/old
        "$0" load t one.csv --mode append >/dev/null
        "$0" verify >/dev/null
        "$0" scan t"#,
    )
    .unwrap();
    let messages = String::from_utf8_lossy(&output.stderr);
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        "exit 1\nexit 1\n1\nn\n1\n1\n",
        "{messages}"
    );
    assert_eq!(messages.matches(".parquet: No space left on device").count(), 2, "{messages}");
}

#[test]
fn verify_names_a_damaged_file_and_salvage_copies_what_came_before() {
    let shell = Shell::new();
    for n in [1, 2] {
        shell.feed("load t - --mode append", &format!("n\n{n}\n"));
        shell.run("flush t");
    }
    assert_eq!(shell.json("verify")["damaged"], serde_json::json!([]));
    let file = shell.json("describe t")["files"][1]["path"].as_str().unwrap().to_owned();
    let path = shell.path("tablehold-data").join(&file);
    let mut bytes = fs::read(&path).unwrap();
    *bytes.iter_mut().nth_back(20).unwrap() ^= 4;
    fs::write(&path, bytes).unwrap();

    let (verified, scanned) = (shell.attempt("verify", ""), shell.attempt("scan t", ""));
    for (output, text) in [(&verified, &verified.stdout), (&scanned, &scanned.stderr)] {
        assert!(
            output.status.code() == Some(1) && String::from_utf8_lossy(text).contains(&file),
            "{output:?}"
        );
    }
    assert_eq!(shell.json("salvage rescued")["sound_version"], 3);
    assert_eq!(shell.run("--db rescued scan t"), "n\n1\n2\n");
}

#[test]
fn salvage_can_skip_a_lost_file_and_lists_its_rows() {
    let shell = Shell::new();
    shell.feed("load t - --partition-by p", &format!("p,s\n1,a\n2,{}\n", "b".repeat(300_000)));
    shell.feed("load other -", "n\n1\n");
    let file = shell.json("describe t")["files"][1]["path"].as_str().unwrap().to_owned();
    fs::remove_file(shell.path("tablehold-data").join(&file)).unwrap();

    let printed = shell.run("salvage empty");
    assert!(printed.contains("NOT in the copy") && printed.contains("--skip-damaged"), "{printed}");
    let left_out = serde_json::json!([
        {"table": "t", "partition": "p=2", "shard": 0, "files": [file], "rows": 1}
    ]);
    assert_eq!(shell.json("salvage rescued --skip-damaged")["left_out"], left_out);
    assert_eq!(
        shell.run("--db rescued scan t") + &shell.run("--db rescued scan other"),
        "p,s\n1,a\nn\n1\n"
    );
}

#[test]
fn a_folder_that_cannot_be_written_can_be_read() {
    let shell = Shell::new();
    shell.feed("load t -", "n\n1\n");
    shell.run("flush t");
    shell.feed("load t - --mode append", "n\n2\n");
    let script = r#"set -e; mount --bind tablehold-data tablehold-data
        mount -o remount,bind,ro tablehold-data; echo mounted
        "$0" scan t; "$0" drop t 2>&1"#;
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script]);
    command.arg(env!("CARGO_BIN_EXE_tablehold")).env_remove("TABLEHOLD_DB");
    let printed = command.current_dir(shell.path("")).output().map_or(vec![], |it| it.stdout);
    let printed = String::from_utf8(printed).unwrap();
    if !printed.starts_with("mounted") {
        assert!(std::env::var_os("CI").is_none(), "CI must be able to mount a folder");
        return eprintln!("skipped: this system does not let a test mount a folder");
    }
    assert!(printed.contains("n\n1\n2\nerror: the database is read-only"), "{printed}");
}

#[test]
fn verify_names_each_damaged_file() {
    let shell = Shell::new();
    let files = ["a", "b"].map(|table| {
        shell.feed(&format!("load {table} -"), "n\n1\n");
        shell.run(&format!("flush {table}"));
        shell.json(&format!("describe {table}"))["files"][0]["path"].as_str().unwrap().to_owned()
    });
    for file in &files {
        fs::write(shell.path("tablehold-data").join(file), "lost").unwrap();
    }
    for line in ["verify", "verify --json"] {
        let output = shell.attempt(line, "");
        let text = String::from_utf8_lossy(&output.stdout);
        assert_eq!(output.status.code(), Some(1));
        assert!(files.iter().all(|file| text.contains(file)), "{text}");
    }
}
