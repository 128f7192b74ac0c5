//! What works here and not in Snowflake. It is found from the text, so that an unknown table does not hide it.

use sqlparser::tokenizer::Token;

use super::passage::{Passage, word};
use super::{Checker, Severity};
use crate::catalog::{ObjectKind, TARGET_LAG, lag_seconds};
use crate::engine::objects::SNOWFLAKE_MIN_LAG_SECONDS;
use crate::engine::objects::task::SHORTEST_INTERVAL_SECONDS;
use crate::engine::tasks::options::TRIGGER_INTERVAL;
use crate::engine::tasks::schedule::interval_seconds;
use crate::stage::Cloud;
use crate::syntax::ddl::{Action, Alter, Body, Create, Ddl};
use crate::syntax::options::{OptionValue, Options};
use crate::syntax::{References, SessionStatement, Statement};

pub(super) struct Extension {
    /// The word of the statement that it is reported at.
    word: String,
    /// A word of the notice in which the engine says the same, if it does.
    topic: Option<&'static str>,
    message: String,
}

impl Extension {
    fn new(word: &str, message: impl Into<String>) -> Self {
        Self { word: word.to_owned(), topic: None, message: message.into() }
    }

    fn about(self, topic: &'static str) -> Self {
        Self { topic: Some(topic), ..self }
    }
}

fn in_options(options: &Options) -> Vec<Extension> {
    let each = options.iter().flat_map(|(name, value)| match value {
        OptionValue::Group(inner) => in_options(inner),
        _ => in_option(name, value).into_iter().collect(),
    });
    each.collect()
}

fn in_option(name: &str, value: &OptionValue) -> Option<Extension> {
    let text = value.as_str().unwrap_or_default();
    let is_below = |seconds: Option<i64>, least| seconds.is_some_and(|seconds| seconds < least);
    let too_often = || {
        let text = format!("Snowflake does not run a task more often than every {SHORTEST_INTERVAL_SECONDS} seconds.");
        Extension::new(name, text).about("more often")
    };
    Some(match name {
        _ if name.starts_with("THAW_") => Extension::new(name, format!("Snowflake lacks the parameter {name}.")),
        "TYPE" if text.eq_ignore_ascii_case("AUTO") => {
            Extension::new(name, "Snowflake lacks TYPE = AUTO. THAW$DETECT_FORMAT prints a format for it.")
                .about("AUTO")
        }
        "SCHEDULE" if is_below(interval_seconds(text), SHORTEST_INTERVAL_SECONDS) => too_often(),
        _ if name == TRIGGER_INTERVAL.name && is_below(value.as_integer(), SHORTEST_INTERVAL_SECONDS) => too_often(),
        TARGET_LAG | "LAG" if is_below(lag_seconds(text), SNOWFLAKE_MIN_LAG_SECONDS) => {
            Extension::new(name, "Snowflake does not allow a TARGET_LAG below 1 minute.").about(TARGET_LAG)
        }
        "ON_ERROR" if matches!(value, OptionValue::Bare(_)) && text.ends_with('%') => unquoted_percentage(text),
        "WEBHOOK_URL" if text.to_lowercase().starts_with("http://") => {
            Extension::new(name, "Snowflake allows only https:// in WEBHOOK_URL.").about("WEBHOOK_URL")
        }
        _ => return None,
    })
}

fn unquoted_percentage(text: &str) -> Extension {
    Extension::new("ON_ERROR", format!("Snowflake needs quotes around {}.", text.to_uppercase()))
}

/// The options of a COPY have lost their quotes by now.
fn in_copy(options: &Options, passage: &Passage) -> Vec<Extension> {
    let mut found = in_options(options);
    let is_bare = |pair: &[(Token, _)]| {
        pair[1].0 == Token::Mod && word(&pair[0].0).is_some_and(|word| word.starts_with("SKIP_FILE_"))
    };
    let written = options.get("ON_ERROR").and_then(OptionValue::as_str);
    found.extend(written.filter(|_| passage.tokens.windows(2).any(is_bare)).map(unquoted_percentage));
    found
}

