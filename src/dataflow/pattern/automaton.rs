//! A pattern as an automaton whose states each wait for one row.

use crate::plan::Term;

/// Where a step can lead, in order of preference. [`Automaton::DONE`] is a complete match.
pub(super) type Targets = Vec<usize>;

pub(super) struct Automaton {
    nodes: Vec<Node>,
    start: usize,
}

enum Node {
    Done,
    /// Takes a row for a variable, and goes on to a node.
    Row(usize, usize),
    /// Goes on to any of these, preferring the first.
    Fork(Vec<usize>),
}

impl Automaton {
    pub(super) const DONE: usize = 0;

    pub(super) fn new(term: &Term) -> Automaton {
        let mut automaton = Automaton { nodes: vec![Node::Done], start: 0 };
        automaton.start = automaton.add(term, Self::DONE);
        automaton
    }

    /// The states that a match starts in.
    pub(super) fn start(&self) -> Targets {
        self.reach(self.start)
    }

    /// For each state that waits for a row, the variable and the states that follow.
    pub(super) fn steps(&self) -> Vec<(usize, Targets)> {
        let step = |node: &Node| match node {
            Node::Row(variable, next) => (*variable, self.reach(*next)),
            _ => (0, vec![]),
        };
        self.nodes.iter().map(step).collect()
    }

    fn push(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// Adds the nodes that match `term` and go on to `next`, and gives the first of them.
    fn add(&mut self, term: &Term, next: usize) -> usize {
        match term {
            Term::Variable(variable) => self.push(Node::Row(*variable, next)),
            Term::Sequence(terms) => {
                terms.iter().rev().fold(next, |next, term| self.add(term, next))
            }
            Term::Choice(terms) => {
                let choices = terms.iter().map(|term| self.add(term, next)).collect();
                self.push(Node::Fork(choices))
            }
            Term::Repeat(term, least, most) => {
                let optional = match most {
                    Some(most) => (*least..*most).fold(next, |later, _| {
                        let again = self.add(term, later);
                        self.push(Node::Fork(vec![again, next]))
                    }),
                    None => {
                        let fork = self.push(Node::Done);
                        self.nodes[fork] = Node::Fork(vec![self.add(term, fork), next]);
                        fork
                    }
                };
                (0..*least).fold(optional, |later, _| self.add(term, later))
            }
        }
    }

    /// The states reached from `node` without taking a row.
    fn reach(&self, node: usize) -> Targets {
        let (mut reached, mut seen, mut stack) =
            (vec![], std::collections::HashSet::new(), vec![node]);
        while let Some(node) = stack.pop() {
            match &self.nodes[node] {
                _ if !seen.insert(node) => {}
                Node::Fork(choices) => stack.extend(choices.iter().rev()),
                _ => reached.push(node),
            }
        }
        reached
    }
}
