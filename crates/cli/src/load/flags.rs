//! The groups of flags that `load` takes, each with what it sets.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use bytesize::ByteSize;
use clap::{Args, ValueEnum};
use tablehold::{
    Compression, CopyOptions, Expr, Isolation, PartitionMode, ShardId, Writer, parse_choice,
};

use crate::{names, with};

#[derive(Args)]
#[command(next_help_heading = "Replacing and committing")]
pub(super) struct Committing {
    /// Append, in place of the rows that have the same values in these columns
    #[arg(long, value_name = "A,B", conflicts_with = "replace_where")]
    upsert_on: Option<String>,
    /// Append, in place of the rows that match this SQL condition, as every new row must
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true)]
    #[arg(value_parser = str::parse::<Expr>)]
    replace_where: Option<Expr>,
    /// Append, and for a partition that exists: create (fail), create-or-append or create-or-overwrite
    #[arg(long, value_name = "MODE", value_parser = |text: &str| parse_choice(text, PartitionMode::ALL))]
    partition_mode: Option<PartitionMode>,
    /// Metadata for each partition that the rows fall into; can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_pair)]
    partition_meta: Vec<(String, String)>,
    /// Send each file whole to its own shard of a system key, instead of spreading its rows
    #[arg(long)]
    no_autobalance: bool,
    /// Send all the rows to this shard of a system key, counted from 0
    #[arg(long, value_name = "N")]
    shard: Option<u32>,
    /// In an append, add to the table the columns that only the first file has
    #[arg(long)]
    merge_schema: bool,
    /// Skip the load if the table has had one with this ID in the last week
    #[arg(long, value_name = "ID")]
    pub(super) load_id: Option<String>,
    /// none (commit in batches), read-uncommitted, read-committed, repeatable-read or serializable
    #[arg(long, value_name = "LEVEL", value_parser = |text: &str| parse_choice(text, Isolation::ALL))]
    isolation: Option<Isolation>,
    /// The rows in each commit with --isolation none [default: 1000]
    #[arg(long, value_name = "N")]
    batch_size: Option<NonZeroUsize>,
}

#[derive(Args)]
#[command(next_help_heading = "A new or overwritten table")]
pub(super) struct Layout {
    /// Keep each combination of these columns' values in its own folder; year(c), month(c), day(c)
    /// and hour(c) are parts of a date or a time
    #[arg(long, value_name = "A,B")]
    partition_by: Option<String>,
    /// Spread the rows over this many shards
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1024))]
    shards: Option<u32>,
    /// Choose each row's shard by a hash of these columns [default shards: 4]
    #[arg(long, value_name = "A,B")]
    shard_by: Option<String>,
    /// Say what the table is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Show each row's ID as a last column, _row_id
    #[arg(long)]
    public_row_id: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Reading the files")]
pub(super) struct Text {
    /// Their format, whatever their names say
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// The separator: one character, or `tab` [default: , ; tab or |, as the file shows]
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter)]
    delimiter: Option<char>,
    /// What can enclose a field, or `none` [default: "]
    #[arg(long, value_name = "CHAR", value_parser = parse_mark)]
    quote: Option<Mark>,
    /// What makes the next character plain text, such as a backslash
    #[arg(long, value_name = "CHAR", value_parser = parse_mark)]
    escape: Option<Mark>,
    /// The columns of the table that the files have, in order
    #[arg(long, value_name = "A,B")]
    columns: Option<String>,
    /// The first row is data; fields match columns by position
    #[arg(long)]
    no_header: bool,
    /// Skip this many lines before the header
    #[arg(long, value_name = "N")]
    skip_rows: Option<u64>,
    /// Read this text as null, as an empty field is; can be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Vec<String>,
    /// The encoding, such as windows-1252 [default: UTF-8, or the byte-order mark's]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// How dates are written, such as %d/%m/%Y
    #[arg(long, value_name = "FORMAT")]
    date_format: Option<String>,
    /// Numbers are written as 1,5 or 1.234,5
    #[arg(long)]
    decimal_comma: bool,
    /// Load a row of empty fields as nulls instead of skipping it
    #[arg(long)]
    keep_blank_rows: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Bad records")]
