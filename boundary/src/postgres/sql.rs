//! What SQL statements do, as far as their words tell. Only tokens are read, since a parser would
//! refuse much that the server takes.

use std::fmt;
use std::sync::Arc;

use scenarios::limits::{SQL_EVIDENCE, SQL_TEXT};
use scenarios::secrets::is_credential;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    /// Also `COPY` and `MERGE`.
    Insert,
    Update,
    /// Also `TRUNCATE`.
    Delete,
    /// A procedure or a `DO` block, which may write anything.
    Call,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Write {
    pub verb: Verb,
    /// The table or the procedure, with its schema if the statement names one.
    pub object: String,
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.verb {
            Verb::Insert => "insert",
            Verb::Update => "update",
            Verb::Delete => "delete",
            Verb::Call => "call",
        };
        write!(f, "{verb} {}", self.object)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Action {
    Begin,
    Commit,
    Rollback,
    Savepoint(String),
    RollbackTo(String),
    Release(String),
    Prepare(String, Arc<Statement>),
    Execute(String),
    /// A query of this table, and perhaps others.
    Select(String),
    /// `COPY FROM STDIN`.
    CopyIn,
    /// A write that does the same inside a transaction block as outside one.
    Plain,
    #[default]
    Other,
}

#[derive(Debug, Default, PartialEq)]
pub struct Statement {
    pub action: Action,
    pub writes: Vec<Write>,
    /// The whole text that it came in, if the history may show that.
    pub text: Option<Arc<str>>,
}

/// The statements in `sql`, as the server counts them.
pub fn statements(sql: &str) -> Vec<Arc<Statement>> {
    let tokens = tokens(sql);
    let words = tokens.iter().filter_map(|token| match token {
        Token::Word(word) => Some(word.value.as_str()),
        Token::DollarQuotedString(body) => Some(body.value.as_str()),
        _ => None,
    });
    let text = may_show(sql, words).then(|| Arc::from(sql));
    // The actions of a rule, and the body of a function, have semicolons of their own.
    let (mut depth, mut in_body, mut previous) = (0, false, &Token::EOF);
    let mut ends = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        depth += i32::from(*token == Token::LParen) - i32::from(*token == Token::RParen);
        in_body |= is(previous, "BEGIN") && is(token, "ATOMIC");
        in_body &= !(is(token, "END") && (*previous == Token::SemiColon || is(previous, "ATOMIC")));
        ends.extend((*token == Token::SemiColon && depth == 0 && !in_body).then_some(at));
        previous = token;
    }
    let mut start = 0;
    let parts = ends
        .into_iter()
        .chain([tokens.len()])
        .map(|end| &tokens[std::mem::replace(&mut start, end + 1)..end]);
    parts.filter(|part| !part.is_empty()).map(|part| Arc::new(statement(part, &text))).collect()
}

/// `words` are those of `sql`. A column such as `password` or `api_key` hides the whole text.
fn may_show<'a>(sql: &str, words: impl Iterator<Item = &'a str>) -> bool {
    // Rules out most words without the cost of the full test.
    const STEMS: [&[u8]; 5] = [b"pass", b"key", b"token", b"secret", b"credential"];
    let has_stem = |word: &&str| {
        STEMS
            .iter()
            .any(|stem| word.as_bytes().windows(stem.len()).any(|part| part.eq_ignore_ascii_case(stem)))
    };
    let mut names =
        words.filter(has_stem).flat_map(|word| word.split(|c: char| !c.is_alphanumeric() && c != '_'));
    sql.len() <= SQL_EVIDENCE && !names.any(is_credential)
}

/// Without blanks and comments. Of text that cannot be read to its end, those before that place.
fn tokens(sql: &str) -> Vec<Token> {
    let end = (0..=sql.len().min(SQL_TEXT.bytes())).rfind(|end| sql.is_char_boundary(*end)).unwrap_or(0);
    let mut read = Vec::new();
    Tokenizer::new(&PostgreSqlDialect {}, &sql[..end]).tokenize_with_location_into_buf(&mut read).ok();
    read.into_iter().map(|each| each.token).filter(|token| !matches!(token, Token::Whitespace(_))).collect()
}

fn is(token: &Token, keyword: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(keyword))
}

/// What follows `keyword`, if `tokens` begin with it.
fn after<'a>(tokens: &'a [Token], keyword: &str) -> Option<&'a [Token]> {
    tokens.split_first().filter(|(first, _)| is(first, keyword)).map(|(_, rest)| rest)
}

fn identifier(token: &Token) -> Option<String> {
    let Token::Word(word) = token else { return None };
    Some(if word.quote_style.is_some() { word.value.clone() } else { word.value.to_ascii_lowercase() })
}

