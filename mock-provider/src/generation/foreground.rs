//! Generations that live and die with their request, as in Chat Completions and Invocations.

use indexmap::IndexMap;
use scenarios::history::Seq;

use super::{Dialect, Generation};
use crate::http_message::Answer;
use crate::protocol::Handled;
use crate::stage::{Ending, Output, Stage, Wake};

pub(crate) trait Conclusion: Dialect {
    /// Does what is left once the generation has ended. Returns the reply, unless it was streamed.
    fn conclude(self, generation: &Generation, stage: &mut Stage) -> Option<Answer>;
}

/// Holds those that wait for the harness or for an MCP server.
pub(crate) struct Foreground<D>(IndexMap<String, (Generation, D)>);

impl<D> Default for Foreground<D> {
    fn default() -> Self {
        Self(IndexMap::new())
    }
}

impl<D: Conclusion> Foreground<D> {
    pub fn begin(&mut self, generation: Generation, dialect: D, stage: &mut Stage) -> Handled {
        let streamed = generation.delivery.streamed;
        match self.run(generation, dialect, stage) {
            Some(reply) => Handled::Now(reply),
            None if streamed => Handled::Stream(200),
            None => Handled::Later,
        }
    }

    pub fn wake(&mut self, wake: &Wake, stage: &mut Stage) {
        let Some((mut generation, dialect)) = self.0.swap_remove(wake.id()) else { return };
        generation.wake(wake, stage);
        let request = generation.request;
        let reply = self.run(generation, dialect, stage);
        stage.outbox.extend(reply.map(|reply| Output::Reply(request, reply)));
    }

    pub fn disconnected(&mut self, request: Seq) {
        let held = self.0.values_mut().filter(|(generation, _)| generation.request == request);
        held.for_each(|(generation, _)| generation.hang_up());
    }

    fn run(&mut self, mut generation: Generation, mut dialect: D, stage: &mut Stage) -> Option<Answer> {
        generation.play(&mut dialect, stage);
        if generation.ended.is_none() {
            self.0.insert(generation.id.clone(), (generation, dialect));
            return None;
        }
        generation.conclude(stage);
        let reply = dialect.conclude(&generation, stage);
        stage.end_streams(&generation.streams, Ending::Clean);
        reply
    }
}
