//! Generations that end with their request, as in Chat Completions and Invocations.

use boundary::{Ending, Framing, Handled, HttpReply};
use indexmap::IndexMap;
use scenarios::history::Seq;

use super::format::{EventFormat, run};
use super::state::Generation;
use crate::context::Context;
use crate::task::Wake;

pub(crate) trait ForegroundFormat: EventFormat {
    /// Does what is left once the generation has ended. Returns the reply, unless it was streamed.
    fn finish(self, generation: &Generation, context: &mut Context<'_>) -> Option<HttpReply>;
}

/// Holds those that wait for the harness or for an MCP server.
pub(crate) struct Foreground<F>(IndexMap<String, (Generation, F)>);

impl<F> Default for Foreground<F> {
    fn default() -> Self {
        Self(IndexMap::new())
    }
}

impl<F: ForegroundFormat> Foreground<F> {
    pub fn start(&mut self, generation: Generation, format: F, context: &mut Context<'_>) -> Handled {
        let streamed = generation.mode.streamed;
        match self.run(generation, format, context) {
            Some(reply) => Handled::Now(reply),
            None if streamed => Handled::Stream(200, Framing::Sse),
            None => Handled::Later,
        }
    }

    pub fn wake(&mut self, wake: &Wake, context: &mut Context<'_>) {
        let Some((mut generation, format)) = self.0.swap_remove(&wake.id) else { return };
        generation.wake(&wake.reason, context);
        let request = generation.request;
        if let Some(reply) = self.run(generation, format, context) {
            context.replies.reply(request, reply);
        }
    }

    pub fn disconnected(&mut self, request: Seq) {
        self.0
            .values_mut()
            .for_each(|(generation, _)| generation.disconnected |= generation.request == request);
    }

    fn run(
        &mut self,
        mut generation: Generation,
        mut format: F,
        context: &mut Context<'_>,
    ) -> Option<HttpReply> {
        run(&mut generation, &mut format, context);
        if generation.ended.is_none() {
            self.0.insert(generation.id().to_owned(), (generation, format));
            return None;
        }
        generation.finish(context);
        let reply = format.finish(&generation, context);
        context.replies.end_streams(&generation.cursor.streams, Ending::Clean);
        reply
    }
}