/// The name with which `tokens` begin, and what follows it.
fn name(tokens: &[Token]) -> Option<(String, &[Token])> {
    let (first, mut rest) = after(tokens, "ONLY").unwrap_or(tokens).split_first()?;
    let mut name = identifier(first)?;
    while let [Token::Period, part, later @ ..] = rest {
        name.push('.');
        name += &identifier(part)?;
        rest = later;
    }
    Some((name, rest))
}

fn statement(tokens: &[Token], text: &Option<Arc<str>>) -> Statement {
    let (first, rest) = tokens.split_first().unwrap_or((&Token::EOF, &[]));
    let position = |keyword| rest.iter().position(|token| is(token, keyword));
    let (next, last) = (|| rest.first().and_then(identifier), || rest.last().and_then(identifier));
    let write = |verb, tokens| Vec::from_iter(name(tokens).map(|(object, _)| Write { verb, object }));
    let mut writes = Vec::new();
    let action = match identifier(first).unwrap_or_default().as_str() {
        "begin" | "start" => Some(Action::Begin),
        "commit" | "rollback" if after(rest, "PREPARED").is_some() => None,
        "commit" | "end" => Some(Action::Commit),
        "rollback" if position("TO").is_some() => last().map(Action::RollbackTo),
        "rollback" | "abort" => Some(Action::Rollback),
        "savepoint" => last().map(Action::Savepoint),
        "release" => last().map(Action::Release),
        "prepare" => match position("AS").map(|at| &rest[at + 1..]) {
            Some(body) if after(body, "PREPARE").is_none() => {
                next().map(|name| Action::Prepare(name, Arc::new(statement(body, text))))
            }
            // `PREPARE TRANSACTION` ends the transaction, and commits nothing.
            _ => Some(Action::Rollback),
        },
        "execute" => next().map(Action::Execute),
        "copy" if rest.first() != Some(&Token::LParen) => position("FROM").and_then(|at| {
            writes = write(Verb::Insert, after(rest, "BINARY").unwrap_or(rest));
            after(&rest[at + 1..], "STDIN").map(|_| Action::CopyIn)
        }),
        "truncate" => {
            let tables = after(rest, "TABLE").unwrap_or(rest).split(|token| *token == Token::Comma);
            writes = tables.flat_map(|table| write(Verb::Delete, table)).collect();
            None
        }
        "call" => {
            writes = write(Verb::Call, rest);
            None
        }
        "do" => {
            writes = writes_of_block(rest);
            None
        }
        "explain" if position("ANALYZE").is_none() => None,
        "" | "select" | "with" | "insert" | "update" | "delete" | "merge" | "copy" | "explain" => {
            writes = writes_in(tokens);
            match writes.is_empty() {
                _ if is(first, "COPY") => None,
                true => table_read(tokens).map(Action::Select),
                false => Some(Action::Plain),
            }
        }
        _ => None,
    };
    Statement { action: action.unwrap_or_default(), writes, text: text.clone() }
}

fn writes_of_block(block: &[Token]) -> Vec<Write> {
    let bodies = block.iter().filter_map(|token| match token {
        Token::DollarQuotedString(body) => Some(&body.value),
        Token::SingleQuotedString(body) => Some(body),
        _ => None,
    });
    let named: Vec<Write> = bodies.flat_map(|body| writes_in(&tokens(body))).collect();
    if named.is_empty() { vec![Write { verb: Verb::Call, object: "do".to_owned() }] } else { named }
}

/// At any depth, since a `WITH` query may write too.
fn writes_in(tokens: &[Token]) -> Vec<Write> {
    let write_at = |at: usize| {
        let here = &tokens[at..];
        let object = |first, second| Some(name(after(after(here, first)?, second)?)?.0);
        let inserts = object("INSERT", "INTO").or_else(|| object("MERGE", "INTO"));
        let (verb, object) = (inserts.map(|table| (Verb::Insert, table)))
            .or_else(|| Some((Verb::Delete, object("DELETE", "FROM")?)))
            .or_else(|| Some((Verb::Update, updated(after(here, "UPDATE")?)?)))?;
        Some(Write { verb, object })
    };
    (0..tokens.len()).filter_map(write_at).collect()
}

/// The word `UPDATE` is also in row locks and upserts. Only a statement has a table, and then `SET`.
fn updated(tokens: &[Token]) -> Option<String> {
    let (table, rest) = name(tokens)?;
    let rest = rest.strip_prefix(&[Token::Mul]).unwrap_or(rest);
    let sets = after(rest, "AS").unwrap_or(rest).iter().take(2).any(|token| is(token, "SET"));
    sets.then_some(table)
}