impl Checker<'_> {
    pub(super) fn find_own_functions(&mut self, passage: &Passage) {
        for (token, place) in &passage.tokens {
            if let Some(name) = word(token).filter(|name| name.starts_with("THAW$")) {
                self.report.remark(*place, Severity::Extension, format!("Snowflake lacks the function {name}."));
            }
        }
    }

    pub(super) fn extensions_in(&self, passage: &Passage, statement: &Statement) -> Vec<Extension> {
        match statement {
            Statement::Copy(copy) => in_copy(&copy.options, passage),
            Statement::Unload(unload) => in_options(&unload.options),
            Statement::Session(SessionStatement::SetParameters(values)) => {
                let unset = OptionValue::List(Vec::new());
                values.iter().filter_map(|(name, value)| in_option(name, value.as_ref().unwrap_or(&unset))).collect()
            }
            Statement::Session(
                SessionStatement::Savepoint(_) | SessionStatement::RollbackTo(_) | SessionStatement::Release(_),
            ) => vec![Extension::new("", "Snowflake lacks savepoints.")],
            Statement::Ddl(ddl) => match &**ddl {
                Ddl::Create(create) => {
                    let mut found = in_options(&create.options);
                    match &create.body {
                        Body::Pipe { copy, .. } => {
                            found.extend(in_copy(&copy.options, passage));
                            found.extend(self.ingest_without_events(create));
                        }
                        Body::DynamicTable(_) => found.extend(self.dynamic_table_behind_view(statement)),
                        _ => {}
                    }
                    found
                }
                Ddl::Alter(Alter { action: Action::Set(options), .. }) => in_options(options),
                Ddl::Alter(Alter { action: Action::Unset(names), .. }) => {
                    names.iter().filter_map(|name| in_option(name, &OptionValue::List(Vec::new()))).collect()
                }
                _ => Vec::new(),
            },
            _ => Vec::new(),
        }
    }

    /// Whether an S3 bucket sends events cannot be seen from here, and Snowflake has them for internal stages.
    fn ingest_without_events(&self, create: &Create) -> Option<Extension> {
        let Body::Pipe { copy, .. } = &create.body else { return None };
        create.options.get("AUTO_INGEST")?.as_bool().filter(|is_on| *is_on)?;
        let name = copy.source.as_ref()?.stage.named()?;
        let stage = self.execution.resolver("CREATE PIPE").get(ObjectKind::Stage, name).ok()?;
        let needs_integration = Cloud::of(&stage.option("URL")?.to_lowercase()) != Cloud::Aws;
        (needs_integration && !create.options.contains_key("INTEGRATION")).then(|| {
            Extension::new("AUTO_INGEST", "Snowflake needs an INTEGRATION for AUTO_INGEST from Azure or Google Cloud.")
        })
    }

    fn dynamic_table_behind_view(&self, statement: &Statement) -> Option<Extension> {
        let execution = &*self.execution;
        let (resolver, source) = (execution.resolver("SELECT"), self.source("").ok()?);
        let references = References::of(statement, execution.settings());
        let relations = references.relations.iter().filter_map(|name| resolver.relation(name).ok());
        relations.filter(|object| object.as_view().is_some()).find_map(|view| {
            let (_, reads) = execution.bind_now_with_reads(&source, |binder| binder.contents(view)).ok()?;
            let mut read = reads.objects.iter().filter_map(|id| resolver.catalog.get(*id));
            let (table, view) = (&read.find(|object| object.as_dynamic().is_some())?.name, &view.name);
            let text = format!("Snowflake does not let a dynamic table read another, {table}, through a view, {view}.");
            Some(Extension::new(view, text))
        })
    }

    /// Reports the extensions, and then those of the engine's notices that say something else.
    pub(super) fn remark_on(&mut self, passage: &Passage, extensions: &[Extension]) {
        for extension in extensions {
            self.report.remark(passage.place_of(&extension.word), Severity::Extension, &extension.message);
        }
        for notice in self.take_notices() {
            let is_extension = notice.starts_with("Snowflake ") || notice.contains("Snowflake lacks");
            let is_repeat = extensions.iter().filter_map(|it| it.topic).any(|topic| notice.contains(topic));
            let quotes = |text: &String| notice.contains(&format!("never {}", crate::types::quote_literal(text)));
            let cause =
                passage.tokens.iter().find(|(token, _)| matches!(token, Token::SingleQuotedString(it) if quotes(it)));
            match (is_extension, is_repeat) {
                (true, true) => {}
                (true, false) => self.report.remark(passage.place, Severity::Extension, &notice),
                _ => self.report.remark(cause.map_or(passage.place, |(_, place)| *place), Severity::Notice, &notice),
            }
        }
    }

    pub(super) fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.execution.session.signals.notices.lock())
    }
}
