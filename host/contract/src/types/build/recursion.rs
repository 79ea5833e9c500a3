//! Finds where to cut a recursive schema, since WIT has no recursion.
//!
//! Among definitions that all lead to each other, a reference is followed only if it leads further from the one
//! where they were entered. So the cut does not depend on the order of properties.

use std::collections::{HashMap, VecDeque};

use crate::schema::graph::Graph;

pub(super) struct Recursion {
    edges: Vec<Vec<usize>>,
    /// The strongly connected component of each definition.
    components: Vec<usize>,
    /// From an entry to the others of its component.
    distances: HashMap<usize, HashMap<usize, usize>>,
}

impl Recursion {
    pub fn of(graph: &Graph) -> Self {
        let edges: Vec<_> = graph.definitions.iter().map(|it| graph.targets_in(&it.schema)).collect();
        Self { components: components(&edges), edges, distances: HashMap::new() }
    }

    /// The entry that holds after a reference, or `None` if the reference is cut.
    pub fn follow(&mut self, entry: usize, from: usize, to: usize) -> Option<usize> {
        let Self { edges, components, distances } = self;
        if components[from] != components[to] {
            return Some(to);
        }
        let distances = distances.entry(entry).or_insert_with(|| {
            let mut distances = HashMap::from([(entry, 0)]);
            let mut pending = VecDeque::from([(entry, 0)]);
            while let Some((at, distance)) = pending.pop_front() {
                for &next in edges[at].iter().filter(|&&next| components[next] == components[entry]) {
                    distances.entry(next).or_insert_with(|| {
                        pending.push_back((next, distance + 1));
                        distance + 1
                    });
                }
            }
            distances
        });
        (distances.get(&to) > distances.get(&from)).then_some(entry)
    }
}

/// Kosaraju's algorithm, without recursion. Every node can be reached from the first.
fn components(edges: &[Vec<usize>]) -> Vec<usize> {
    let mut reversed = vec![Vec::new(); edges.len()];
    let (mut finished, mut seen) = (Vec::new(), vec![false; edges.len()]);
    let mut path = vec![(0, edges[0].iter())];
    seen[0] = true;
    while let Some((at, rest)) = path.last_mut() {
        let Some(&next) = rest.next() else {
            finished.push(*at);
            path.pop();
            continue;
        };
        reversed[next].push(*at);
        if !std::mem::replace(&mut seen[next], true) {
            path.push((next, edges[next].iter()));
        }
    }
    let mut components = vec![usize::MAX; edges.len()];
    for &first in finished.iter().rev() {
        let mut pending = vec![first];
        while let Some(at) = pending.pop() {
            if components[at] == usize::MAX {
                components[at] = first;
                pending.extend(&reversed[at]);
            }
        }
    }
    components
}
