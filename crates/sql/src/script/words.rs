//! Two things that `sqlparser` would not read, rewritten as names.
//!
//! - A type as `describe` prints it, such as `list<map<string, int64>>`, becomes one word.
//! - A column that is called `key` or `index` is quoted, or it would start one of MySQL's indexes.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Word};

pub(super) fn as_names(tokens: &[TokenWithSpan]) -> Vec<TokenWithSpan> {
    let (mut joined, mut rest) = (Vec::new(), tokens);
    // In a query, `list < 3` can compare a column. A type follows only `as` or `::` there.
    let mut is_in_definition =
        matches!(keyword(&tokens[0].token), Keyword::CREATE | Keyword::ALTER);
    let mut last = &Token::EOF;
    while let [first, ..] = rest {
        let is_in_cast = *last == Token::DoubleColon || keyword(last) == Keyword::AS;
        let starts_column = is_in_definition && matches!(last, Token::LParen | Token::Comma);
        let length = if is_in_definition || is_in_cast { nested_type_length(rest) } else { None };
        let (taken, later) = rest.split_at(length.unwrap_or(1));
        joined.push(match length {
            Some(_) => {
                let value = taken.iter().map(ToString::to_string).collect();
                let word = Word { value, quote_style: None, keyword: Keyword::NoKeyword };
                TokenWithSpan::new(Token::Word(word), first.span)
            }
            None if starts_column
                && matches!(keyword(&first.token), Keyword::KEY | Keyword::INDEX) =>
            {
                TokenWithSpan::new(Token::make_word(&first.to_string(), Some('"')), first.span)
            }
            None => first.clone(),
        });
        if !matches!(first.token, Token::Whitespace(_)) {
            last = &first.token;
            is_in_definition &= keyword(&first.token) != Keyword::AS;
        }
        rest = later;
    }
    joined
}

/// How many tokens the nested type has that `tokens` start with, if they do.
fn nested_type_length(tokens: &[TokenWithSpan]) -> Option<usize> {
    let is_nested = matches!(
        keyword(&tokens[0].token),
        Keyword::LIST | Keyword::MAP | Keyword::STRUCT | Keyword::ARRAY
    );
    if !is_nested || tokens.get(1)?.token != Token::Lt {
        return None;
    }
    let mut depth = 0;
    for (position, token) in tokens.iter().enumerate().skip(1) {
        depth += match token.token {
            Token::Lt => 1,
            Token::Gt => -1,
            Token::ShiftRight => -2,
            _ => 0,
        };
        if depth <= 0 {
            return Some(position + 1);
        }
    }
    None
}

fn keyword(token: &Token) -> Keyword {
    match token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}