pub(super) struct Rejects {
    /// Set this many aside, or `all`; one more fails the load [default: 0]
    #[arg(long, value_name = "N", value_parser = parse_limit)]
    max_rejects: Option<u64>,
    /// Write them to this file, under their header, to mend and load again
    #[arg(long, value_name = "FILE")]
    pub(super) rejected_data: Option<PathBuf>,
    /// Write a line of JSON for each to this file, with its place and the reason
    #[arg(long, value_name = "FILE")]
    pub(super) exceptions: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Resources")]
pub(crate) struct Resources {
    /// The memory for rows in flight [default: 512MiB]
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,
    /// The threads that parse and encode [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// How to compress the Parquet files: none, snappy, lz4 or zstd [default: snappy]
    #[arg(long, value_name = "CODEC", value_parser = |text: &str| parse_choice(text, Compression::ALL))]
    pub(crate) compression: Option<Compression>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Csv,
    Tsv,
    #[value(alias = "json", alias = "ndjson")]
    Jsonl,
    Parquet,
    Arrow,
}

impl Committing {
    pub(super) fn apply<'a>(&self, writer: Writer<'a>) -> Writer<'a> {
        let writer = with(writer, self.upsert_on.as_deref().map(names), Writer::upsert_on);
        let writer = with(writer, self.replace_where.clone(), Writer::replace_where);
        let writer = writer.merge_schema(self.merge_schema);
        let writer = with(writer, self.partition_mode, Writer::partition_mode);
        let writer = writer.partition_metadata(self.partition_meta.iter().cloned());
        let writer = with(writer, self.no_autobalance.then_some(false), Writer::autobalance);
        let writer = with(writer, self.shard.map(ShardId), Writer::shard);
        let writer = with(writer, self.load_id.as_deref(), Writer::load_id);
        let writer = with(writer, self.isolation, Writer::isolation);
        with(writer, self.batch_size.map(NonZeroUsize::get), Writer::batch_size)
    }
}

impl Layout {
    pub(super) fn apply<'a>(&self, writer: Writer<'a>) -> Writer<'a> {
        let writer = with(writer, self.partition_by.as_deref().map(names), Writer::partition_by);
        let writer = with(writer, self.description.as_deref(), Writer::description);
        let writer = with(writer, self.public_row_id.then_some(true), Writer::public_row_id);
        match self.shard_by.as_deref() {
            Some(key) => writer.shard_by(names(key), self.shards.unwrap_or(Writer::DEFAULT_SHARDS)),
            None => with(writer, self.shards, Writer::shards),
        }
    }
}

impl Text {
    pub(super) fn options(&self) -> CopyOptions {
        let options = CopyOptions::new()
            .header(!self.no_header)
            .decimal_comma(self.decimal_comma)
            .keep_blank_rows(self.keep_blank_rows);
        let format = self.format.map(|format| match format {
            Format::Csv => tablehold::Format::Csv,
            Format::Tsv => tablehold::Format::Tsv,
            Format::Jsonl => tablehold::Format::JsonLines,
            Format::Parquet => tablehold::Format::Parquet,
            Format::Arrow => tablehold::Format::Arrow,
        });
        let options = with(options, format, CopyOptions::format);
        let options = with(options, self.quote.map(|it| it.0), CopyOptions::quote);
        let options = with(options, self.escape.map(|it| it.0), CopyOptions::escape);
        let options = with(options, self.columns.as_deref().map(names), CopyOptions::columns);
        let options = with(options, self.delimiter, CopyOptions::delimiter);
        let options = with(options, self.skip_rows, CopyOptions::skip_rows);
        let options = with(options, self.encoding.as_deref(), CopyOptions::encoding);
        let options = with(options, self.date_format.as_deref(), CopyOptions::date_format);
        self.null.iter().fold(options, CopyOptions::null)
    }
}

impl Rejects {
    pub(super) fn apply(&self, options: CopyOptions) -> CopyOptions {
        let options = with(options, self.max_rejects, CopyOptions::max_rejects);
        let options = with(options, self.rejected_data.as_ref(), CopyOptions::rejected_data);
        with(options, self.exceptions.as_ref(), CopyOptions::exceptions)
    }
}

impl Resources {
    pub(super) fn apply<'a>(&self, writer: Writer<'a>) -> Writer<'a> {
        let writer =
            with(with(writer, self.memory(), Writer::memory), self.threads(), Writer::threads);
        with(writer, self.compression, Writer::compression)
    }

    pub(crate) fn memory(&self) -> Option<usize> {
        self.memory.map(|size| size.0 as usize)
    }

    pub(crate) fn threads(&self) -> Option<usize> {
        self.threads.map(NonZeroUsize::get)
    }
}

/// A character, or none.
#[derive(Clone, Copy)]
struct Mark(Option<char>);

fn parse_mark(text: &str) -> Result<Mark, &'static str> {
    match text {
        "none" | "" => Ok(Mark(None)),
        _ => text.parse().map(|it| Mark(Some(it))).map_err(|_| "give one character, or `none`"),
    }
}

fn parse_limit(text: &str) -> Result<u64, &'static str> {
    if text.eq_ignore_ascii_case("all") {
        Ok(u64::MAX)
    } else {
        text.parse().map_err(|_| "give a number, or `all`")
    }
}

pub(crate) fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write it as KEY=VALUE")
}

fn parse_delimiter(text: &str) -> Result<char, &'static str> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        _ => text.parse().map_err(|_| "give one character, or `tab`"),
    }
}
