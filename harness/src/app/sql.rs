//! Performing an action's SQL. Its placeholders are sent as parameters, never as part of the statement.

use std::error::Error;
use std::sync::LazyLock;

use futures_util::{StreamExt, TryStreamExt};
use regex::{Captures, Regex};
use scenarios::claim::Evidence;
use scenarios::limits::SQL_ROWS;
use scenarios::placeholders::{self, Placeholders};
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, SimpleQueryMessage};
use url::Url;

use crate::database::{self, DatabaseError};

/// The evidence is that of a command: it prints a line for each row, and exits with 1 if the server refuses.
pub async fn perform(url: &Url, sql: &str, values: &Placeholders) -> Result<Evidence, DatabaseError> {
    let client = database::connect(&database::settings(url)?).await?;
    let rows = match with_parameters(sql, values) {
        (_, parameters) if parameters.is_empty() => query_script(&client, sql).await,
        (statement, parameters) => query_statement(&client, &statement, parameters).await,
    };
    match rows {
        Ok(stdout) => Ok(Evidence { exit: Some(0), stdout, ..Evidence::default() }),
        Err(refusal) if refusal.as_db_error().is_some() => {
            Ok(Evidence { exit: Some(1), stderr: DatabaseError(refusal).to_string(), ..Evidence::default() })
        }
        Err(error) => Err(error.into()),
    }
}

fn line<'a>(values: impl Iterator<Item = Option<&'a str>>) -> String {
    values.map(|value| value.unwrap_or("NULL")).collect::<Vec<_>>().join("\t") + "\n"
}

/// Reads to the end, since an error may come after any row.
async fn first_lines(
    lines: impl futures_util::Stream<Item = Result<String, tokio_postgres::Error>>,
) -> Result<String, tokio_postgres::Error> {
    let kept =
        lines.enumerate().map(|(at, line)| line.map(|line| if at < SQL_ROWS { line } else { String::new() }));
    kept.try_collect().await
}

/// With no parameter, several statements may be sent at once.
async fn query_script(client: &Client, sql: &str) -> Result<String, tokio_postgres::Error> {
    let lines = client.simple_query_raw(sql).await?.try_filter_map(async |message| {
        let SimpleQueryMessage::Row(row) = message else { return Ok(None) };
        Ok(Some(line((0..row.len()).map(|at| row.get(at)))))
    });
    first_lines(lines).await
}

async fn query_statement(
    client: &Client,
    sql: &str,
    parameters: Vec<Text>,
) -> Result<String, tokio_postgres::Error> {
    let mut statement = client.prepare(sql).await?;
    let names: Vec<String> = (0..statement.columns().len()).map(|at| format!("c{at}")).collect();
    if !names.is_empty() {
        // The client asks for binary rows, so the server has to turn each type into text.
        let (columns, texts) = (names.join(", "), names.join("::text, "));
        let sql = sql.trim_end().trim_end_matches(';');
        let as_text = format!("WITH result({columns}) AS ({sql}\n) SELECT {texts}::text FROM result");
        statement = client.prepare(&as_text).await?;
    }
    let rows = client.query_raw(&statement, parameters).await?;
    first_lines(rows.map_ok(|row| line((0..row.len()).map(|at| row.get(at))))).await
}

/// `sql` with a parameter for each placeholder that stands alone, and for each string that holds one.
fn with_parameters(sql: &str, values: &Placeholders) -> (String, Vec<Text>) {
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        let comment_or_name = r#"--.*|(?s:/\*.*?\*/)|"[^"]*""#;
        Regex::new(&format!(r"{comment_or_name}|'(?<string>(?:[^']|'')*)'|(?<alone>\{{[\w.-]+\}})"))
            .expect("the pattern is valid")
    });
    let mut parameters = Vec::new();
    let statement = PART.replace_all(sql, |part: &Captures<'_>| {
        let text = part.name("string").or(part.name("alone")).map_or("", |text| text.as_str());
        if placeholders::names(text).all(|name| values.get(name).is_none()) {
            return part[0].to_owned();
        }
        parameters.push(Text(values.fill(&text.replace("''", "'"))));
        format!("${}", parameters.len())
    });
    (statement.into_owned(), parameters)
}

/// A parameter that the server reads as whatever type its place in the statement has.
#[derive(Debug)]
struct Text(String);

impl ToSql for Text {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut tokio_util::bytes::BytesMut,
    ) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        out.extend_from_slice(self.0.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_becomes_part_of_the_statement() {
        let values = Placeholders::default().with("case", "x'; DROP TABLE t; --").with("user.id", "7");
        let sql = "SELECT \"it's\", '{a}' -- don't {case}\nFROM t WHERE a = {user.id} AND b LIKE 'o''{case}%' /* ' */";
        let (statement, parameters) = with_parameters(sql, &values);
        assert_eq!(
            statement,
            "SELECT \"it's\", '{a}' -- don't {case}\nFROM t WHERE a = $1 AND b LIKE $2 /* ' */"
        );
        assert_eq!(Vec::from_iter(parameters.iter().map(|each| &each.0)), ["7", "o'x'; DROP TABLE t; --%"]);
    }
}
