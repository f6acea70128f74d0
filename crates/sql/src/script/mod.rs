//! Text, turned into statements as it arrives.

mod depth;
mod dialect;
mod words;

use std::collections::VecDeque;
use std::mem;

use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use self::dialect::OurDialect;
use crate::error::Result;

/// The stack on which a statement is parsed and planned. Both recurse over its tree.
const STACK_BYTES: usize = 64 << 20;
/// A tree that is refused as too deep must still be dropped, which takes this much for each token.
const STACK_BYTES_A_TOKEN: usize = 256;

/// Statements that end with semicolons. Iterating gives those that are whole so far.
#[derive(Debug, Default)]
pub struct Script {
    /// The lines that are not tokens yet, because they end inside a string or a comment.
    text: String,
    /// How many lines came before `text`.
    lines: u64,
    /// The tokens of the statement that has not ended yet.
    tokens: Vec<TokenWithSpan>,
    whole: VecDeque<Result<Statement>>,
}

/// One statement, which may still turn out to be wrong SQL.
#[derive(Clone, Debug)]
pub struct Statement(Vec<TokenWithSpan>);

impl Script {
    /// All the statements of a text.
    pub fn of(text: &str) -> Script {
        let mut script = Script::default();
        script.push(text);
        script.finish();
        script
    }

    /// Adds whole lines, with their line breaks.
    pub fn push(&mut self, lines: &str) {
        self.text.push_str(lines);
        if let Ok(tokens) = Tokenizer::new(&OurDialect, &self.text).tokenize_with_location() {
            self.take(tokens);
        }
    }

    /// Ends the text. Its last statement needs no semicolon.
    pub fn finish(&mut self) {
        let mut tokens = Vec::new();
        let read =
            Tokenizer::new(&OurDialect, &self.text).tokenize_with_location_into_buf(&mut tokens);
        let lines = self.lines;
        self.take(tokens);
        match read {
            Ok(()) => self.end_statement(),
            Err(mut error) => {
                error.location.line += lines;
                self.tokens.clear();
                self.whole.push_back(Err(ParserError::from(error).into()));
            }
        }
    }

    /// Whether a statement has begun and not ended.
    pub fn is_inside_statement(&self) -> bool {
        !self.text.is_empty() || !self.tokens.is_empty()
    }

    /// Takes the tokens of `text`.
    fn take(&mut self, tokens: Vec<TokenWithSpan>) {
        for mut token in tokens {
            token.span.start.line += self.lines;
            token.span.end.line += self.lines;
            match token.token {
                Token::SemiColon => self.end_statement(),
                Token::Whitespace(_) if self.tokens.is_empty() => {}
                _ => self.tokens.push(token),
            }
        }
        self.lines += mem::take(&mut self.text).matches('\n').count() as u64;
    }

    fn end_statement(&mut self) {
        if !self.tokens.is_empty() {
            let tokens = words::as_names(&mem::take(&mut self.tokens));
            self.whole.push_back(Ok(Statement(tokens)));
        }
    }
}

impl Iterator for Script {
    type Item = Result<Statement>;

    fn next(&mut self) -> Option<Result<Statement>> {
        self.whole.pop_front()
    }
}

impl Statement {
    /// The line that it starts on, counted from 1.
    pub fn line(&self) -> u64 {
        self.0[0].span.start.line
    }

    /// Whether it can be the first to run in a new database: it creates a table, drops one if that
    /// exists, or begins a transaction.
    pub fn can_start_database(&self) -> bool {
        let can_start = |tree: ast::Statement| {
            Ok(matches!(
                tree,
                ast::Statement::CreateTable(_)
                    | ast::Statement::Drop { if_exists: true, .. }
                    | ast::Statement::StartTransaction { .. }
            ))
        };
        self.with_tree(can_start).unwrap_or(false)
    }

    /// Parses it, and calls `work` on a stack that is deep enough for the tree.
    pub(crate) fn with_tree<T>(&self, work: impl FnOnce(ast::Statement) -> Result<T>) -> Result<T> {
        stacker::grow(STACK_BYTES + self.0.len() * STACK_BYTES_A_TOKEN, || {
            let mut parser = Parser::new(&OurDialect).with_tokens_with_locations(self.0.clone());
            let tree = parser.parse_statement()?;
            if parser.peek_token_ref().token != Token::EOF {
                parser.expected("the end of the statement", parser.peek_token())?;
            }
            depth::check(&tree, &self.0)?;
            work(tree)
        })
    }
}
