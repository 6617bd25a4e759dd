/// Why a text is not the value that it should be. Each message is a cause and a fix, separated by a semicolon.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ValueError {
    #[error("`{0}` is no date; write it like 2031-01-31")]
    Date(String),
    #[error("not a regular expression: {cause}; put a backslash before a literal ( [ {{ * + or ?")]
    Pattern { cause: String },
    #[error("`{0}` is no route; write a method and a path: \"POST /refunds\"")]
    Route(String),
    #[error("`{0}` has a query; leave it out, a route matches any query")]
    RouteWithQuery(String),
    #[error("`{0}` is no duration; write it like \"30s\" or \"1m30s\"")]
    Duration(String),
    #[error("`{0}` has no unit; write \"{0}s\" or \"{0}ms\"")]
    DurationWithoutUnit(String),
    #[error("`{0}` can be read in two ways; write \"{whole}\" or \"{fraction}\"", whole = .0.replace(',', ""), fraction = .0.replace(',', "."))]
    AmbiguousDuration(String),
    #[error("`{0}` is too long; the limit is \"24h\"")]
    DurationTooLong(String),
    #[error("{0} is no number of times; write 1 or more, or \"always\"")]
    Times(String),
}
