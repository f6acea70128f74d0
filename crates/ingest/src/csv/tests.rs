use std::io::{self, Read};

use crate::ReadOptions;
use crate::testing::*;

/// The default options, with these fields changed.
macro_rules! with {
    ($($field:ident: $value:expr),*) => {
        ReadOptions { $($field: $value.into(),)* ..ReadOptions::default() }
    };
}

fn read_with(text: impl AsRef<[u8]>, columns: &str, options: ReadOptions) -> String {
    read_every_way(text.as_ref(), schema(columns), &options, false)
}

fn read(text: impl AsRef<[u8]>, columns: &str) -> String {
    read_with(text, columns, with!())
}

/// The rows and then the rejects.
fn sift(text: impl AsRef<[u8]>, columns: &str, options: ReadOptions) -> Vec<String> {
    let read = read_every_way(text.as_ref(), schema(columns), &options, true);
    read.split('\n').skip(1).map(str::to_owned).collect()
}

#[test]
fn a_file_as_people_save_it_reads_like_the_clean_one() {
    let utf16 = "\u{feff}n,s\n1,é\n2,b\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        "n,s\n1,é\n2,b\n",
        "n;s\r\n1;é\r\n2;b",
        "n\ts\r1\té\r2\tb\r",
        "\n\nn|s\n\n1|é\n|\n  \n2|b\n\n",
        "\u{feff}\"n\",\"s\"\n\"1\",\"é\"\n\"2\",\"b\" \n",
        " n , s \n 1 ,é\n2,b\n",
        "sep=;\r\nn;s\r\n1;é\r\n2;b\r\n",
        "n,s\r\n1,é\r\n2,b\r\n\x1a",
        "_row_id,n,s\n7,1,é\n8,2,b\n",
    ];
    for text in texts.map(Vec::from).into_iter().chain([utf16]) {
        assert_eq!(read(&text, ""), "n int64, s string\n1 [é]\n2 [b]", "{}", text.escape_ascii());
    }
}

#[test]
fn a_header_matches_by_name_and_a_missing_column_is_null() {
    assert_eq!(
        read("S,N\nx,1\n", "n int8, d date, s text"),
        "n int8, d date, s string\n1 null [x]"
    );
    assert_mentions(read("n,z\n1,2\n", "n int"), &["line 1", "\"z\"", "no such column"]);
    assert_mentions(read("n\n1\n", "n int, d date not null"), &["\"d\"", "not null"]);
    assert_mentions(read("1,2\n3,4\n", "a int, b int"), &["header(false)"]);
}

#[test]
fn without_a_header_fields_match_by_position() {
    let read = |schema| read_with("1,x\n2,y\n", schema, with!(no_header: true));
    assert_eq!(read(""), "column1 int64, column2 string\n1 [x]\n2 [y]");
    assert_eq!(read("a int8, b text"), "a int8, b string\n1 [x]\n2 [y]");
    assert_mentions(read("a int8"), &["line 1", "2 fields"]);
}

#[test]
fn repeated_and_empty_names_are_made_unique() {
    let expected = "a int64, A_2_ int64, column3 int64, a_2 int64\n1 2 3 4";
    assert_eq!(read("a,A,,a_2\n1,2,3,4\n", ""), expected);
    assert_eq!(read("a,\n1,2\n3,4\n", ""), "a int64, column2 int64\n1 2\n3 4");
}

