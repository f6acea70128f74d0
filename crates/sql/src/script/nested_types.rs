//! Types as `describe` prints them, such as `list<map<string, int64>>`, which `sqlparser` does not
//! read. Each becomes one word, which it takes for the name of a type.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Word};

pub(super) fn join_into_words(tokens: &[TokenWithSpan]) -> Vec<TokenWithSpan> {
    let (mut joined, mut rest) = (Vec::new(), tokens);
    // In a query, `list < 3` can compare a column. A type follows only `as` or `::` there.
    let mut is_in_definition =
        matches!(keyword(&tokens[0].token), Keyword::CREATE | Keyword::ALTER);
    let mut is_in_cast = false;
    while let [first, ..] = rest {
        let length = if is_in_definition || is_in_cast { nested_type_length(rest) } else { None };
        let (taken, later) = rest.split_at(length.unwrap_or(1));
        joined.push(match length {
            Some(_) => {
                let value = taken.iter().map(ToString::to_string).collect();
                let word = Word { value, quote_style: None, keyword: Keyword::NoKeyword };
                TokenWithSpan::new(Token::Word(word), first.span)
            }
            None => first.clone(),
        });
        if !matches!(first.token, Token::Whitespace(_)) {
            is_in_cast = first.token == Token::DoubleColon || keyword(&first.token) == Keyword::AS;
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