/// The outermost table of a query. None if it reads the catalog, as drivers do of their own accord.
fn table_read(tokens: &[Token]) -> Option<String> {
    // For each open parenthesis, whether it holds a query. `FROM` is also a word of some functions.
    let (mut queries, mut tables) = (vec![false], Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        match token {
            Token::LParen => queries.push(false),
            Token::RParen => _ = queries.pop(),
            _ if is(token, "SELECT") => *queries.last_mut()? = true,
            _ if is(token, "FROM") && *queries.last()? => {
                let table = name(&tokens[at + 1..]).filter(|(_, rest)| rest.first() != Some(&Token::LParen));
                tables.extend(table.map(|(table, _)| (queries.len(), table)));
            }
            _ => {}
        }
    }
    let is_catalog = |table: &str| table.starts_with("pg_") || table.starts_with("information_schema.");
    let reads_catalog = tables.iter().any(|(_, table)| is_catalog(table));
    tables.into_iter().min_by_key(|(depth, _)| *depth).map(|(_, table)| table).filter(|_| !reads_catalog)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn writes(sql: &str) -> String {
        let all = statements(sql);
        Vec::from_iter(all.iter().flat_map(|each| &each.writes).map(Write::to_string)).join(", ")
    }

    fn actions(sql: &str) -> Vec<Action> {
        statements(sql).iter().map(|each| each.action.clone()).collect()
    }

    #[test]
    fn writes_are_found_in_any_spelling() {
        for (sql, wanted) in [
            (
                "/* a /* nested */ one */ -- x\n insert INTO Shop.\"Re funds\"(a) VALUES ($1)",
                "insert shop.Re funds",
            ),
            ("INSERT INTO a VALUES (1) ON CONFLICT (id) DO UPDATE SET n = 2", "insert a"),
            (
                "WITH gone AS (DELETE FROM ONLY a RETURNING *) INSERT INTO b SELECT * FROM gone",
                "delete a, insert b",
            ),
            ("UPDATE a AS x SET n = 1; UPDATE ONLY b * y SET n = 1", "update a, update b"),
            ("MERGE INTO a USING b ON true WHEN MATCHED THEN UPDATE SET n = 1", "insert a"),
            ("COPY a (n) FROM STDIN; COPY (DELETE FROM b RETURNING n) TO STDOUT", "insert a, delete b"),
            ("TRUNCATE TABLE a, s.b CASCADE", "delete a, delete s.b"),
            (
                "CALL pay(1); DO $x$ BEGIN INSERT INTO a VALUES (1); END $x$; DO 'BEGIN END'",
                "call pay, insert a, call do",
            ),
            ("EXPLAIN (ANALYZE) DELETE FROM a", "delete a"),
            (
                r"INSERT INTO a VALUES ('\', E'\';', '{}'::jsonb ?| ARRAY['a']); DELETE FROM b",
                "insert a, delete b",
            ),
        ] {
            assert_eq!(writes(sql), wanted, "{sql}");
        }
    }

    #[test]
    fn words_that_only_look_like_writes_are_none() {
        for sql in [
            "SELECT 'INSERT INTO a', $$DELETE FROM a$$, \"update\" FROM a FOR NO KEY UPDATE OF a SKIP LOCKED",
            "EXPLAIN DELETE FROM a",
            "COPY a TO STDOUT",
            "CREATE RULE r AS ON INSERT TO a DO (INSERT INTO b VALUES (1); DELETE FROM c)",
            "CREATE FUNCTION f() RETURNS void BEGIN ATOMIC SELECT 1; DELETE FROM a; END",
            "PREPARE p AS DELETE FROM a",
        ] {
            assert_eq!((writes(sql), statements(sql).len()), (String::new(), 1), "{sql}");
        }
    }

    #[test]
    fn transactions_are_followed_by_their_words() {
        use Action::*;
        let sql = "START TRANSACTION;; SAVEPOINT \"A\"; ROLLBACK WORK TO SAVEPOINT B; RELEASE b; END; ABORT; COMMIT PREPARED 'x'";
        let [upper, lower] = ["A", "b"].map(str::to_owned);
        let wanted =
            [Begin, Savepoint(upper), RollbackTo(lower.clone()), Release(lower), Commit, Rollback, Other];
        assert_eq!(actions(sql), wanted);
    }

    #[test]
    fn a_read_is_named_by_its_outermost_table() {
        let sql = "SELECT extract(epoch FROM at), (SELECT 1 FROM b) FROM a; SELECT 1 FROM f(); SELECT 1 FROM pg_type";
        assert_eq!(actions(sql), [Action::Select("a".to_owned()), Action::Other, Action::Other]);
    }

    #[test]
    fn text_beyond_the_limit_is_not_read() {
        let sql = format!("INSERT INTO a VALUES ('{}'); DELETE FROM b", "é".repeat(SQL_TEXT.bytes() / 2));
        assert_eq!(writes(&sql), "insert a");
    }
}