#[test]
fn a_title_is_an_error_that_gives_the_rows_to_skip() {
    for title in ["Owls\n\n", "Owls;\n;\n", "Owls, ringed\nin 2026\n"] {
        let text = format!("{title}n;s\n1;a\n2;b\n");
        assert_mentions(read(&text, ""), &["line 1", "skip_rows(2)"]);
        let skipped = read_with(&text, "", with!(skip_rows: 2));
        assert_eq!(skipped, "n int64, s string\n1 [a]\n2 [b]");
    }
    assert_mentions(read("Owls, ringed\nn,s,t\n1,a,b\n", ""), &["line 2", "skip_rows(..)"]);
    assert_mentions(read("Owls, ringed in May\nn,s\n1,a\n", ""), &["line 1", "skip_rows(1)"]);
    assert_mentions(read("Owls ringed,May\n\nn,s\n1,a\n", ""), &["line 1", "skip_rows(2)"]);
    assert_eq!(
        read("name, score\nann,NA\nbob,3\n", ""),
        "name string, score string\n[ann] [NA]\n[bob] [3]"
    );
}

#[test]
fn the_header_decides_the_separator() {
    assert_eq!(read("note\nhello\nx;y\nx,y", ""), "note string\n[hello]\n[x;y]\n[x,y]");
    assert_eq!(read("a;\"b,c\"\n1;\"x,y\"\n", ""), "a int64, b,c string\n1 [x,y]");
    assert_mentions(read("name;price, EUR\nx;1,5\n", ""), &["delimiter(..)"]);
}

#[test]
fn quotes_hold_separators_line_breaks_and_quotes() {
    let text = "n,s\n1,\"a,\r\n\"\"b\"\"\"\n2,7\"\n3,small\n4,\n5,\"\"\n";
    let expected = "n int64, s string\n1 [a,\r\n\"b\"]\n2 [7\"]\n3 [small]\n4 null\n5 []";
    assert_eq!(read(text, ""), expected);
}

#[test]
fn blank_rows_can_be_kept_as_nulls() {
    let read = |text| read_with(text, "", with!(keep_blank_rows: true));
    assert_eq!(read("n\r\n1\r\n\r\n2\r\n"), "n int64\n1\nnull\n2");
    assert_eq!(read("a,b\n,\n\n1,2\n"), "a int64, b int64\nnull null\n1 2");
}

#[test]
fn a_null_marker_is_null_unless_it_is_quoted() {
    let options = with!(nulls: ["NA", "999"].map(String::from));
    let read = read_with("number,s\n1234,NA\nNA,\"NA\"\n999,x\n", "", options);
    assert_eq!(read, "number int64, s string\n1234 null\nnull [NA]\nnull [x]");
}

#[test]
fn declared_columns_read_the_usual_spellings() {
    let schema = "i int64, b bool, d date, t timestamp, m decimal(9,2), x binary";
    let text = "i,b,d,t,m,x\n +42 ,yes,4 Mar 2026,2026-03-04 10:00,1.5,\\x00ff\n";
    let expected = "42 true 2026-03-04 2026-03-04T10:00:00 1.50 \\x00ff";
    assert_eq!(read(text, schema).lines().nth(1), Some(expected));
}

#[test]
fn a_value_that_would_change_is_refused_with_its_place_and_the_remedy() {
    for (data_type, value, hint) in [
        ("decimal(9,2)", "1.005", "rounded"),
        ("decimal(4,2)", "100.00", "rounded or cut"),
        ("int64", "1.5", "rounded"),
        ("int64", "9223372036854775808", "rounded or cut"),
        ("int8", "128", "int8"),
        ("int64", "1,234", "decimal_comma(true)"),
        ("float64", "1,5", "decimal_comma(true)"),
        ("float64", "N/A", "null(..)"),
        ("date", "2026-02-30", "date"),
        ("date", "03/04/2026", "date_format(..)"),
        ("date", "04-Mar-26", "date_format(..)"),
        ("timestamp", "2026-03-04 10:00:00.1234567", "timestamp_ns"),
        ("timestamp", "2026-03-04 10:00+01", "timestamptz"),
        ("int64 not null", "", "not null"),
        ("string", "\"a\"b", "closing quote"),
        ("string", "\"a\nb\"c", "lines 2 to 4"),
    ] {
        let message =
            read(format!("s;v\n\"a\nb\";{value}\nx\n"), &format!("s text, v {data_type}"));
        assert_mentions(message, &["f.csv, line 3, column \"v\"", hint]);
    }
}

#[test]
fn a_row_of_the_wrong_width_names_its_line() {
    assert_mentions(read("a,b\r\n1,2\r\n3,4,5\r\n", ""), &["line 3, column \"3\"", "3 fields"]);
    assert_mentions(read("a,b\r1,2\r3\r", ""), &["line 3, column \"b\""]);
}

#[test]
fn bytes_that_are_not_utf8_name_the_line_and_the_option() {
    let text = b"n,s\n1,a\n2,caf\xe9\n";
    for options in [with!(), with!(encoding: "utf-8".to_owned())] {
        assert_mentions(read_with(text, "", options), &["line 3, column \"s\"", "encoding(..)"]);
    }
    assert_mentions(read(b"s\n\xc3\n\xa9\n", ""), &["line 2", "encoding(..)"]);
    let wrong = read_with(text, "", with!(encoding: "shift_jis".to_owned()));
    assert_mentions(wrong, &["line 3", "not Shift_JIS", "encoding(..)"]);
    let decoded = read_with(text, "", with!(encoding: "latin1".to_owned()));
    assert_eq!(decoded, "n int64, s string\n1 [a]\n2 [café]");
}

#[test]
fn an_open_quote_names_its_line_even_in_an_endless_input() {
    let text = "a,b\n1,2\n3,\"x\n4,5\n";
    assert_mentions(read(text, ""), &["line 3, column \"b\"", "never closed"]);
    let endless = text.as_bytes().chain(io::repeat(b'y'));
    let error = read_in_chunks(endless, None, &with!(), 1 << 20, true).unwrap_err();
    assert_mentions(error.to_string(), &["line 3, column \"b\"", "64 MiB"]);
}

#[test]
fn too_many_columns_name_the_limit() {
    let header = "a,".repeat(10_000);
    let error = read_in_chunks(header.as_bytes(), None, &with!(), 1 << 20, true).unwrap_err();
    assert_mentions(error.to_string(), &["limit of 10000"]);
}

#[test]
fn a_trailing_separator_needs_no_column_while_its_field_is_empty() {
    assert_eq!(read("a,b,\n1,2,\n", "a int8, b int8"), "a int8, b int8\n1 2");
    assert_mentions(read("a,b,\n1,2,\n3,4,5\n", "a int8, b int8"), &["line 3", "no name"]);
    assert_mentions(read("a,b\n1,2,\n", ""), &["line 2", "ends with a separator"]);
}

#[test]
fn refusals_name_the_real_cause() {
    assert_mentions(read("a, b\n1, \"x, y\"\n", ""), &["quote after a space"]);
    assert_mentions(read(b"\x1f\x8b\x08", ""), &["compressed"]);
    assert_mentions(read("a\0,\0b\0", ""), &["encoding(\"utf-16le\")"]);
    assert_mentions(read("m\n\"1,234.50\"", "m decimal(9,2)"), &["thousands(',')"]);
    assert_mentions(read_with("x,2\n", "a int, b int", with!(no_header: true)), &["\"a\""]);
    assert_mentions(read_with("a\n1", "", with!(skip_rows: 3)), &["skip_rows(..)"]);
    let one_column = read_with("m\n1,5\n2,5\n", "", with!(decimal_comma: true));
    assert_eq!(one_column, "m float64\n1.5\n2.5");
}

#[test]
fn a_bad_record_is_rejected_whole_and_its_neighbours_stay() {
    let text = b"n,s\r\n1,a\r\n2,b,c\r\n\r\nx,\"d\r\ne\"\r\n4,caf\xe9\r\nn,s\r\n,f\r\n7,g\r\n8";
    let expected = [
        "1 [a]",
        "7 [g]",
        r"record 2, line 3, 3: 2,b,c\r\n",
        r#"record 3, line 5, n: x,\"d\r\ne\"\r\n"#,
        r"record 4, line 7, s: 4,caf\xe9\r\n",
        r"record 5, line 8, : n,s\r\n",
        r"record 6, line 9, n: ,f\r\n",
        "record 8, line 11, s: 8",
    ];
    assert_eq!(sift(text, "n int not null, s text", with!()), expected);
}

#[test]
fn without_a_header_a_bad_first_row_does_not_set_the_width() {
    for columns in ["", "n int, s text"] {
        let expected = ["2 [b]", "3 [c]", r"record 1, line 1, 3: 1,a,x\n"];
        assert_eq!(sift("1,a,x\n2,b\n3,c\n", columns, with!(no_header: true)), expected);
    }
    assert_eq!(sift("1|a|\n2|b|\n", "n int, s text", with!(no_header: true)), ["1 [a]", "2 [b]"]);
}

#[test]
fn an_escape_makes_the_next_character_text() {
    let options =
        |quote: Option<char>| with!(no_header: true, delimiter: '|', escape: '\\', quote: quote);
    let text = "1|a\\|b\\\\\n2|\"c\\\r\nd\n3|e\\";
    let expected = ["1 [a|b\\]", "2 [\"c\r", "d]", r"record 3, line 4, s: 3|e\\"];
    assert_eq!(sift(text, "n int, s text", options(None)), expected);
    assert_eq!(sift("1|~a|\\~~~b~\n", "n int, s text", options(Some('~'))), ["1 [a|~~b]"]);
    assert_mentions(read_with("", "", options(Some('|'))), &["three different"]);
}

#[test]
fn the_header_of_a_joined_file_is_known_by_its_byte_order_mark() {
    let read = sift("\u{feff}s\ns\n\u{feff}S\nb\n", "", with!());
    assert_eq!(read, ["[s]", "[b]", r"record 2, line 3, : \xef\xbb\xbfS\n"]);
}

#[test]
fn identifiers_stay_text_and_declared_columns_take_other_spellings() {
    let id = "1234567890123456789012345";
    assert_eq!(read(format!("id\n{id}\n"), ""), format!("id string\n[{id}]"));
    let (text, columns) = ("b,d,m\nTRUE,2026/03/04,\"1,234\"\n", "b bool, d date, m decimal(9,3)");
    let read = read_with(text, columns, with!(decimal_comma: true));
    assert_eq!(read.lines().nth(1), Some("true 2026-03-04 1.234"));
}

#[test]
fn digits_can_be_grouped_but_only_in_threes() {
    let grouped = |text: &str, columns| read_with(text, columns, with!(thousands: ','));
    assert_eq!(
        grouped("m;n\n1,234.50;-1,000,000\n7;8", ""),
        "m float64, n int64\n1234.5 -1000000\n7.0 8"
    );
    assert_eq!(grouped("m\n\"1,234.50\"", "m decimal(9,2)"), "m decimal(9,2)\n1234.50");
    for odd in ["1,23", ",123", "1,,234", "1234,567", "1.234,567", "1,2345"] {
        assert_eq!(grouped(&format!("m\n\"{odd}\""), ""), format!("m string\n[{odd}]"));
    }
    let swiss = read_with("m\n1'234.5", "", with!(thousands: '\''));
    assert_eq!(swiss, "m float64\n1234.5");
}

#[test]
fn a_quote_can_follow_spaces_if_an_option_says_so() {
    let text = "n, s, t\n1, \"x, y\",  \" \"\"z\"\"\n\"\n2,  , a \"b\n";
    let expected = "n int64, s string, t string\n1 [x, y] [ \"z\"\n]\n2 null [a \"b]";
    assert_eq!(read_with(text, "", with!(skip_initial_space: true)), expected);
    assert_mentions(read("n,s\n1, \"x, y\"\n", ""), &["line 2", "skip_initial_space(true)"]);
}
